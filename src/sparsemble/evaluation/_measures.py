"""An outcome's measures with their 95% intervals, from a jackknife that leaves out whole groups."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import sklearn
from scipy.special import expit, logit

from sparsemble._losses import safe_exp
from sparsemble._outcomes import Measure, Predicted
from sparsemble._outcomes.base import Scale
from sparsemble._typing import Ints
from sparsemble.evaluation._rounds import Rounds, t_quantile

# More units than this are left out in so many random batches, and in fewer where each costs more.
_MOST_BATCHES, _BATCHES_OF_MANY_ROWS, _MANY_ROWS = 50, 20, 5000


@dataclass(frozen=True)
class Result:
    """A measure's value, averaged over the rounds, and the ends of its interval. NaN is what is not known."""

    measure: Measure
    value: float
    lower: float = np.nan
    upper: float = np.nan


def as_frame(results: Iterable[Result]) -> pd.DataFrame:
    """Return the table that users get."""
    rows = [(one.measure.name, one.value, one.lower, one.upper) for one in results]
    return pd.DataFrame(rows, columns=["metric", "value", "lower", "upper"])


def round_values(rounds: Rounds, predicted: Predicted, *, key_only: bool = False) -> pd.DataFrame:
    """Return the value of each measure (columns) in each round."""
    return pd.DataFrame([_values(predicted.take(places), key_only) for places in rounds.by_repeat])


def measured(rounds: Rounds, predicted: Predicted, *, key_only: bool = False) -> list[Result]:
    """Return the outcome's measures of the predictions."""
    places, outcome = rounds.by_repeat[0], predicted.response.outcome
    first, values = predicted.take(places), round_values(rounds, predicted, key_only=key_only)
    changes = _jackknife_changes(rounds, predicted, values, key_only)
    n_batches, units = len(changes), rounds.held_out.units[places]
    spreads = np.sqrt((changes**2).sum(skipna=False) * (n_batches - 1) / max(n_batches, 1))
    results = []
    for measure in (one for one in outcome.measures(first) if one.name in values):
        value, ends = float(values[measure.name].mean()), (np.nan, np.nan)
        if n_batches and measure.scale not in ("count", "fact"):
            if np.isnan(spread := spreads[measure.name]):
                # At worst, a group's rows are worth one.
                spread = measure.standard_error() * np.sqrt(rounds.n_rows / rounds.n_units)
            margin = t_quantile(n_batches) * rounds.widening * spread
            support = units if measure.support is None else units[measure.support]
            ends = interval(measure.scale, value, margin, len(np.unique(support)) / rounds.widening**2)
        results.append(Result(measure, value, *ends))
    return results


def _values(predicted: Predicted, key_only: bool) -> dict[str, float]:
    # The checks would take most of the time.
    with sklearn.config_context(skip_parameter_validation=True, assume_finite=True):
        measures = predicted.response.outcome.measures(predicted)
        return {one.name: one.value for one in measures if one.is_key or not key_only}


def _jackknife_changes(
    rounds: Rounds, predicted: Predicted, values: pd.DataFrame, key_only: bool
) -> pd.DataFrame:
    """Return how each measure changes without each batch of units. The batches take the rounds in turn."""
    changes, batches = [], [_batches(rounds.held_out.units[places]) for places in rounds.by_repeat]
    n_batches = min(int(own.max()) for own in batches) + 1
    for batch in range(n_batches if n_batches > 1 else 0):
        turn = batch % len(batches)
        rest = predicted.take(rounds.by_repeat[turn][batches[turn] != batch])
        changes.append(pd.Series(_values(rest, key_only)) - values.iloc[turn])
    return pd.DataFrame(changes, columns=values.columns, dtype=np.float64)


def _batches(units: Ints) -> Ints:
    codes = np.unique(units, return_inverse=True)[1]
    most = _MOST_BATCHES if len(units) <= _MANY_ROWS else _BATCHES_OF_MANY_ROWS
    # A fixed shuffle: the table may be sorted, and the same predictions must give the same interval.
    return np.random.default_rng(0).permutation(codes.max() + 1)[codes] % most


def interval(scale: Scale, value: float, margin: float, n_trials: float = 0) -> tuple[float, float]:
    """Return an interval that is symmetric on a scale on which the measure has no bounds."""
    if np.isnan(value) or np.isinf(margin):
        return np.nan, np.nan
    reach = np.array([-margin, margin])
    if scale == "share" and (min(value, 1 - value) < 1e-9 or margin < 1e-9):
        # No spread was seen, as when every trial succeeds, so the exact binomial bound stands in.
        bound = 0.025 ** (1 / n_trials) if n_trials else 0.0
        ends = np.array([value * bound, 1 - (1 - value) * bound])
    elif scale == "share":
        ends = expit(logit(value) + reach / (value * (1 - value)))
    elif scale == "positive" and value > 0:
        ends = value * safe_exp(reach / value)
    elif scale == "below one" and value < 1:
        ends = 1 - (1 - value) * safe_exp(-reach / (1 - value))
    else:
        ends = value + reach
    return float(ends[0]), float(ends[1])
