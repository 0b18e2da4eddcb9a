"""All that follows from held-out scores: the measures with their intervals, the subgroups, and the gains."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import sklearn
from numpy.typing import ArrayLike
from scipy.special import betaincinv, expit, logit, ndtri
from scipy.stats import sem

from sparsemble._losses import safe_exp
from sparsemble._outcomes import Measure, Outcome, Predicted
from sparsemble._outcomes.base import Scale
from sparsemble._outcomes.calibration import best_intercepts
from sparsemble._text import level_label
from sparsemble._typing import Floats, Ints
from sparsemble.evaluation._benefit import Benefits
from sparsemble.evaluation._rounds import Gain, Rounds, t_quantile, with_more_rows
from sparsemble.exceptions import DataError

# More units than this are left out in so many random batches, and in fewer where each costs more.
_MOST_BATCHES, _BATCHES_OF_MANY_ROWS, _MANY_ROWS = 50, 20, 5000
MAX_SUBGROUPS = 50
_MISSING = "(missing)"
# Cohorts always differ a little, and enough rows would show it. Half as much error again is worth an alarm.
_LEAST_RISE = 1.5
# In simulations, the upper end of a calibration slope needs this many times its margin.
_SLOPE_REACH = 1.5


@dataclass(frozen=True)
class Result:
    """A measure's value, averaged over the rounds, and the ends of its interval. NaN is what is not known."""

    measure: Measure
    value: float
    lower: float = np.nan
    upper: float = np.nan


def round_values(rounds: Rounds, predicted: Predicted, *, key_only: bool = False) -> pd.DataFrame:
    """Return the value of each measure (columns) in each round."""
    return pd.DataFrame([_values(predicted.take(places), key_only) for places in rounds.by_repeat])


def measured(
    rounds: Rounds, predicted: Predicted, factors: Mapping[str, float], *, key_only: bool = False
) -> list[Result]:
    """Return the outcome's measures, with 95% intervals from a jackknife that leaves out whole groups.

    Folds train on fewer rows than the final model, so an interval reaches towards the ideal by its `factors`.
    """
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
            # The power is set on simulations. A second cohort has no widening.
            widening = rounds.widening ** (2 if measure.is_at_threshold else 1)
            margin = t_quantile(n_batches) * widening * spread
            support = units if measure.support is None else units[measure.support]
            n_trials = len(np.unique(support)) / widening**2
            if measure.is_at_threshold:
                ends = binomial_interval(value, margin, n_trials)
            else:
                ends = interval(measure.scale, value, margin, n_trials)
            if measure.name in factors:
                ends = _towards_ideal(measure, value, *ends, factors[measure.name])
        results.append(Result(measure, value, *ends))
    return results


def _from_ideal(measure: Measure, value: float) -> float:
    return 1 / (value or np.nan) if np.isinf(measure.ideal) else abs(value - measure.ideal)


def _towards_ideal(
    measure: Measure, value: float, lower: float, upper: float, factor: float
) -> tuple[float, float]:
    if measure.scale == "real":
        # A slope is of predictions that other rows would have shrunk otherwise.
        return lower, max(value, measure.ideal) + _SLOPE_REACH * (upper - value)
    if np.isinf(measure.ideal):
        return lower, upper / factor
    return (lower * factor, upper) if measure.ideal == 0 else (lower, 1 - (1 - upper) * factor)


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


def binomial_interval(share: float, margin: float, n_trials: float) -> tuple[float, float]:
    """Return the exact binomial interval, at the number of trials that the margin implies if that is fewer.

    This is Korn and Graubard's method. Unlike an interval of the logit, it stays short near 0 and 1.
    """
    if np.isnan(share) or not margin < np.inf:
        return np.nan, np.nan
    implied = share * (1 - share) * (ndtri(0.975) / margin) ** 2 if margin > 1e-9 else 0.0
    n = min(n_trials, implied) if implied > 1e-6 else n_trials
    # Less than one success does not rule out a model that never crosses the threshold.
    lower, upper = (betaincinv(k, n - k + 1, 0.025) if k >= 1 else 0.0 for k in (n * share, n - n * share))
    return float(lower), float(1 - upper)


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


@dataclass(frozen=True)
class Subgroup:
    """The main results of the rows that have one `label` in the column `by`."""

    by: str
    label: str
    results: list[Result]


def _read_labels(values: ArrayLike, n_rows: int, name: str) -> pd.Series:
    """Return each row's label as text, in sorted categories, under the column's name or `name`."""
    if np.shape(values) != (n_rows,):
        raise DataError(
            f"There are {n_rows} rows, but {name} has shape {np.shape(values)}. Give one label a row."
        )
    known = pd.Categorical(values).remove_unused_categories()
    if not known.ordered:
        known = known.reorder_categories(sorted(known.categories, key=_natural))
    texts = np.array([*map(level_label, known.categories.tolist()), _MISSING], dtype=object)
    labels = pd.Categorical(texts[known.codes], categories=pd.unique(texts)).remove_unused_categories()
    own = getattr(values, "name", None)
    return pd.Series(labels, name=name if own is None else str(own))


def _natural(label: object) -> list[int | str]:
    """Return a key that puts site 2 before site 10."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", str(label)))]


def read_divisions(groups: ArrayLike | None, by: ArrayLike | None, n_rows: int) -> dict[str, pd.Series]:
    """Return the labels that were given as "groups" and as "by"."""
    divisions = {}
    if groups is not None:
        divisions["groups"] = _read_labels(
            groups if np.ndim(groups) == 1 else np.ravel(groups), n_rows, "groups"
        )
    if by is not None:
        divisions["by"] = labels = _read_labels(by, n_rows, "by")
        if (n_labels := labels.nunique()) > MAX_SUBGROUPS:
            raise DataError(
                f"{labels.name!r} would make {n_labels:,} subgroups, and the limit is {MAX_SUBGROUPS}. Give "
                "a column of a few bands or labels."
            )
    return divisions


def subgroups(
    rounds: Rounds, predicted: Predicted, divisions: Mapping[str, pd.Series], factors: Mapping[str, float]
) -> list[Subgroup]:
    """Return the results of each site, whose rows are then the units, and of each label of "by"."""
    parts = [(divisions["groups"], rounds.over_rows())] if rounds.has_sites else []
    if "by" in divisions and not any(labels.equals(divisions["by"]) for labels, _ in parts):
        parts.append((divisions["by"], rounds))
    found = []
    for labels, whole in parts:
        codes = labels.cat.codes.to_numpy()[whole.held_out.rows]
        for code in np.unique(codes):
            part = whole.take(places := np.flatnonzero(codes == code))
            own = predicted.take(places)
            described = own.response.outcome.describe(own.response.take(part.by_repeat[0]))
            facts = [
                Measure.fact("rows", "Rows", part.n_rows, "count"),
                *(one for one in described if one.is_key),
            ]
            results = [
                *(Result(one, one.value) for one in facts),
                *measured(part, own, factors, key_only=True),
            ]
            found.append(Subgroup(str(labels.name), labels.cat.categories[code], results))
    return found


@dataclass(frozen=True)
class Reference:
    """What another model predicted for the same rows, and the variables that it alone had, or lacked."""

    predicted: Predicted
    variables: Ints
    # Their share of the fitted model, if that is known.
    share: float = np.nan


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence:
    """The rounds, what the model and the references predicted in them, and the labels of the table's rows."""

    rounds: Rounds
    predicted: Predicted
    baseline_scores: Floats
    model_scores: Floats | None = None
    covariates: Reference | None = None
    blocks: Mapping[str, Reference] = field(default_factory=dict)
    variable_names: Sequence[str]
    row_labels: pd.Index
    divisions: Mapping[str, pd.Series]
    benefits: Benefits | None = None
    # What the first round's models gave their own training rows.
    training: Predicted | None = None
    # One model met new rows, to which the references were fitted.
    is_external: bool = False
    # The errors of that model's own held-out rows, if it kept them.
    earlier_errors: Floats | None = None

    @property
    def outcome(self) -> Outcome:
        """The outcome that judges the predictions."""
        return self.predicted.response.outcome

    @cached_property
    def errors(self) -> Floats:
        """The error of each prediction."""
        return self.rounds.held_out.errors(self.predicted.scores)

    @cached_property
    def factors(self) -> dict[str, float]:
        """What a fit to all the rows may multiply the error by, and each distance from an ideal."""
        if self.training is None:
            return {}
        held_out = round_values(self.rounds, self.predicted).mean()
        own = self.outcome.measures(
            replace(self.training, cutoffs=self.predicted.cutoffs, is_spectral=self.predicted.is_spectral)
        )
        error = self.rounds.error_with_more_rows(self.predicted.scores, self.baseline_scores, self.training)
        return {"error": error} | {
            one.name: with_more_rows(*(_from_ideal(one, value) for value in (held_out[one.name], one.value)))
            for one in own
            if one.name in held_out and not np.isnan(one.ideal)
        }

    def _of_final_model(self, gain: Gain) -> Gain:
        return gain.with_more_rows(self.factors.get("error", 1.0))

    @cached_property
    def first_round(self) -> Predicted:
        """One prediction for each row, as a plot shows them."""
        return self.predicted.take(self.rounds.by_repeat[0])

    @property
    def first_rows(self) -> Ints:
        """Those rows' positions in the table."""
        return self.rounds.held_out.rows[self.rounds.by_repeat[0]]

    @cached_property
    def treatment_effects(self) -> pd.DataFrame:
        """The observed effect of any treatment, by the predicted benefit."""
        if self.benefits is None:
            return pd.DataFrame()
        places = self.rounds.by_repeat[0]
        first = Benefits(self.benefits.predicted[places], self.benefits.arms[places])
        return first.table(replace(self.first_round.response, outcome=self.predicted.fitted[0]))

    @property
    def has_verdict(self) -> bool:
        """Whether there is a reference to beat. One fitted to an outcome that does not vary is perfect."""
        return not self.is_external or self.predicted.response.can_learn

    @property
    def is_off_level(self) -> bool:
        """Whether the gain would be clear, were the level of the scores fitted to these rows."""
        scores = self.predicted.scores
        levelled = scores + best_intercepts(self.predicted.response, scores)[:, np.newaxis]
        return self.within_gain is None and self.rounds.gain(levelled, self.baseline_scores).is_clear

    @property
    def rise(self) -> tuple[float, float] | None:
        """The earlier held-out error and the error here, if that is far higher, and beyond chance."""
        if self.earlier_errors is None or len(self.earlier_errors) < 2 or not self.earlier_errors.any():
            return None
        before, now = float(self.earlier_errors.mean()), self.overall_gain.error
        if not now > _LEAST_RISE * before:
            return None
        # The standard error of the logarithm of their ratio.
        spread = np.hypot(sem(self.earlier_errors) / before, self.rounds.standard_error(self.errors) / now)
        margin = t_quantile(min(self.rounds.n_units, len(self.earlier_errors))) * spread
        return (before, now) if np.log(now / before) > margin else None

    @cached_property
    def overall_gain(self) -> Gain:
        """The gain over the model with no variables, on all the rows together."""
        return self._of_final_model(self.rounds.gain(self.predicted.scores, self.baseline_scores))

    @cached_property
    def within_gain(self) -> Gain | None:
        """The same within the sites, if there are any."""
        gain = self.rounds.gain_within(self.predicted.scores, self.baseline_scores)
        return gain and self._of_final_model(gain)

    @property
    def gain(self) -> Gain:
        """The one of those two that the verdict rests on."""
        return self.within_gain or self.overall_gain

    @cached_property
    def covariate_gain(self) -> Gain | None:
        """The gain over the covariates alone, judged as `gain` is."""
        return None if self.covariates is None else self.gain_over(self.covariates)

    def gain_over(self, reference: Reference) -> Gain:
        """Return the gain over a reference, judged as `gain` is."""
        return self._of_final_model(
            self.rounds.deciding_gain(self.predicted.scores, reference.predicted.scores)
        )

    @cached_property
    def subgroups(self) -> list[Subgroup]:
        """The results of each site and subgroup."""
        return subgroups(self.rounds, self.predicted, self.divisions, self.factors)

    @cached_property
    def results(self) -> list[Result]:
        """The sizes, the settings, the outcome's measures, and the errors with their differences."""
        rounds, cutoffs = self.rounds, vars(self.predicted.cutoffs)
        sizes = [Measure.fact("rows", "Rows", rounds.n_rows, "count")]
        if rounds.n_units < rounds.n_rows:
            sizes.append(Measure.fact("groups", "Groups", rounds.n_units, "count"))
        settings = [
            Measure.fact(name, name.capitalize(), value)
            for name, value in cutoffs.items()
            if value is not None
        ]
        facts = [*sizes, *self.outcome.describe(self.first_round.response), *settings]
        return [
            *(Result(one, one.value) for one in facts),
            *measured(rounds, self.predicted, self.factors),
            *self._errors(),
        ]

    def _errors(self) -> list[Result]:
        error, baseline, scores = self.outcome.error_name, self.outcome.baseline_name, self.predicted.scores
        results = [self._error("error", error[0].upper() + error[1:], scores)]
        if not self.has_verdict:
            return results
        results.append(self._error("baseline_error", f"The same for {baseline}", self.baseline_scores))
        gains = {"gain": (f"Gain over {baseline}", self.overall_gain)}
        if self.within_gain is not None:
            gains["gain_within_groups"] = "Gain within groups", self.within_gain
        if self.covariates is not None:
            others = self.covariates.predicted.scores
            results.append(self._error("covariates_error", "The same for the covariates", others))
            gains["gain_over_covariates"] = (
                "Gain over the covariates",
                self._of_final_model(self.rounds.gain(scores, others)),
            )
            if within := self.rounds.gain_within(scores, others):
                gains["gain_over_covariates_within_groups"] = (
                    "Gain over them within groups",
                    self._of_final_model(within),
                )
        return results + [
            _result(name, title, "real", g.value, g.lower, g.upper) for name, (title, g) in gains.items()
        ]

    def _error(self, name: str, title: str, scores: Floats) -> Result:
        errors = self.rounds.held_out.errors(scores)
        mean = float(self.rounds.held_out.mean(errors))
        margin = t_quantile(self.rounds.n_units) * self.rounds.standard_error(errors)
        lower, upper = interval("positive", mean, margin)
        return _result(name, title, "positive", mean, lower * self.factors.get(name, 1.0), upper)


def _result(name: str, title: str, scale: Scale, value: float, lower: float, upper: float) -> Result:
    is_known = np.isfinite([lower, upper]).all()
    return Result(Measure.fact(name, title, value, scale), value, *((lower, upper) if is_known else ()))
