"""How the probabilities of one event are judged: of a class against the rest, or of an event by some time.

The response is 1 for the event and otherwise 0, and the scores are log odds.
"""

from functools import partial

import numpy as np
from scipy.special import betaincinv
from sklearn.metrics import auc, brier_score_loss, roc_curve

from sparsemble._families.base import Predicted
from sparsemble._families.exhibits import Chart, Series
from sparsemble._families.measure import Measure
from sparsemble._families.number_measures import slope_measure
from sparsemble._families.recalibration import best_levels
from sparsemble._typing import Bools, Floats


def event_measures(held_out: Predicted, cases: str = "cases") -> list[Measure]:
    """Return the AUC, the Brier score, calibration and, at any threshold, sensitivity and specificity."""
    response, happened = held_out.response, held_out.response.values == 1
    has_both = 0 < happened.sum() < len(happened)
    pair, weights = (response.values, held_out.predictions), response.weights
    brier = partial(brier_score_loss, *pair, sample_weight=weights, pos_label=1)
    measures = [
        Measure(
            "auc",
            "AUC",
            "share",
            lambda: auc(*roc_curve(*pair, sample_weight=weights)[:2]) if has_both else np.nan,
            "Area under the ROC curve; chance is 0.5",
            is_key=True,
            support=min(happened, ~happened, key=np.count_nonzero),
        ),
        Measure("brier", "Brier score", "positive", brier, "Mean squared error of the probabilities", True),
        slope_measure(response, held_out.scores),
        Measure(
            "calibration_intercept",
            "Calibration intercept",
            "real",
            lambda: best_levels(response, held_out.scores)[0] if has_both else np.nan,
            "0 is ideal; above 0, probabilities are too low",
        ),
    ]
    if (threshold := held_out.cuts.threshold) is None:
        return measures
    is_right = (held_out.predictions > threshold) == happened
    return measures + [
        Measure(
            name,
            name.capitalize(),
            "share",
            partial(_share, is_right, rows, response.weights),
            guide,
            support=rows,
        )
        for name, rows, guide in [
            ("sensitivity", happened, f"Share of {cases} given more than {threshold:g}"),
            ("specificity", ~happened, f"Share of the others given {threshold:g} or less"),
        ]
    ]


def _share(marked: Bools, among: Bools, weights: Floats) -> float:
    return float(np.average(marked[among], weights=weights[among])) if among.any() else np.nan


def roc_chart(held_out: Predicted, event: str) -> Chart:
    """Return the ROC curve."""
    response, series, note = held_out.response, [], "The rows are all of one class."
    if np.ptp(response.values) > 0:
        false, true, _ = roc_curve(response.values, held_out.predictions, sample_weight=response.weights)
        series, note = [Series("line", false, true)], f"Area under the curve: {auc(false, true):.2f}"
    return Chart(
        title="ROC curve",
        caption=f"How well held-out probabilities pick out {event}, over all cut-offs. Guessing follows the "
        "line.",
        x_label="False positive rate",
        y_label="True positive rate",
        series=series,
        shares="xy",
        note=note,
    )


def calibration_chart(probabilities: Floats, happened: Floats, weights: Floats, event: str) -> Chart:
    """Return the observed share of an event in 2 to 10 equal bins of its probability."""
    n_bins = int(np.clip(len(probabilities) // 12, 2, 10))
    edges = np.quantile(probabilities, np.arange(1, n_bins) / n_bins)
    bins = np.unique(np.searchsorted(edges, probabilities), return_inverse=True)[1]
    totals = np.bincount(bins, weights)
    observed = np.bincount(bins, weights * happened) / totals
    # Jeffreys intervals, on as many rows as the unequal weights are worth.
    sizes = totals**2 / np.bincount(bins, weights**2)
    low, high = betaincinv(observed * sizes + 0.5, (1 - observed) * sizes + 0.5, [[0.025], [0.975]])
    ends = np.array([np.where(observed == 0, 0, low), np.where(observed == 1, 1, high)])
    return Chart(
        title="Calibration",
        caption=f"How often {event} among rows with similar held-out probabilities, with 95% intervals. "
        "Probabilities that mean what they say lie on the line.",
        x_label="Predicted probability",
        y_label="Observed share",
        series=[Series("marked", np.bincount(bins, weights * probabilities) / totals, observed, ends=ends)],
        shares="xy",
    )


def decision_chart(held_out: Predicted, event: str) -> Chart:
    """Return the net benefit of acting on the rows above each threshold, on all of them, and on none."""
    response, thresholds = held_out.response, np.arange(1, 100) / 100
    costs, cases = thresholds / (1 - thresholds), response.shares * response.values
    n_passed = np.searchsorted(thresholds, held_out.predictions)
    true, false = (
        np.cumsum(np.bincount(n_passed, shares, 100)[::-1])[::-1][1:]
        for shares in (cases, response.shares - cases)
    )
    prevalence = float(cases.sum())
    series = [
        Series("line", thresholds, true - costs * false, "By the model"),
        Series("line", thresholds, prevalence - costs * (1 - prevalence), "On all"),
        Series("line", thresholds, 0 * thresholds, "On none"),
    ]
    has_both = np.ptp(response.values) > 0
    return Chart(
        title="Decision curve",
        caption=f"The net benefit of acting when the probability of {event} passes a threshold: cases found "
        "per row, less false alarms weighed by the threshold's odds. The model helps where its curve is the "
        "highest.",
        x_label="Threshold probability",
        y_label="Net benefit",
        series=series if has_both else [],
        shares="x",
        y_limits=(-0.25 * prevalence, 1.05 * prevalence),
        has_diagonal=False,
        note="" if has_both else "The rows are all of one class.",
    )
