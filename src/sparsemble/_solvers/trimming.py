"""Choosing the rows that a robust fit leaves out.

Rows are judged by their held-out errors under a pilot fit, since a model with many columns to choose from
can fit any few rows that it sees. The pilot first concentrates on the rows that it predicts best, as least
trimmed squares does. Rows then return, in the order of their errors, as far as a robust held-out error
allows. So extreme rows that predict one another, and are often the signal, are kept.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsemble._design.problem import TrainingData
from sparsemble._outcomes import Response
from sparsemble._typing import Bools, Floats, Ints
from sparsemble._validation.folds import Folds, Path
from sparsemble._validation.held_out import standard_error
from sparsemble._validation.splits import Split

_CORE_SHARE, _CONCENTRATIONS = 0.75, 2
# A share of each stratum that always stays.
_LEAST_SHARE = 0.5
_BEST_POINTS = 3
_NEGLIGIBLE = 1e-8
# From one candidate to the next, the largest error that is let in grows at least by this factor.
_STEP = 2.5
_MOST_CANDIDATES = 6
# More rows are kept unless that raises the robust error by this many paired standard errors.
_TOLERANCE = 0.75


class _Candidate(NamedTuple):
    kept: Bools
    losses: Floats


@dataclass(frozen=True)
class Pilot:
    """A small path, and folds that hold every row out once. Rows must be complete, and have weight."""

    data: TrainingData
    splits: list[Split]
    path: Path
    n_jobs: int | None = None

    @cached_property
    def marginal_errors(self) -> Floats:
        """How far each row's outcome is from a typical one."""
        return self.data.response.outcome.marginal_errors(self.data.response)

    @cached_property
    def strata(self) -> list[Ints]:
        """The classes; or the rows at a value that most share, such as 0, and the rest; or all the rows.

        Beside such a value every other would look like an outlier.
        """
        response = self.data.response
        kinds = response.stratify
        if kinds is None:
            is_tied = response.values == np.median(response.values)
            kinds = is_tied * float(is_tied.mean() > 0.5)
        return [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]

    def limit(self, errors: Floats, among: Bools) -> float:
        """Return the error beyond which a row is an outlier in any stratum. Rounding error makes none."""
        least = max(_NEGLIGIBLE * float(np.median(self.marginal_errors)), float(np.finfo(float).eps) ** 4)
        judged = [errors[rows[among[rows]]] for rows in self.strata if among[rows].any()]
        return max(least, *map(self.data.response.outcome.outlier_limit, judged))

    def errors(self, kept: Bools) -> Floats:
        """Return the held-out error of every row, from fits to the kept ones."""
        splits = [
            (train[kept[train]] if kept[train].sum() > 1 else train, test) for train, test in self.splits
        ]
        scored = Folds(self.data, splits, self.n_jobs).score(self.path)
        fitted = np.flatnonzero(np.isfinite(scored.errors).all(axis=1))
        of_kept = scored.errors[np.ix_(fitted, kept[scored.held_out.rows])]
        errors = np.empty(len(kept))
        errors[scored.held_out.rows] = scored.errors[fitted[np.median(of_kept, axis=1).argmin()]]
        limit = self.limit(errors, kept)
        best = fitted[np.argsort(np.minimum(of_kept, limit).mean(axis=1), kind="stable")[:_BEST_POINTS]]
        errors[scored.held_out.rows] = scored.held_out.errors(scored.scores[best].mean(axis=0))
        return errors


def rows_to_keep(pilot: Pilot, remote: Bools, spoiled: Bools) -> Bools:
    """Mark the rows to fit. `remote` rows have no say at the start; `spoiled` ones must earn their place."""
    strata = pilot.strata
    response = _balanced(pilot.data.response, strata)
    pilot = replace(pilot, data=replace(pilot.data, response=response))
    start = np.where(remote, np.inf, pilot.marginal_errors)
    errors = pilot.errors(_within(start, pilot.limit(start, ~remote), strata))
    if response.stratify is not None and len(strata) > 1 and not _predicts(pilot, errors):
        return np.ones(len(errors), dtype=bool)
    # Rows that were spoiled alike predict one another, so they are judged together and by the others alone.
    is_barred = spoiled.any() and np.median(errors[spoiled]) > pilot.limit(errors, ~spoiled) / 3
    allowed = _within(np.where(spoiled & is_barred, np.inf, errors), np.finfo(float).max, strata)
    for _ in range(_CONCENTRATIONS):
        errors = pilot.errors(_best(np.where(allowed, errors, np.inf), _CORE_SHARE, strata) & allowed)
    # A fit to the best rows alone flatters them, which would make the limit too tight.
    errors = pilot.errors(_within(errors, pilot.limit(errors, allowed), strata) & allowed)

    reach = limit = pilot.limit(errors, allowed)
    kept, candidates = np.zeros(len(errors), dtype=bool), list[_Candidate]()
    while (allowed & ~kept).any():
        if candidates:
            is_last = len(candidates) + 1 == _MOST_CANDIDATES
            reach = np.inf if is_last else _STEP * max(errors[allowed & ~kept].min(), reach)
        kept = kept | _within(np.where(allowed, errors, np.inf), reach, strata) & allowed
        if not candidates and (kept == allowed).all():
            return kept
        errors = pilot.errors(kept)
        candidates.append(_Candidate(kept, response.outcome.robust_errors(errors[allowed], limit)))
    return _most_rows_near_the_best(candidates, response.weights[allowed])


def _predicts(pilot: Pilot, errors: Floats) -> bool:
    """Return whether the pilot clearly beats guessing. If not, dropping its mistakes makes up a signal."""
    response, limit = pilot.data.response, pilot.limit(errors, np.ones(len(errors), dtype=bool))
    null = np.tile(response.loss.null_scores()[:, np.newaxis], len(errors))
    guessed = response.loss.errors(null)
    gains = response.outcome.robust_errors(guessed, limit) - response.outcome.robust_errors(errors, limit)
    return bool(gains @ response.shares > standard_error(gains, np.arange(len(gains)), response.weights))


def _balanced(response: Response, strata: list[Ints]) -> Response:
    """Return the response with equal weight on each stratum, so that being rare is no mark against a row."""
    weights = response.weights.copy()
    for rows in strata:
        weights[rows] *= response.weights.sum() / (len(strata) * response.weights[rows].sum())
    return replace(response, weights=weights)


def _best(errors: Floats, share: float, strata: list[Ints]) -> Bools:
    """Mark that share of each stratum whose errors are least."""
    best = np.zeros(len(errors), dtype=bool)
    for rows in strata:
        best[rows[np.argsort(errors[rows], kind="stable")[: max(int(np.ceil(share * len(rows))), 2)]]] = True
    return best


def _within(errors: Floats, limit: float, strata: list[Ints]) -> Bools:
    return (errors <= limit) | _best(errors, _LEAST_SHARE, strata)


def _most_rows_near_the_best(candidates: list[_Candidate], weights: Floats) -> Bools:
    losses = np.array([candidate.losses for candidate in candidates])
    excess = losses - losses[np.argmin(losses @ weights)]
    margins = _TOLERANCE * standard_error(excess, np.arange(len(weights)), weights)
    return candidates[np.flatnonzero(np.average(excess, axis=1, weights=weights) <= margins)[-1]].kept
