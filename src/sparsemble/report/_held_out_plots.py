"""Held-out predictions against what was observed."""

from matplotlib.axes import Axes

from sparsemble._families.exhibits import Chart, Exhibit
from sparsemble.evaluation import Assessment
from sparsemble.evaluation._assessment import evidence_of
from sparsemble.exceptions import SettingError
from sparsemble.report._canvas import plain_text
from sparsemble.report._charts import draw_chart

_PLOTTERS = {
    "Held-out predictions": "plot_predictions",
    "ROC curve": "plot_roc",
    "Calibration": "plot_calibration",
    "Kaplan-Meier curves": "plot_risk_groups",
}


@plain_text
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


@plain_text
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


@plain_text
def plot_calibration(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw the observed share of the second class, or of right labels, against its held-out probability.

    Rows are sorted by probability into 2 to 10 bins of equal size. A bar is a bin's 95% Jeffreys interval.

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
    return _draw("Calibration", assessment, ax)


@plain_text
def plot_risk_groups(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw the Kaplan-Meier curve of each third of the rows, by held-out risk score.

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


def exhibits(assessment: Assessment, target: str | None = None) -> list[Exhibit]:
    """Return what the response's family shows of held-out predictions."""
    held_out = evidence_of(assessment).first_round
    name = target or held_out.response.roles.get("target", "the response")
    return held_out.response.family.exhibits(held_out, name)


def _draw(title: str, assessment: Assessment, ax: Axes | None) -> Axes:
    charts = {shown.title: shown for shown in exhibits(assessment) if isinstance(shown, Chart)}
    if title not in charts:
        others = " or ".join(_PLOTTERS.get(other, "fit_report") for other in charts)
        kind = evidence_of(assessment).family.words.response
        raise SettingError(f"This plot is not for {kind}. Use {others}.")
    return draw_chart(charts[title], ax)
