"""Each variable's share of refits, beside what permuted responses reach."""

from matplotlib.axes import Axes

from sparsemble._settings import check_integer
from sparsemble.evaluation import Stability
from sparsemble.exceptions import SettingError
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import CUT_OFF, GREY, PALE


@canvas.plain_text
def plot_stability(stability: Stability, *, max_variables: int = 25, ax: Axes | None = None) -> Axes:
    """Draw the variables that most refits use, against the level that permuted responses reach.

    Parameters
    ----------
    stability : Stability
        What `stability` returned.
    max_variables : int, default=25
        The most variables to draw.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    if not isinstance(stability, Stability):
        raise SettingError(
            f"stability is a {type(stability).__name__}; give what sparsemble.stability(model, X, y) returns."
        )
    table = stability.summary().query("share > 0").head(check_integer("max_variables", max_variables))
    if table.empty:
        return canvas.nothing_to_show(ax, "No refit chose any variable.")
    ax = canvas.named_rows(ax, table["variable"].tolist())
    ax.hlines(table.index, 0, table["share"], color=PALE, linewidth=1.2, zorder=0)
    entries = canvas.marked_rows(ax, table["share"], table["above_chance"], ("Above chance", "Not above"))
    (entries["Permuted, same rank"],) = ax.plot(table["permuted_share"], table.index, "x", color=GREY, ms=4)
    entries["Permuted, highest"] = ax.axvline(stability.chance_level, **CUT_OFF)
    canvas.legend(ax, entries)
    canvas.share_axis(ax.xaxis)
    ax.set_xlim(0, 1.02)
    canvas.label_axes(ax, f"Share of {stability.n_subsamples} refits")
    return ax
