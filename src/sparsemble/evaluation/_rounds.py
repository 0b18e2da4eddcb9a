"""Rounds of held-out rows: how they are drawn, how sure a mean over them is, and when a gain is clear."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

from sparsemble._outcomes import Predicted, Response
from sparsemble._outcomes.calibration import best_intercepts
from sparsemble._parallel import task_seeds
from sparsemble._settings import check_integer
from sparsemble._typing import Floats, Ints, RandomState, Splitter
from sparsemble._validation.held_out import HeldOut, standard_error
from sparsemble._validation.splits import Split, make_splits
from sparsemble.exceptions import SettingError

MAX_REPEATS = 1000
# With more rows than this, one round of folds is steady enough.
_FEW_ROWS, _REPEATS_FOR_FEW_ROWS = 300, 3
# Groups as few and as large as this are sites or batches, and not subjects.
_MOST_SITES, _LEAST_SITE_ROWS = 20, 10
# The share of the rows that must be in groups whose outcome varies, for a verdict within the groups.
_LEAST_MIXED = 0.25
# Each fold's rows train the other folds' models. That leaves the variance of a mean error as it is if the fit
# is stable, and doubles that of a gain if it follows noise. Halfway gives about 95% coverage in simulations.
_OVERLAP = 1.5
# A fit shrunk almost to the mean differs from it by tiny amounts, whose standard error is tinier still.
_LEAST_GAIN = 0.01
# One-sided, as the lower end of a 95% interval is.
_LEVEL = 0.025
_STEP = 1e-4


def draw_rounds(
    cv: Splitter, response: Response, n_repeats: int | None, random_state: RandomState
) -> list[Split]:
    """Return the folds of all the rounds. Left to choose, it repeats only folds that can differ."""
    is_count = cv is None or isinstance(cv, Integral)
    if n_repeats is not None and check_integer("n_repeats", n_repeats, high=MAX_REPEATS) > 1 and not is_count:
        raise SettingError("n_repeats needs cv to be a number of folds. Let your splitter do the repeating.")
    splits, rows = make_splits(cv, response, random_state=random_state), response.counted
    if n_repeats is None:
        n_units = len(np.unique(response.units[rows]))
        n_repeats = (
            _REPEATS_FOR_FEW_ROWS if is_count and len(splits) < n_units and len(rows) <= _FEW_ROWS else 1
        )
    for seed in task_seeds(random_state, n_repeats)[1:] if n_repeats > 1 else ():
        splits += make_splits(cv, response, random_state=seed)
    return splits


def with_more_rows(held_out: float, training: float) -> float:
    """Return the least share of the folds' held-out loss that a fit to all the rows may have.

    Held-out and training losses close in on their limit from either side, at about the same rate.
    """
    return float(np.clip((1 + training / held_out) / 2, 0.5, 1)) if held_out > 0 and training >= 0 else 1.0


def t_quantile(n_units: int) -> float:
    """Return how many standard errors a 95% interval reaches each way."""
    return float(stdtrit(max(n_units - 1, 1), 0.975))


@dataclass(frozen=True)
class Gain:
    """A paired difference: the error of a reference less the model's, with its 95% interval.

    `p_value` is of the hypothesis that the model's departures from the reference say nothing of the outcome.
    That test has twice the signal of the interval, which must also pay for the noise in those departures.
    """

    error: float
    reference_error: float
    lower: float
    upper: float
    p_value: float
    # The least gain that matters.
    least: float

    @property
    def value(self) -> float:
        """The difference."""
        return self.reference_error - self.error

    @property
    def is_clear(self) -> bool:
        """Whether the model has less error, and chance is no likely reason."""
        return self.value > self.least and (self.lower > 0 or self.p_value < _LEVEL)

    @property
    def is_excluded(self) -> bool:
        """Whether the interval holds no gain that matters."""
        return self.upper <= self.least

    def with_more_rows(self, factor: float) -> Self:
        """Return the gain of a model whose error may be as little as `factor` times that of the folds'."""
        return replace(self, upper=self.upper + (1 - factor) * max(self.reference_error - self.upper, 0))


@dataclass(frozen=True, eq=False)
class Rounds:
    """Held-out rows, the round in which each was held out, and what the folds' overlap does to a variance."""

    held_out: HeldOut
    repeats: Ints
    overlap: float = 1.0

    @classmethod
    def of(cls, response: Response, splits: Sequence[Split]) -> Self:
        """Return the test rows of the splits. A round ends when a row is held out again."""
        seen, repeats = np.zeros(len(response), dtype=bool), [0]
        for _, test in splits:
            if is_new := bool(seen[test].any()):
                seen[:] = False
            repeats.append(repeats[-1] + is_new)
            seen[test] = True
        held_out = HeldOut.of(response, splits)
        return cls(held_out, np.array(repeats[1:])[held_out.folds], _OVERLAP if len(splits) > 1 else 1.0)

    def take(self, places: Ints) -> Self:
        """Return some of the stack, or all of it in another order."""
        return replace(self, held_out=self.held_out.take(places), repeats=self.repeats[places])

    def over_rows(self) -> Self:
        """Return the same rows, each as a unit of its own."""
        return replace(self, held_out=replace(self.held_out, units=self.held_out.rows))

    @cached_property
    def by_repeat(self) -> list[Ints]:
        """The places in the stack of each round's rows."""
        return [np.flatnonzero(self.repeats == repeat) for repeat in np.unique(self.repeats)]

    @property
    def first_folds(self) -> slice:
        """The folds of the first round."""
        return slice(self.held_out.folds[self.by_repeat[0]].max() + 1)

    @cached_property
    def n_units(self) -> int:
        """The number of groups, or else of rows."""
        return len(np.unique(self.held_out.units))

    @cached_property
    def n_rows(self) -> int:
        """The number of different rows."""
        return len(np.unique(self.held_out.rows))

    @property
    def has_sites(self) -> bool:
        """Whether the groups are few and large. Matched sets are only ever judged within."""
        return not self.held_out.response.is_matched and 2 <= self.n_units <= min(
            _MOST_SITES, self.n_rows / _LEAST_SITE_ROWS
        )

    @property
    def widening(self) -> float:
        """What multiplies one round's standard error. Repeats of the same rows claim no new precision."""
        return float(np.sqrt(self.overlap * len(self.repeats) / len(self.by_repeat) / self.n_rows))

    def standard_error(self, values: Floats) -> float:
        """Return the standard error of the mean of a value for each place in the stack."""
        units, weights = self.held_out.units, self.held_out.response.weights
        each = [standard_error(values[places], units[places], weights[places]) for places in self.by_repeat]
        return float(np.hypot.reduce(each) / np.sqrt(len(each)) * self.widening)

    def gain(self, scores: Floats, reference: Floats) -> Gain:
        """Return the gain of some scores over others, on all the rows together."""
        errors, others = self.held_out.errors(scores), self.held_out.errors(reference)
        error, other = float(self.held_out.mean(errors)), float(self.held_out.mean(others))
        quantile, gain = t_quantile(self.n_units), other - error
        margin = quantile * self.standard_error(others - errors)
        lower, upper = gain - margin, gain + margin
        if 0 < error < other < np.inf:
            # A few large errors make the size of a gain unsure, but not its share, which gives its sign.
            reach = quantile * self.standard_error(others / other - errors / error)
            share = -np.expm1(min(np.log(error / other) + reach, 0))
            if share > 0:
                spread = np.hypot(
                    np.log(gain / other / share), quantile * self.standard_error(others) / other
                )
                lower = max(lower, float(gain * np.exp(-spread)))
        least = min(_LEAST_GAIN, 1 / self.n_units) * other
        return Gain(error, other, lower, upper, self._score_test(scores, reference), least)

    def _score_test(self, scores: Floats, reference: Floats) -> float:
        """Return the p-value of how fast the error falls on a step from the reference towards the scores."""
        steps = scores - reference
        for places, response in self.held_out.by_fold:
            centred = steps[:, places] - (steps[:, places] @ response.shares)[:, np.newaxis]
            spread = np.sqrt(np.mean(centred**2 @ response.shares))
            # Every fold has one say, however far its model was shrunk, and no row has much more than another.
            is_constant = not spread > 1e-9 * np.abs(scores[:, places]).max()
            steps[:, places] = 0.0 if is_constant else np.tanh(centred / spread / 2)
        steps *= _STEP * (np.std(scores - reference) or 1.0)
        falls = self.held_out.errors(reference - steps) - self.held_out.errors(reference + steps)
        spread = self.standard_error(falls)
        return (
            float(stdtr(self.n_units - 1, -self.held_out.mean(falls) / spread))
            if 0 < spread < np.inf
            else 1.0
        )

    def error_with_more_rows(self, scores: Floats, baseline: Floats, training: Predicted) -> float:
        """Return `with_more_rows` of the error, as a share of the null model's: Cox's grows with the rows."""
        stack = HeldOut(training.folds, training.folds, training.folds, training.response)
        null = np.zeros_like(training.scores) + training.response.loss.null_scores()[:, np.newaxis]
        (held_out, held_out_null), (own, own_null) = (
            rows.mean(rows.errors(np.array(pair)))
            for rows, pair in ((self.held_out, [scores, baseline]), (stack, [training.scores, null]))
        )
        return with_more_rows(held_out * own_null, own * held_out_null)

    def gain_within(self, scores: Floats, reference: Floats) -> Gain | None:
        """Return the gain when both may take each site's own level, if there are sites whose outcome varies.

        A model can gain over all the rows by telling the sites apart, and be of no use in any of them.
        """
        if not self.has_sites:
            return None
        held_out = self.held_out
        by_site = replace(held_out, folds=held_out.folds * (held_out.units.max() + 1) + held_out.units)
        levelled, is_mixed = np.array([scores, reference]), np.zeros(len(self.repeats), dtype=bool)
        for places, response in by_site.by_fold:
            if response.can_learn:
                is_mixed[places] = True
                for one in levelled:
                    one[:, places] += best_intercepts(response, one[:, places])[:, np.newaxis]
        if is_mixed.mean() < _LEAST_MIXED:
            return None
        mixed = np.flatnonzero(is_mixed)
        return replace(self, held_out=by_site).take(mixed).over_rows().gain(*levelled[..., mixed])

    def deciding_gain(self, scores: Floats, reference: Floats) -> Gain:
        """Return the gain that every verdict rests on: within the sites if it can, or else over all rows."""
        return self.gain_within(scores, reference) or self.gain(scores, reference)
