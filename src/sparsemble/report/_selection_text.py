"""What the terminal and the page both say of a fitted selector."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sparsemble._design.pipeline import Pipeline
from sparsemble._estimator.base import fitted_model
from sparsemble._text import count, enumerate_names, figure, percent
from sparsemble.report._presenters import present
from sparsemble.selection import ConditionedSubsetSelector

_EVIDENCE = {
    "frequency": "frequency",
    "MC error": "monte_carlo_error",
    "e-value": "e_value",
    "rows used": "rows_used",
}


def names_where(selector: Any, chosen: Any) -> list[str]:
    """Return the names of the variables that a mask or some positions pick."""
    return list(np.array(fitted_model(selector).encoding.names, dtype=object)[chosen])


def candidates(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a summary that are variables, and were free to be selected."""
    return table[(table["level"] == "") & (table["role"] != "adjusted for")]


def selected_clusters(variables: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the members of each cluster that is selected, the most probable cluster first."""
    if "cluster" not in variables:
        return []
    return [members for _, members in variables.groupby("cluster") if members["selected"].any()]


def cells(rows: pd.DataFrame) -> pd.DataFrame:
    """Return rows of a summary as text, under their headings. A level shows only what is its own."""
    own = rows[rows["level"] == ""]
    names = rows["term"].fillna(rows["variable"]) if "term" in rows else rows["variable"]
    columns = {"variable": names.where(rows["level"] == "", "  = " + rows["level"])}
    for heading, name in _EVIDENCE.items():
        if name in rows:
            columns[heading] = own[name].map(figure if name in ("e_value", "rows_used") else "{:.2f}".format)
    # With several scores, the coefficients are too many for one table.
    estimates = rows["coefficient"].map(figure) if "coefficient" in rows else "selected"
    columns["coefficient" if "coefficient" in rows else "verdict"] = pd.Series(estimates, rows.index).where(
        rows["selected"], "not selected"
    )
    if "lower_95" in rows:
        known = rows[rows["selected"]].dropna(subset="lower_95")
        columns["posterior mean"] = known["posterior_mean"].map(figure)
        ends = zip(known["lower_95"], known["upper_95"], strict=True)
        columns["95% interval"] = pd.Series(
            [f"{figure(a)} to {figure(b)}" for a, b in ends], known.index, object
        )
    columns["missing"] = own["missing_share"].map(percent)
    return pd.DataFrame(columns, index=rows.index, dtype=object).fillna("")


def describe_likelihood(selector: Any) -> str:
    """Return the model of the response under which the variables were judged."""
    outcome = fitted_model(selector).outcome
    # A file of the first release knew normal noise alone.
    name = getattr(
        selector, "likelihood_", "normal" if isinstance(selector, ConditionedSubsetSelector) else ""
    )
    if not name:
        return (
            "least squares"
            if outcome.may_be_normal
            else "least squares on scores that stand for the response"
        )
    if name == "normal":
        return "a linear model with normal noise"
    is_rejected = outcome.may_be_normal and getattr(selector, "likelihood", "auto") == "auto"
    return f"a latent normal model ({name}){', since normal noise did not fit' if is_rejected else ''}"


def describe_model(selector: Any, target: str) -> str:
    """Return the models behind the selection and behind the coefficients."""
    presenter = present(fitted_model(selector).outcome)
    names = presenter.score_names(target)
    return (
        f"Variables were judged by {describe_likelihood(selector)}. Coefficients are from a "
        f"{presenter.model} of the selected ones: the change in "
        f"{names[0] if len(names) == 1 else 'the score of each class'} for one unit. "
        f"{presenter.parameters(target)}"
    ).strip()


def describe_cut(selector: Any) -> str:
    """Return the phrase for what ended the list, if anything was set."""
    if getattr(selector, "fdr", None) is not None:
        kind = "an expected share of false selections" if hasattr(selector, "threshold") else "a target rate"
        return f"at {kind} of {selector.fdr:g}"
    tuned = ", chosen by cross-validation" if selector.threshold == "cv" else ""
    return f"at a threshold of {selector.threshold_:g}{tuned}"


def why_none(selector: Any, variables: pd.DataFrame) -> str:
    """Return why no variable is selected, and what that does not show."""
    reason = ""
    if "frequency" in variables and len(variables):
        best = variables.iloc[0]
        if best["frequency"] == 0:
            return "Every frequency is 0: the response or the variables do not vary, or no subset chose any."
        reason = f"The highest frequency is {best['frequency']:.2f}, for {best['variable']}. "
    elif "e_value" in variables:
        fewest = math.ceil(round(1 / selector.fdr, 9))
        reason = (
            f"At this rate the filter selects at least {fewest} variables or none; a higher one needs fewer. "
        )
    return (
        f"{reason}That does not show that none matters: weak effects, or many that overlap, can be beyond "
        "what these rows single out."
    )


def describe_risk(selector: Any, variables: pd.DataFrame) -> str:
    """Return the guarantee, or else how many selections the model expects to be false, if it says."""
    if hasattr(selector, "guarantee_"):
        return str(selector.guarantee_)
    if not hasattr(selector, "expected_false_share_") or not variables["selected"].any():
        return ""
    clusters = selected_clusters(variables)
    n_findings = int((variables["selected"] & variables["cluster"].isna()).sum()) + len(clusters)
    share = selector.expected_false_share_
    return (
        f"Of {count(n_findings, 'finding')}, {share * n_findings:.1f} ({percent(share)}) can be expected "
        f"to be false{', where a cluster counts as one' if clusters else ''}. This rests on the model, "
        "in which few variables matter and act linearly, and is not a guarantee."
    )


def describe_test(selector: Any, variables: pd.DataFrame) -> str:
    """Return the outcome of the permutation test, if there was one."""
    if not hasattr(selector, "p_value_"):
        return ""
    n_permutations, level = len(selector.permuted_maxima_), selector.noise_level_
    n_above = int((variables[["frequency", "cluster_probability"]].max(axis=1) > level).sum())
    is_least = selector.p_value_ * (n_permutations + 1) < 1.5
    exactness = (
        "The test is exact."
        if selector.p_value_is_exact_
        else "The test is exact only if the variables are unrelated to those adjusted for."
    )
    return (
        f"p = {selector.p_value_:.3g} for the hypothesis that no variable matters"
        f"{', the least possible' if is_least else ''} with {count(n_permutations, 'permutation')}. Noise "
        f"alone reaches a frequency of {level:.2f}, which {count(n_above, 'variable')} exceed"
        f"{'s' if n_above == 1 else ''}. {exactness}"
    )


def asked_transformation(selector: Any) -> Pipeline:
    """Return the steps of `transforms`, without a last one that the selector added for gross cells."""
    learnt = fitted_model(selector).pipeline
    is_clipped = np.any(getattr(selector, "n_gross_cells_", 0))
    return replace(learnt, steps=learnt.steps[:-1]) if is_clipped else learnt


def describe_rows(selector: Any) -> list[str]:
    """Return sentences on transformations, subjects, gross cells, and the rows that subsets used."""
    sentences = asked_transformation(selector).describe()
    if hasattr(selector, "n_subjects_"):
        subjects = count(selector.n_subjects_, "subject")
        sentences.append(
            f"No subject's response varies, so the rows of each of the {subjects} were averaged."
            if selector.subjects_averaged_
            else f"The rows come from {subjects}, and each has a random intercept."
        )
    if (cells := getattr(selector, "n_gross_cells_", np.zeros(0))).any():
        sentences.append(
            f"{count(int(cells.sum()), 'cell')} lay far outside the rest of the column, in "
            f"{enumerate_names(names_where(selector, cells > 0))}. Each was clipped to the range of the "
            "rest, as new rows are."
        )
    if (rows := getattr(selector, "n_rows_used_", np.zeros(0))).any():
        fewest = rows[rows > 0].min()
        sentences.append(
            f"Subsets used {np.average(rows, weights=selector.n_fitted_):,.0f} complete rows on average, and "
            f"{fewest:,.0f} for {names_where(selector, rows == fewest)[0]}, the fewest."
        )
    return sentences
