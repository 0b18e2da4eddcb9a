"""The plots of what `assess` and `stability` return."""

from matplotlib.axes import Axes

from sparsemble._settings import check_integer
from sparsemble.evaluation import Assessment, Stability
from sparsemble.evaluation._refit import check_type
from sparsemble.exceptions import SettingError
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import CUT_OFF, GREY, PALE
from sparsemble.report._charts import Chart, draw_chart
from sparsemble.report._evidence import check_assessment, held_out_figures

_PLOTTERS = {
    "Held-out predictions": "plot_predictions",
    "ROC curve": "plot_roc",
    "Calibration": "plot_calibration",
    "Kaplan-Meier curves": "plot_risk_groups",
    "Cumulative incidence": "plot_risk_groups",
}


@canvas.plain_text
def plot_predictions(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw held-out predictions of a numeric response against the observations.

    Parameters
    ----------
    assessment : Assessment
        What `assess` returned for a regressor.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    return _draw("Held-out predictions", assessment, ax)


@canvas.plain_text
def plot_roc(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw the ROC curve of the held-out probabilities, pooled over the first round of folds.

    Parameters
    ----------
    assessment : Assessment
        What `assess` returned for a classifier.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    return _draw("ROC curve", assessment, ax)


@canvas.plain_text
def plot_calibration(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw the observed share of the second class, or of right labels, against its held-out probability.

    Rows are sorted by probability into 2 to 10 bins of equal size. A bar is a bin's 95% Jeffreys interval.

    Parameters
    ----------
    assessment, ax
        As in `plot_roc`.

    Returns
    -------
    matplotlib Axes
    """
    return _draw("Calibration", assessment, ax)


@canvas.plain_text
def plot_risk_groups(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw the Kaplan-Meier curve or cumulative incidence of each third of the rows, by held-out risk.

    Parameters
    ----------
    assessment : Assessment
        What `assess` returned for a censored time.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    return _draw("Kaplan-Meier curves", assessment, ax)


def _draw(title: str, assessment: Assessment, ax: Axes | None) -> Axes:
    evidence = check_assessment(assessment)
    charts = {shown.title: shown for shown in held_out_figures(evidence) if isinstance(shown, Chart)}
    if not (own := [one for one in charts if _PLOTTERS.get(one) == _PLOTTERS[title]]):
        others = " or ".join(_PLOTTERS.get(other, "fit_report") for other in charts)
        raise SettingError(f"This plot is not for {evidence.outcome.description}. Use {others}.")
    return draw_chart(charts[own[0]], ax)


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
    check_type("stability", stability, Stability, "what sparsemble.stability(model, X, y) returns")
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
