"""What the terminal and the page both say of a fitted selector."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from sparsemble._design.pipeline import Pipeline
from sparsemble._methods import describe_selector
from sparsemble._text import count, enumerate_names, figure, percent
from sparsemble.report._methods import describe_limits, describe_treatment, software
from sparsemble.report._presenters import present
from sparsemble.selection._base import TableSelector
from sparsemble.selection._results import SelectionResults

_EVIDENCE = {
    "frequency": "frequency",
    "MC error": "monte_carlo_error",
    "e-value": "e_value",
    "rows used": "rows_used",
}


def as_text(rows: pd.DataFrame) -> pd.DataFrame:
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
    for name in rows.columns[rows.columns.str.endswith("_ratio")]:
        columns[name.replace("_", " ")] = rows[name].where(rows["selected"]).map(figure)
    if "lower_95" in rows:
        known = rows.dropna(subset="lower_95")
        columns["posterior mean"] = known["posterior_mean"].map(figure)
        ends = zip(known["lower_95"], known["upper_95"], strict=True)
        columns["95% interval"] = pd.Series(
            [f"{figure(a)} to {figure(b)}" for a, b in ends], known.index, object
        )
    columns["missing"] = own["missing_share"].map(percent)
    return pd.DataFrame(columns, index=rows.index, dtype=object).fillna("")


def describe_likelihood(results: SelectionResults) -> str:
    """Return the model of the response under which the variables were judged."""
    may_be_normal = results.model.outcome.may_be_normal
    if results.likelihood is None:
        return "least squares" if may_be_normal else "least squares on scores that stand for the response"
    if results.likelihood == "weighted least squares":
        return f"{results.likelihood}, on as many rows as the weights are worth"
    if results.likelihood == "normal":
        return "a linear model with normal noise"
    reason = ", since normal noise did not fit" if may_be_normal and not results.is_latent_asked else ""
    return f"a latent normal model ({results.likelihood}){reason}"


def describe_model(results: SelectionResults, target: str) -> str:
    """Return the models behind the selection and behind the coefficients."""
    presenter = present(results.model.outcome)
    names = presenter.score_names(target)
    return (
        f"Variables were judged by {describe_likelihood(results)}. Coefficients are from a "
        f"{presenter.model} of the selected ones: the change in "
        f"{names[0] if len(names) == 1 else 'each score'} for one unit. "
        f"{presenter.parameters(target) or presenter.selecting}"
    ).strip()


def describe_inflation(results: SelectionResults) -> str:
    """Return what selection does to the coefficients, and what the table has against that."""
    if "coefficient" not in results.table:
        return "Selection inflates the coefficients. The variables table holds those of each score."
    if results.effects:
        return "Selection inflates the coefficients. The intervals allow for the choice of variables."
    return "Selection inflates the coefficients, and the usual intervals would not hold. So none is given."


def describe_cutoff(results: SelectionResults) -> str:
    """Return the phrase for what ended the list, if anything was set."""
    if results.fdr is not None:
        kind = "an expected share of false selections" if results.frequencies else "a target rate"
        return f"at {kind} of {results.fdr:g}"
    tuned = ", chosen by cross-validation" if results.is_threshold_tuned else ""
    return f"at a threshold of {results.frequencies.threshold:g}{tuned}" if results.frequencies else ""


def why_none(results: SelectionResults) -> str:
    """Return why no variable is selected, and what that does not show."""
    reason = ""
    if results.frequencies and len(results.candidates):
        best = results.candidates.iloc[0]
        if best["frequency"] == 0:
            return "Every frequency is 0: the response or the variables do not vary, or no subset chose any."
        reason = f"The highest frequency is {best['frequency']:.2f}, for {best['variable']}. "
    elif results.e_values is not None and results.fdr:
        fewest = math.ceil(round(1 / results.fdr, 9))
        reason = (
            f"At this rate the filter selects at least {fewest} variables or none; a higher one needs fewer. "
        )
    return (
        f"{reason}That does not show that none matters: weak effects, or many that overlap, can be beyond "
        "what these rows single out."
    )


def describe_risk(results: SelectionResults) -> str:
    """Return the guarantee, or else how many selections the model expects to be false, if it says."""
    share = results.frequencies.expected_false_share if results.frequencies else None
    if share is None or not results.n_selected:
        return results.guarantee or ""
    clusters = results.selected_clusters
    n_findings = results.n_selected - sum(members["selected"].sum() - 1 for members in clusters)
    return (
        f"Of {count(n_findings, 'finding')}, {share * n_findings:.1f} ({percent(share)}) can be expected "
        f"to be false{', where a cluster counts as one' if clusters else ''}. This rests on the model, "
        "in which few variables matter and act linearly, and is not a guarantee."
    )


def describe_test(results: SelectionResults) -> str:
    """Return the outcome of the permutation test, if there was one."""
    if not (test := results.test):
        return ""
    n_permutations, level = len(test.permuted_maxima), test.noise_level
    n_above = int((results.candidates[["frequency", "cluster_probability"]].max(axis=1) > level).sum())
    is_least = test.p_value * (n_permutations + 1) < 1.5
    condition = "" if test.p_value_is_exact else " only if the variables are unrelated to those adjusted for"
    return (
        f"p = {test.p_value:.3g} for the hypothesis that no variable matters"
        f"{', the least possible' if is_least else ''} with {count(n_permutations, 'permutation')}. Noise "
        f"alone reaches a frequency of {level:.2f}, which {count(n_above, 'variable')} exceed"
        f"{'s' if n_above == 1 else ''}. The test is exact{condition}."
    )


def asked_transformation(results: SelectionResults) -> Pipeline:
    """Return the steps of `transforms`, without a last one that the selector added for outlying cells."""
    learnt = results.model.pipeline
    return replace(learnt, steps=learnt.steps[:-1]) if np.any(results.n_gross_cells) else learnt


def describe_rows(results: SelectionResults) -> list[str]:
    """Return sentences on transformations, subjects, outlying cells, and the rows that subsets used."""
    sentences = [*describe_limits(results.model), *asked_transformation(results).describe()]
    sentences += describe_treatment(results.model)
    if "exposure" in results.model.roles:
        sentences.append(f"The logarithm of {results.model.roles['exposure']} was an offset.")
    if results.n_subjects:
        subjects = count(results.n_subjects, "subject")
        sentences.append(
            f"No subject's response varies, so the rows of each of the {subjects} were averaged."
            if results.subjects_averaged
            else f"The rows come from {subjects}, and each has a random intercept."
        )
    if (outlying := results.n_gross_cells) is not None and outlying.any():
        sentences.append(
            f"{count(int(outlying.sum()), 'cell')} lay far outside the rest of the column, in "
            f"{enumerate_names(results.names(outlying > 0))}. Each was clipped to the range of the "
            "rest, as new rows are."
        )
    if results.counts and (rows := results.counts.n_rows_used) is not None and rows.any():
        fewest = rows[rows > 0].min()
        sentences.append(
            f"Subsets used {np.average(rows, weights=results.counts.n_fitted):,.0f} complete rows on "
            f"average, and {fewest:,.0f} for {results.names(rows == fewest)[0]}, the fewest."
        )
    return sentences


def methods_paragraph(selector: TableSelector, results: SelectionResults) -> str:
    """Return what was done, in words that a paper can use."""
    description = describe_selector(selector)
    sentences = [
        f"We selected variables by {description.method}.",
        f"Variables were judged by {describe_likelihood(results)}.",
        *describe_rows(results),
    ]
    sentences += filter(None, [present(results.model.outcome).selecting])
    if adjusted := results.names(results.adjusted_for):
        sentences.append(f"Every model was adjusted for {enumerate_names(adjusted, 20)}.")
    if results.frequencies:
        clusters = " A cluster of near-duplicates counted as one, and its leader stood for it."
        sentences.append(
            "Variables were ranked by frequency, and the list ended "
            f"{describe_cutoff(results)}.{clusters if len(results.frequencies.clusters) else ''}"
        )
    if results.test:
        sentences.append(
            "We tested whether any variable matters by repeating the selection on "
            f"{count(len(results.test.permuted_maxima), 'permuted response')}, and comparing the highest "
            "frequency."
        )
    if results.missing_shares.any():
        which = "Random gaps" if results.model.pipeline.detection_limits else "Missing values"
        sentences.append(f"{which} were {description.gaps}.")
    return " ".join([*sentences, software(selector.get_params().get("random_state"))])
