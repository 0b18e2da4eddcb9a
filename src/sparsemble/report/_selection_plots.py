"""A selector's frequencies, their convergence, the effects, and the gaps behind them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from sparsemble._settings import check_integer
from sparsemble.exceptions import SettingError
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import BLUE, CUT_OFF, GREY, INK, PALE, SKY
from sparsemble.report._presenters import present
from sparsemble.selection._base import TableSelector
from sparsemble.selection._results import Frequencies, SelectionResults


def results_of(selector: TableSelector) -> SelectionResults:
    """Return the results of what must be a fitted selector."""
    if not isinstance(selector, TableSelector):
        raise SettingError(f"selector is a {type(selector).__name__}; give a sparsemble selector.")
    return SelectionResults.of(selector)


def _with_frequencies(selector: TableSelector) -> tuple[SelectionResults, Frequencies]:
    if not isinstance(selector, TableSelector) or not (results := results_of(selector)).frequencies:
        raise SettingError(
            f"selector is a {type(selector).__name__}; give a ConditionedSubsetSelector or "
            "RandomSubsetSelector."
        )
    return results, results.frequencies


@canvas.plain_text
def plot_frequencies(selector: TableSelector, *, max_variables: int = 25, ax: Axes | None = None) -> Axes:
    """Draw the highest selection frequencies, with the threshold and two Monte Carlo errors each way.

    A diamond beside a cluster's leading variable is the probability that at least one member matters.
    After a permutation test, a band reaches to `noise_level_`. Variables adjusted for are left out.

    Parameters
    ----------
    selector : ConditionedSubsetSelector or RandomSubsetSelector
        A fitted or loaded selector.
    max_variables : int, default=25
        The most variables to draw, the selected ones first.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    results, found = _with_frequencies(selector)
    table = results.candidates.head(check_integer("max_variables", max_variables)).reset_index(drop=True)
    ax = canvas.named_rows(ax, table["variable"].tolist())
    frequencies, margins = table["frequency"], 2 * table["monte_carlo_error"]
    ax.hlines(table.index, 0, 1, color=PALE, linewidth=0.6, zorder=0)
    ends = (frequencies - margins).clip(0, 1), (frequencies + margins).clip(0, 1)
    ax.hlines(table.index, *ends, color=SKY, linewidth=3)
    entries = canvas.marked_rows(ax, frequencies, table["selected"], ("Selected", "Not selected"))
    leaders = table.dropna(subset="cluster").drop_duplicates("cluster")
    if len(leaders):
        style: dict[str, Any] = {"color": INK, "markersize": 3.5, "zorder": 4}
        (entries["Its cluster"],) = ax.plot(leaders["cluster_probability"], leaders.index, "D", **style)
    if results.test:
        entries["Noise"] = ax.axvspan(
            0, results.test.noise_level, color=GREY, alpha=0.2, linewidth=0, zorder=0
        )
    canvas.legend(ax, entries | {"Threshold": ax.axvline(found.threshold, **CUT_OFF)})
    canvas.share_axis(ax.xaxis)
    ax.set_xlim(-0.02, 1.02)
    canvas.label_axes(ax, "Selection frequency")
    return ax


@canvas.plain_text
def plot_effects(selector: TableSelector, *, max_rows: int = 30, ax: Axes | None = None) -> Axes:
    """Draw a forest plot of the posterior means and 95% intervals, the most frequent variables first.

    A number's effect is for one standard deviation. Variables adjusted for are left out, as are those that
    are not selected and have a frequency under 0.05.

    Parameters
    ----------
    selector : ConditionedSubsetSelector
        A fitted or loaded selector.
    max_rows : int, default=30
        The most effects to draw.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    if not (results := results_of(selector)).effects:
        raise SettingError(
            "selector has no posterior intervals; give a newly fitted ConditionedSubsetSelector."
        )
    fitted = results.model
    owners, labels = fitted.encoding.owners, fitted.outcome.score_labels
    units = np.where(np.isin(owners, list(fitted.encoding.levels)), 1.0, fitted.imputer.scaling.scale)
    means, intervals = results.effects
    effects = np.reshape([means, *intervals], (3, len(labels), -1)) * units
    selected = results.support[owners]
    frequencies = _with_frequencies(selector)[1].selection_frequencies[owners]
    order = np.lexsort((-frequencies, ~selected))
    order = order[((selected | (frequencies >= 0.05)) & ~results.adjusted_for[owners])[order]]
    shown = [(j, k) for j in order for k in range(len(labels))][: check_integer("max_rows", max_rows)]
    if not shown:
        return canvas.nothing_to_show(ax, "Every frequency is under 0.05.")
    names, (columns, scores) = fitted.column_names, np.transpose(shown)
    ax = canvas.named_rows(ax, [f"{names[j]}: {labels[k]}" if labels[k] else names[j] for j, k in shown])
    means, lower, upper = effects[:, scores, columns]
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    ax.hlines(range(len(shown)), lower, upper, color=SKY, linewidth=3)
    canvas.legend(ax, canvas.marked_rows(ax, means, selected[columns], ("Selected", "Not selected")))
    subjects = present(fitted.outcome).score_names(fitted.roles.get("target", "the response"))
    canvas.label_axes(
        ax, f"Change in {canvas.short(subjects[0], 70) if len(labels) == 1 else 'the score of the class'}"
    )
    return ax


@canvas.plain_text
def plot_convergence(selector: TableSelector, *, ax: Axes | None = None) -> Axes:
    """Draw the running frequencies of the leading variables, to show whether the run was long enough.

    Parameters
    ----------
    selector : ConditionedSubsetSelector or RandomSubsetSelector
        A fitted or loaded selector.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    results, found = _with_frequencies(selector)
    if len(steps := found.running_steps) < 2:
        return canvas.nothing_to_show(ax, "The run was too short to trace.")
    ax = canvas.canvas(ax, top=0.35)
    traces = np.stack(np.broadcast_arrays(steps, found.running_frequencies.T), axis=-1)
    selected = results.support[found.running_variables]
    is_free = ~results.adjusted_for[found.running_variables]
    traces, selected = traces[is_free], selected[is_free]
    ax.add_collection(LineCollection(list(traces[~selected]), colors=GREY, linewidths=0.5, alpha=0.6))
    ax.add_collection(LineCollection(list(traces[selected]), colors=BLUE, linewidths=1.3))
    entries = {
        "Selected": canvas.key(linestyle="-"),
        "Not selected": canvas.key(color=GREY, linestyle="-", linewidth=0.5),
        "Threshold": ax.axhline(found.threshold, **CUT_OFF),
    }
    canvas.legend(ax, entries)
    canvas.share_axis(ax.yaxis)
    ax.set(xlim=(steps[0], steps[-1]), ylim=(-0.03, 1.03))
    ax.locator_params(axis="x", integer=True)
    canvas.label_axes(ax, "Subsets" if results.counts else "Passes", "Frequency so far")
    return ax


@canvas.plain_text
def plot_gaps(selector: TableSelector, *, max_variables: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the share of missing values in the variables that have the most.

    Parameters
    ----------
    selector : selector
        A fitted or loaded selector.
    max_variables : int, default=20
        The most variables to draw.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    table = results_of(selector).table.query("level == '' and missing_share > 0")
    table = table.nlargest(check_integer("max_variables", max_variables), "missing_share")
    if table.empty:
        return canvas.nothing_to_show(ax, "No value is missing.")
    ax = canvas.named_rows(ax, table["variable"].tolist())
    ax.hlines(range(len(table)), 0, table["missing_share"], color=PALE, linewidth=1.2, zorder=0)
    labels = ("Selected", "Not selected")
    canvas.legend(ax, canvas.marked_rows(ax, table["missing_share"], table["selected"], labels))
    canvas.share_axis(ax.xaxis)
    ax.set_xlim(-0.02, 1.02)
    canvas.label_axes(ax, "Share missing")
    return ax
