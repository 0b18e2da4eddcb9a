"""Held-out scores and all that follows from them, as assessments, reports and commands read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import sem

from sparsemble._outcomes import Outcome, Predicted
from sparsemble._outcomes.base import Measure, Scale
from sparsemble._outcomes.calibration import best_intercepts
from sparsemble._typing import Floats, Ints
from sparsemble.evaluation._measures import Result, interval, measured
from sparsemble.evaluation._rounds import Gain, Rounds, t_quantile
from sparsemble.evaluation._subgroups import Subgroup, subgroups

# Cohorts always differ a little, and enough rows would show it. Half as much error again is worth an alarm.
_LEAST_RISE = 1.5


@dataclass(frozen=True)
class Rival:
    """What another model predicted for the same rows, and the variables that it alone had, or lacked."""

    predicted: Predicted
    variables: Ints
    # Their share of the fitted model, if that is known.
    share: float = np.nan


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence:
    """The rounds, what the model and its rivals predicted in them, and the labels of the table's rows."""

    rounds: Rounds
    predicted: Predicted
    baseline_scores: Floats
    model_scores: Floats | None = None
    covariates: Rival | None = None
    blocks: Mapping[str, Rival] = field(default_factory=dict)
    variable_names: Sequence[str]
    row_labels: pd.Index
    divisions: Mapping[str, pd.Series]
    # One model met new rows, to which the references were fitted.
    is_external: bool = False
    # The errors of that model's own held-out rows, if it kept them.
    earlier_errors: Floats | None = None

    @property
    def outcome(self) -> Outcome:
        """The outcome that judges the predictions."""
        return self.predicted.response.outcome

    @cached_property
    def first_round(self) -> Predicted:
        """One prediction for each row, as a plot shows them."""
        return self.predicted.take(self.rounds.by_repeat[0])

    @property
    def first_rows(self) -> Ints:
        """Those rows' positions in the table."""
        return self.rounds.held_out.rows[self.rounds.by_repeat[0]]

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
        errors = self.rounds.held_out.errors(self.predicted.scores)
        before, now = float(self.earlier_errors.mean()), float(self.rounds.held_out.mean(errors))
        if not now > _LEAST_RISE * before:
            return None
        # The standard error of the logarithm of their ratio.
        spread = np.hypot(sem(self.earlier_errors) / before, self.rounds.standard_error(errors) / now)
        margin = t_quantile(min(self.rounds.n_units, len(self.earlier_errors))) * spread
        return (before, now) if np.log(now / before) > margin else None

    @cached_property
    def overall_gain(self) -> Gain:
        """The gain over the model with no variables, on all the rows together."""
        return self.rounds.gain(self.predicted.scores, self.baseline_scores)

    @cached_property
    def within_gain(self) -> Gain | None:
        """The same within the sites, if there are any."""
        return self.rounds.gain_within(self.predicted.scores, self.baseline_scores)

    @property
    def gain(self) -> Gain:
        """The one of those two that the verdict rests on."""
        return self.within_gain or self.overall_gain

    @cached_property
    def covariate_gain(self) -> Gain | None:
        """The gain over the covariates alone, judged as `gain` is."""
        return None if self.covariates is None else self.gain_over(self.covariates)

    def gain_over(self, rival: Rival) -> Gain:
        """Return the gain over a rival, judged as `gain` is."""
        return self.rounds.deciding_gain(self.predicted.scores, rival.predicted.scores)

    @cached_property
    def subgroups(self) -> list[Subgroup]:
        """The results of each site and subgroup."""
        return subgroups(self.rounds, self.predicted, self.divisions)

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
            *measured(rounds, self.predicted),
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
            gains["gain_over_covariates"] = "Gain over the covariates", self.rounds.gain(scores, others)
            if within := self.rounds.gain_within(scores, others):
                gains["gain_over_covariates_within_groups"] = "Gain over them within groups", within
        return results + [
            _result(name, title, "real", g.value, g.lower, g.upper) for name, (title, g) in gains.items()
        ]

    def _error(self, name: str, title: str, scores: Floats) -> Result:
        errors = self.rounds.held_out.errors(scores)
        mean = float(self.rounds.held_out.mean(errors))
        margin = t_quantile(self.rounds.n_units) * self.rounds.standard_error(errors)
        return _result(name, title, "positive", mean, *interval("positive", mean, margin))


def _result(name: str, title: str, scale: Scale, value: float, lower: float, upper: float) -> Result:
    is_known = np.isfinite([lower, upper]).all()
    return Result(Measure.fact(name, title, value, scale), value, *((lower, upper) if is_known else ()))
