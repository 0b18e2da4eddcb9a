"""The report on a comparison of methods."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from sparsemble._methods import BASELINE, METHODS
from sparsemble._outcomes import Outcome
from sparsemble._parallel import restoring_warning_filters
from sparsemble._text import count, enumerate_names, figure, percent
from sparsemble.evaluation import Comparison
from sparsemble.evaluation._compare import outcome_of, setting_of
from sparsemble.evaluation._comparison_table import COVARIATES
from sparsemble.report._comparison_plots import check_comparison, plot_comparison, plot_tradeoff
from sparsemble.report._evidence_text import describe_folds, rule_methods
from sparsemble.report._methods import references, response_name, software
from sparsemble.report._page import Block, Page, Plot, Section, Table


@restoring_warning_filters
def comparison_report(
    comparison: Comparison,
    y: Any = None,
    *,
    notes: Sequence[str] = (),
    seed: int | None = None,
    cautions: Sequence[str] = (),
) -> str:
    """Return the page that ``sparsemble compare`` writes.

    Parameters
    ----------
    comparison : Comparison
        What `compare` returned.
    y : array-like of shape (n_samples,), default=None
        The response, for the number of rows and, if it is a Series, its name.
    notes : sequence of str, default=()
        Sentences on where the data came from and what was done to it.
    cautions : sequence of str, default=()
        Sentences to set before the answer, such as the findings of `check_table`.
    seed : int, default=None
        The `random_state` that `compare` was given, for the methods paragraph.

    Returns
    -------
    str
        One self-contained HTML file, to be saved as UTF-8.
    """
    table = check_comparison(comparison).table
    ranked, outcome = table.dropna(subset="error"), outcome_of(comparison)
    rounds, covariates, is_within = setting_of(comparison)
    methods, where = _methods(comparison, outcome.error_name, seed), " within groups" * is_within
    reference, beats = (outcome.baseline_name, ranked["beats_mean"])
    if covariates and beats.any():
        reference, beats = "the covariates", ranked["beats_covariates"]
    informative = beats.any()
    rows = [] if y is None else [count(len(y), "row")]
    no_better = (
        f"Every method is no better than {reference}{where}: none has a gain that is clear of chance. "
        "The order below may be chance."
    )
    failures = [f"{row.method} failed. {row.failure}" for row in table.itertuples() if row.failure]
    return Page(
        title=f"Comparing methods for {response_name(comparison, y)}",
        subtitle=" · ".join([*rows, count(len(table), "method"), describe_folds(rounds)]),
        warnings=cautions if informative else [*cautions, no_better],
        answer=[*_added(ranked, where), *_answer(ranked, outcome), *failures],
        key_figures=_key_figures(ranked, outcome, bool(covariates)) if informative else [],
        evidence=[
            Section("Errors on held-out rows", _errors(comparison, ranked)),
            Section("What the accuracy costs in variables", _tradeoff(comparison, ranked)),
        ],
        data=[
            *notes,
            "Every method met the same folds.",
            "Any coding of categories, filling of gaps, scaling and tuning used each fold's training rows "
            "alone.",
        ],
        methods=methods,
        references=references(methods),
    ).html()


def _added(ranked: pd.DataFrame, where: str) -> list[str]:
    if "beats_covariates" not in ranked or (better := ranked[ranked["beats_covariates"]]).empty:
        return []
    best = better.iloc[0]
    return [
        f"The other variables add to the covariates{where}: {best['method']} gains "
        f"{figure(best['gain_over_covariates'], 2)} over them (95% interval {figure(best['gain_lower'], 2)} "
        f"to {figure(best['gain_upper'], 2)})."
    ]


def _answer(ranked: pd.DataFrame, outcome: Outcome) -> list[str]:
    best, baseline = ranked.iloc[0], ranked.set_index("method").loc[BASELINE]
    against = (
        ""
        if best["method"] == BASELINE
        else f", against {figure(baseline['error'])} for predicting {outcome.baseline_name}"
    )
    lowest = f"The lowest held-out {outcome.error_name} is that of {best['method']}: "
    lowest += f"{figure(best['error'])}{against}."
    close = ranked[ranked["difference"] <= 2 * ranked["difference_standard_error"]]
    if len(close) <= 1:
        return [lowest + " Every other method is over two standard errors behind." * (len(ranked) > 1)]
    answer = [
        f"{lowest} These data cannot tell it from {enumerate_names(close['method'].iloc[1:].tolist(), 12)}: "
        "the difference is within two standard errors."
    ]
    counted = close[close["beats_mean"]].dropna(subset="variables")
    if len(counted) > 1 and counted["variables"].nunique() > 1:
        leanest = counted.loc[counted["variables"].idxmin()]
        answer.append(
            f"Among those of them that clearly beat {outcome.baseline_name}, {leanest['method']} uses "
            f"the fewest variables: {leanest['variables']:,.0f} on average."
        )
    return answer


def _key_figures(ranked: pd.DataFrame, outcome: Outcome, has_covariates: bool) -> list[tuple[str, str]]:
    errors = ranked.set_index("method")["error"]
    name, reference = ("the covariates", COVARIATES) if has_covariates else (outcome.baseline_name, BASELINE)
    return [
        ("has the lowest error", errors.index[0]),
        (f"held-out {outcome.error_name}", figure(errors.iloc[0])),
        (f"less error than {name}", percent(1 - errors.iloc[0] / errors[reference])),
    ]


def _errors(comparison: Comparison, ranked: pd.DataFrame) -> list[Block]:
    _, covariates, is_within = setting_of(comparison)
    header = (
        "Method",
        "Error",
        "Spread",
        "Behind the best",
        "Clear gain",
        "Single model",
        "Variables",
        "Seconds",
    )
    rows = [
        (
            row.method,
            figure(row.error),
            figure(row.spread, 2),
            f"{figure(row.difference, 2)} ± {figure(row.difference_standard_error, 2)}" if rank else "",
            "yes" if row.beats_mean and getattr(row, "beats_covariates", True) else "no",
            figure(row.model_error),
            "" if pd.isna(row.variables) else f"{row.variables:,.0f}",
            f"{row.seconds:.2f}",
        )
        for rank, row in enumerate(ranked.itertuples())
    ]
    folds = (
        "A hard fold is hard for every method, so the dots overstate how uncertain the order is. "
        "The paired differences in the table are the better guide."
    )
    over = (
        outcome_of(comparison).baseline_name
        + " and the covariates" * bool(covariates)
        + ", within groups," * is_within
    )
    columns = (
        "Spread is the standard deviation over the folds. The distance behind the best is paired, with its "
        f"standard error. A clear gain is one over {over} whose 95% interval lies above 0. Single model is "
        "the mean error of an ensemble's members. Seconds are the processor time of one fit, with its tuning."
    )
    return [
        Plot("Errors by method", folds, partial(plot_comparison, comparison)),
        Table(header, rows, columns),
    ]


def _tradeoff(comparison: Comparison, ranked: pd.DataFrame) -> list[Block]:
    caption = "Methods towards the lower left predict better from fewer measurements."
    if absent := [name for name in ranked["method"][ranked["variables"].isna()] if name != BASELINE]:
        caption += f" Left out, as they report no set of variables: {enumerate_names(absent)}."
    return [Plot("Error against variables used", caption, partial(plot_tradeoff, comparison))]


def _methods(comparison: Comparison, error: str, seed: int | None) -> str:
    rounds, covariates, is_within = setting_of(comparison)
    described = {name: method.description for name, method in METHODS.items()}
    if covariates:
        described[COVARIATES] = f"a regression on {enumerate_names(covariates, 20)} alone"
    names = [described.get(name, name) for name in comparison.table["method"]]
    sentences = [
        f"We compared {enumerate_names(names, len(names))} by their {error} in a cross-validation of "
        f"{describe_folds(rounds)}. All methods met the same folds, and all imputation, scaling and tuning "
        "were repeated inside each."
    ]
    if rounds.n_units < rounds.n_rows:
        sentences.append("All the rows of a group stayed in one fold.")
    if covariates:
        sentences.append(
            "The sparse ensembles always included those covariates; the other methods treated them like any "
            "variable."
        )
    return " ".join([*sentences, *rule_methods(rounds, is_within), software(seed)])
