"""The page and the plots that compare methods."""

import io
from collections.abc import Mapping, Sequence, Sized
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from sparsemble._methods import BASELINE, METHODS
from sparsemble._outcomes import Outcome
from sparsemble._parallel import restoring_warning_filters
from sparsemble._text import count, enumerate_names, figure, percent
from sparsemble._typing import Floats
from sparsemble.evaluation import Comparison
from sparsemble.evaluation._compare import COVARIATES
from sparsemble.evaluation._refit import check_type
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import (
    BLUE,
    CUT_OFF,
    GREY,
    INK,
    PALE,
    SKY,
    label_points,
    text_style,
)
from sparsemble.report._evidence import describe_folds, rule_methods
from sparsemble.report._methods import references, response_name, software
from sparsemble.report._page import Block, Page, Plot, Section, Table


@restoring_warning_filters
def comparison_report(
    comparison: Comparison,
    y: Sized | None = None,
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
    notes, cautions
        As in `fit_report`.
    seed : int, default=None
        The `random_state` that `compare` was given, for the methods paragraph.

    Returns
    -------
    str
        One self-contained HTML file, to be saved as UTF-8.
    """
    ranked, table, outcome = _table_of(comparison), comparison.table, comparison._outcome
    rounds, covariates = comparison._rounds, comparison._covariates
    methods, where = _methods(comparison, seed), " within groups" * comparison._is_within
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
        answer=[*_added(ranked, where), *_answer(ranked, comparison._close, outcome), *failures],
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


def _answer(ranked: pd.DataFrame, close: pd.DataFrame, outcome: Outcome) -> list[str]:
    best, baseline = ranked.iloc[0], ranked.set_index("method").loc[BASELINE]
    lowest = f"The lowest held-out {outcome.error_name} is that of {best['method']}: {figure(best['error'])}"
    if best["method"] != BASELINE:
        lowest += f", against {figure(baseline['error'])} for predicting {outcome.baseline_name}"
    lowest += "."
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
    behind = zip(ranked["difference"][1:], ranked["difference_standard_error"][1:], strict=True)
    is_clear = ranked["beats_mean"] & ranked.get("beats_covariates", True)
    columns = {
        "Method": ranked["method"],
        "Error": map(figure, ranked["error"]),
        "Spread": [figure(spread, 2) for spread in ranked["spread"]],
        "Behind the best": ["", *(f"{figure(mean, 2)} ± {figure(spread, 2)}" for mean, spread in behind)],
        "Clear gain": np.where(is_clear, "yes", "no").tolist(),
        "Single model": map(figure, ranked["model_error"]),
        "Variables": ["" if np.isnan(n) else f"{n:,.0f}" for n in ranked["variables"]],
        "Seconds": [f"{seconds:.2f}" for seconds in ranked["seconds"]],
    }
    folds = (
        "A hard fold is hard for every method, so the dots overstate how uncertain the order is. "
        "The paired differences in the table are the better guide."
    )
    over = comparison._outcome.baseline_name + " and the covariates" * bool(comparison._covariates)
    over += ", within groups," * comparison._is_within
    caption = (
        "Spread is the standard deviation over the folds. The distance behind the best is paired, with its "
        f"standard error. A clear gain is one over {over} whose 95% interval lies above 0. Single model is "
        "the mean error of an ensemble's members. Seconds are the processor time of one fit, with its tuning."
    )
    return [Plot("Errors by method", folds, partial(plot_comparison, comparison)), Table.of(columns, caption)]


def _tradeoff(comparison: Comparison, ranked: pd.DataFrame) -> list[Block]:
    caption = "Methods towards the lower left predict better from fewer measurements."
    if absent := [name for name in ranked["method"][ranked["variables"].isna()] if name != BASELINE]:
        caption += f" Left out, as they report no set of variables: {enumerate_names(absent)}."
    return [Plot("Error against variables used", caption, partial(plot_tradeoff, comparison))]


def _methods(comparison: Comparison, seed: int | None) -> str:
    rounds, covariates, error = comparison._rounds, comparison._covariates, comparison._outcome.error_name
    described = {name: method.description for name, method in METHODS.items()}
    if covariates:
        described[COVARIATES] = f"a regression on {enumerate_names(covariates, 20)} alone"
    names = [described.get(name, name) for name in comparison.table["method"]]
    sentences = [
        f"We compared {enumerate_names(names, len(names))} by their {error} in a cross-validation of "
        f"{describe_folds(rounds)}. All methods met the same folds, and all imputation, scaling and tuning "
        "were repeated inside each."
    ]
    if covariates:
        sentences.append(
            "The sparse ensembles always included those covariates; the other methods treated them like any "
            "variable."
        )
    return " ".join([*sentences, *rule_methods(rounds, comparison._is_within), software(seed)])


def _table_of(comparison: Comparison) -> pd.DataFrame:
    """Return the rows of the methods that did not fail."""
    wanted = "what sparsemble.compare returns"
    return check_type("comparison", comparison, Comparison, wanted).table.dropna(subset="error")


@canvas.plain_text
def plot_comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw each method's error on every fold and over all of them, the best method first.

    Parameters
    ----------
    comparison : Comparison
        What `compare` returned.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    table = _table_of(comparison)
    folds = comparison.errors[table["method"]].to_numpy()
    ax = canvas.named_rows(ax, table["method"].tolist(), row_height=0.27)
    rows, baseline = np.arange(len(table)), table.set_index("method")["error"][BASELINE]
    ax.grid(axis="y", color=PALE, linewidth=0.6)
    # A fold has the same height within every row.
    offsets = np.linspace(-0.22, 0.22, len(folds) + 2)[1:-1, np.newaxis]
    canvas.dots(ax, folds.ravel(), (rows + offsets).ravel(), SKY)
    entries = {
        "One fold": canvas.key("o", SKY, markersize=4),
        "All folds": ax.plot(table["error"], rows, "|", color=INK, markersize=13, markeredgewidth=2)[0],
        f"Predicting {comparison._outcome.baseline_name}": ax.axvline(baseline, **CUT_OFF),
    }
    canvas.legend(ax, entries)
    scale = _fit_scale(ax, "x", folds)
    canvas.label_axes(ax, f"Held-out {comparison._outcome.error_name}{scale}")
    return ax


@canvas.plain_text
def plot_tradeoff(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw each method's error against the mean number of variables that it uses.

    The mean, and estimators that are not sparsemble's own and so report no variables, are left out.

    Parameters
    ----------
    comparison, ax
        As in `plot_comparison`.

    Returns
    -------
    matplotlib Axes
    """
    table = _table_of(comparison).dropna(subset="variables")
    table = table[table["method"] != BASELINE]
    if table.empty:
        return canvas.nothing_to_show(ax, "No method reports the variables that it uses.")
    labels, x, y = table["method"].map(canvas.short), table["variables"].to_numpy(), table["error"].to_numpy()
    ax = canvas.canvas(ax, height=3, left=0.8)
    ax.margins(0.1)
    ax.plot(x, y, "o", color=BLUE, markeredgecolor="white", markersize=7, zorder=3)
    scales = _fit_scale(ax, "x", x), _fit_scale(ax, "y", y)
    error = f"Held-out {comparison._outcome.error_name}"
    canvas.label_axes(ax, f"Variables used{scales[0]}", error + scales[1])
    label_points(ax, labels.tolist(), np.column_stack([x, y]))
    return ax


def _fit_scale(ax: Axes, which: str, values: Floats) -> str:
    """Make an axis logarithmic if its values span a wide range, and return what its label must add."""
    low, high = values.min(), values.max()
    if low <= 0 or high < 5 * low:
        return ""
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")
    return " (log scale)"


def box_plots_png(results: pd.DataFrame, measures: Mapping[str, str], *, highlighted: str) -> bytes:
    """Draw a panel for each measure, under its label. Methods are in order of the first one's median."""
    by_method = results.groupby("method")
    methods = by_method[next(iter(measures))].median().sort_values().index.tolist()
    sheet = Figure(figsize=(9, 0.7 + 0.25 * len(methods)), dpi=120, layout="constrained")
    panels = sheet.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for ax, (measure, label) in zip(panels, measures.items(), strict=True):
        drawn = canvas.canvas(ax).boxplot(
            [by_method.get_group(method)[measure].dropna() for method in methods],
            positions=range(len(methods)),
            orientation="horizontal",
            widths=0.6,
            manage_ticks=False,
            patch_artist=True,
            medianprops={"color": INK},
            flierprops={"markersize": 2.5, "markeredgecolor": GREY},
        )
        for method, box in zip(methods, drawn["boxes"], strict=True):
            box.set_facecolor(BLUE if method == highlighted else PALE)
        canvas.label_axes(ax, x=label)
    panels[0].set_yticks(range(len(methods)), methods, **text_style())
    panels[0].set_ylim(len(methods) - 0.4, -0.6)
    file = io.BytesIO()
    sheet.savefig(file, format="png", metadata={"Software": None})
    return file.getvalue()
