"""From a reference model to panels of any size: synthetic rows, the search on them, and the last fit."""

from collections.abc import Callable, Collection
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from sparsemble._design.additive import (
    HINGES,
    AdditiveEnsemble,
    AdditiveModels,
    Views,
    term_gains,
    view_steps,
)
from sparsemble._design.matrix import BLOCK_CELLS
from sparsemble._design.problem import TrainingData
from sparsemble._design.scaling import centred_within_strata, standardise
from sparsemble._design.synthetic_rows import synthetic_rows
from sparsemble._losses import Objective, Terms
from sparsemble._losses.glm import DevianceLoss
from sparsemble._solvers.newton import newton_fit_all
from sparsemble._solvers.panel import Option, PanelSearch
from sparsemble._typing import Floats, Ints

AUTOMATIC_SIZES = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30)

_LEAST_ROWS, _MOST_ROWS = 1000, 5000
# Of a wider table, only the variables that matter most to the reference are candidates. With many rows the
# reference is surer of them, and fewer fit in memory.
_LEAST_CANDIDATES, _MOST_CANDIDATES = 400, 2000
_MOST_CURVES, _LEAST_CURVE_VALUES = 20, 8
# A modifier, or a variable's usual cost over again, must take the greater of these off the logarithm of the
# error, the first over the number of rows. A curve must take twice that.
_PER_TERM, _LEAST_PRICE = 3.0, 0.02
# The automatic size is the least whose error is within the first share of the largest panel's. It stops
# within the second at an elbow: a step that gains more than all later ones, before one that chance could
# give.
_TOLERANCE, _MOST_LOSS = 0.05, 0.3
# The best of p idle variables takes about 2 log(p) / n off the logarithm of the error, and seldom this many.
_CHANCE = 3.0
# On noise, tuning often lowers the reference's held-out deviance by as much as this.
_BY_TUNING = 4.0
_MOST_STAND_INS, _LEAST_SHARE = 3, 0.5
_RIDGE = 1e-9


class Reference(NamedTuple):
    """What gives K x rows scores to rows of some `columns`, and what is known of that model."""

    scores: Callable[[Floats], Floats]
    columns: Ints
    # Its held-out error over that of the model with no variables.
    relative_error: float
    # The size of each of the design's columns' effects.
    effects: Floats | None = None


class _Divergence(Objective):
    """A loss less its tangent at some scores. For a canonical link it is the loss of their predictions."""

    def __init__(self, loss: Objective, scores: Floats) -> None:
        self.loss, self.tangent = loss, loss.evaluate(scores[np.newaxis]).gradient[0]
        self.n_scores, self.unit, self.is_diagonal = loss.n_scores, loss.unit, loss.is_diagonal

    def evaluate(self, scores: Floats) -> Terms:
        value, gradient, curvature = self.loss.evaluate(scores)
        return Terms(value - np.sum(self.tangent * scores, axis=(-2, -1)), gradient - self.tangent, curvature)


class Imitation:
    """Synthetic rows with the reference's scores, which panels of all sizes share.

    The data have no gaps, and all their rows have weight. `costs` has one for each of the table's variables.
    """

    def __init__(self, data: TrainingData, reference: Reference, costs: Floats, seed: int) -> None:
        self.data, self._costs, n = data, costs, len(data.X)
        self._plain, self._shift, self._scale = data.response.standardised()
        used = np.ascontiguousarray(data.X[:, reference.columns])
        self._own = self._standardised(reference.scores(used))
        self._columns = self._candidates(reference)
        self._real, rng = np.ascontiguousarray(data.X[:, self._columns]), np.random.default_rng(seed)
        self._sources = np.resize(rng.permutation(n), np.clip(2 * n, _LEAST_ROWS, _MOST_ROWS))
        self._rows = self._synthetic(rng)
        self._targets = self._standardised(self._labels(reference, used))
        loss, null = self._plain.loss, self._plain.loss.null_scores()[:, np.newaxis] + np.zeros(n)
        error = reference.relative_error * loss.evaluate(null[np.newaxis]).value[0]
        # A price is in log likelihood, for which a dispersion is 1 unless it is learnt. A loss of accuracy is
        # a share of the error, but most of the error of rows that are compared is beyond any model.
        self._noise = error if isinstance(loss, DevianceLoss) else 0.5
        self._reference_gain = (
            error * (1 / max(reference.relative_error, 1e-300) - 1) / max(self._noise, 1e-300)
        )
        self._error = min(error, self._noise * (loss.unit if loss.compares_rows else 1))

    def _standardised(self, scores: Floats) -> Floats:
        scale = np.reshape(np.where(self._scale, self._scale, np.inf), (-1, 1))
        return (scores - np.reshape(self._shift, (-1, 1))) / scale

    def _candidates(self, reference: Reference) -> Ints:
        """Return the columns of the variables that vary, as far as they are not too many."""
        data, encoding = self.data, self.data.encoding
        Z, scaling = standardise(data.X, weights=data.response.weights, filled=data.gaps)
        variables = encoding.sources[encoding.owners]
        kept = np.unique(variables[scaling.scale > 0])
        if len(kept) > (most := np.clip(BLOCK_CELLS // len(Z), _LEAST_CANDIDATES, _MOST_CANDIDATES)):
            correlations = np.linalg.norm((self._own * data.response.shares) @ Z, axis=0)
            ranks = np.argsort(np.argsort(-correlations, kind="stable"))
            if reference.effects is not None:
                by_effect = np.argsort(np.argsort(-reference.effects, kind="stable"))
                ranks = np.where(reference.effects > 0, np.minimum(ranks, by_effect), ranks)
            order = variables[np.argsort(ranks, kind="stable")]
            kept = np.intersect1d(kept, order[np.sort(np.unique(order, return_index=True)[1])][:most])
        return np.flatnonzero(
            np.isin(variables, np.union1d(kept if len(kept) else [0], data.forced_variables))
        )

    def _synthetic(self, rng: np.random.Generator) -> Floats:
        encoding, response = self.data.encoding, self.data.response
        own = self._columns[self._columns < len(encoding.inputs.owners)]
        real, is_numeric = self._real[:, : len(own)].copy(), encoding.is_numeric[own]
        real[:, is_numeric] = centred_within_strata(real[:, is_numeric], response, np.arange(len(real)))
        rows = synthetic_rows(real, encoding.owners[own], is_numeric, self._sources, rng)
        if encoding.treatment is None:
            return rows
        step, order = (
            self.data.pipeline.steps[-1],
            np.argsort(encoding.owners[own] == encoding.treatment, kind="stable"),
        )
        return np.hstack(
            [rows, step.transform.apply(rows[:, order], step.learnt[:, np.isin(step.columns, own)])]
        )

    def _labels(self, reference: Reference, used: Floats) -> Floats:
        """Return the reference's scores. A column that is no candidate keeps the values of the real rows."""
        _, theirs, ours = np.intersect1d(reference.columns, self._columns, return_indices=True)
        if len(theirs) == len(reference.columns):
            return reference.scores(self._rows.take(ours, axis=1))
        parts = []
        for batch in gen_batches(len(self._sources), max(BLOCK_CELLS // len(reference.columns), 1)):
            rows = used[self._sources[batch]]
            rows[:, theirs] = self._rows[batch].take(ours, axis=1)
            parts.append(reference.scores(rows))
        return np.hstack(parts)

    @cached_property
    def _objective(self) -> _Divergence | None:
        """What the last fit minimises, unless least squares will do or rows are compared with each other."""
        if self._plain.loss.compares_rows or self._plain.loss.is_quadratic:
            return None
        return _Divergence(self._plain.take(self._sources).loss, self._targets)

    @cached_property
    def _weights(self) -> Floats:
        """Each synthetic row's share of half the loss's curvature. Its own would stress too few of them."""
        shares = self._plain.take(self._sources).shares
        return shares * self._plain.loss.evaluate(self._own[np.newaxis]).curvature.sum() / 2

    @cached_property
    def _search(self) -> PanelSearch:
        lines = self._search_with(np.empty(0, dtype=np.int64))
        *_, panel = islice(lines.forward(), _MOST_CURVES)
        # What a line misses shows in a variable's distance from its mean, or in the part near its mean.
        Z, left = (
            standardise(self._rows)[0].astype(np.float32),
            lines.residuals(panel) * np.sqrt(self._weights)[:, None],
        )
        gains = np.zeros(Z.shape[1])
        for shape in np.abs(Z), np.clip(Z, -0.5, 0.5):
            shape -= shape.mean(axis=0) + Z * (np.einsum("ij,ij->j", shape, Z) / np.float32(len(Z)))
            gains += np.sum((left.T.astype(np.float32) @ shape) ** 2, axis=0) / (
                np.einsum("ij,ij->j", shape, shape) + 1
            )
        n_values = 1 + np.count_nonzero(np.diff(np.sort(self._real, axis=0), axis=0), axis=0)
        is_own = self._columns < len(self.data.encoding.inputs.owners)
        gains *= (n_values >= _LEAST_CURVE_VALUES) & is_own & ~np.isin(self._columns, self.data.forced)
        return self._search_with(
            np.argsort(-gains, kind="stable")[: min(_MOST_CURVES, np.count_nonzero(gains))]
        )

    def _search_with(self, curved: Ints) -> PanelSearch:
        """Return the search in which the candidate columns at these places may also enter as curves."""
        encoding, n_columns = self.data.encoding, len(self._columns)
        owners, least = encoding.owners[self._columns], max(_PER_TERM / self.data.response.size, _LEAST_PRICE)
        present, starts = np.unique(owners, return_index=True)
        places = dict(zip(present.tolist(), np.split(np.arange(n_columns), starts[1:]), strict=True))
        extra = least * (self._costs / (np.median(self._costs) or self._costs.mean() or 1.0) - 1)
        options, forced = [], set(self.data.forced_variables.tolist())
        for variable, own in places.items():
            source = int(encoding.sources[variable])
            if source not in forced:
                terms = own if source == variable else np.append(places[source], own)
                # The reference has shrunk a factor's levels, so each may cost less than a whole term.
                price = least * (source != variable) + (len(terms) - 1) / self.data.response.size
                options.append(Option(source, terms, extra[source] + price))
        for k, place in enumerate(curved.tolist()):
            terms = np.append(place, n_columns + k + len(curved) * np.arange(len(HINGES)))
            options.append(Option(int(owners[place]), terms, extra[owners[place]] + 2 * least))
        real, weights = self._real[:, curved], self.data.response.weights
        hinges = [
            kind().apply(self._rows[:, curved], kind().learn(real, weights)) for kind in HINGES.values()
        ]
        is_forced = np.isin(encoding.sources[owners], self.data.forced_variables)
        values = np.hstack([self._rows, *hinges]) if len(curved) else self._rows
        return PanelSearch(
            values, self._targets, self._weights, np.flatnonzero(is_forced), options, self._noise
        )

    def choose(self, size: int | None, barred: Collection[int] = ()) -> list[int]:
        """Return the search's panel of at most so many variables beside the forced ones, or of enough."""
        return self._search.best(self._enough if size is None else size, barred)

    @cached_property
    def _enough(self) -> int:
        """The automatic size."""
        if self._reference_gain * self.data.response.size < _BY_TUNING:
            return 0
        search = self._search
        by_chance = _CHANCE * np.log(len(self._columns) + 1) / self.data.response.size
        nested = list(islice(search.forward(), 1 + AUTOMATIC_SIZES[-1]))
        least, panels, losses = self._log_error(nested[-1]), [], []
        for size in dict.fromkeys(min(size, len(nested) - 1) for size in AUTOMATIC_SIZES):
            panels.append(search.exchanged(nested[size]))
            losses.append(self._log_error(panels[-1]) - least)
            if len(losses) > 2 and losses[-2] <= _MOST_LOSS:
                (before, loss, after), panel = losses[-3:], panels[-2]
                is_elbow = before - loss > max(loss, by_chance) and loss - after < by_chance
                # Where members have stand-ins, further variables average their noise away.
                if is_elbow and not any(self.stand_ins(panel).values()):
                    return len(panel)
            if losses[-1] <= _TOLERANCE:
                break
        return len(panels[-1])

    def _log_error(self, panel: list[int]) -> float:
        """Return the logarithm of the error that a panel would have, were the reference right."""
        excess = self._search.distance(panel)
        if self._objective is not None:
            scores = self._refit(self._search.terms_of(panel))[1]
            excess = -np.diff(self._objective.evaluate(np.array([scores, self._targets])).value)[0]
        return float(np.log(self._error + max(excess, 0) + 1e-300))

    def _refit(self, terms: Floats) -> tuple[Floats, Floats]:
        """Return the K x (intercept, then terms) coefficients that imitate best, and their scores."""
        Z, scaling = standardise(terms)
        design = np.column_stack([np.ones(len(Z)), Z])
        penalties = _RIDGE * self._weights.sum() * (np.arange(design.shape[1]) > 0)
        weighted = design.T * self._weights
        coefs = np.linalg.solve(weighted @ design + np.diag(penalties), weighted @ self._targets.T).T
        if self._objective is not None:
            coefs = newton_fit_all(design, self._objective, penalties, np.ascontiguousarray(coefs))
        slopes = coefs[:, 1:] * scaling.inverse_scale
        return np.column_stack([coefs[:, 0] - slopes @ scaling.mean, slopes]), coefs @ design.T

    def variables(self, panel: list[int]) -> list[int]:
        """Return the variables of a panel, other than the forced ones."""
        return [self._search.options[position].variable for position in panel]

    def stand_ins(self, panel: list[int]) -> dict[int, dict[int, float]]:
        """Return, for each of those, a few variables that would give most of its gain, and their share."""
        each = (islice(self._search.stand_ins(panel, member).items(), _MOST_STAND_INS) for member in panel)
        return {
            variable: {other: share for other, share in others if share >= _LEAST_SHARE}
            for variable, others in zip(self.variables(panel), each, strict=True)
        }

    def fit(self, panel: list[int]) -> AdditiveEnsemble:
        """Return the model of a panel, in original units."""
        data, encoding, n_columns = self.data, self.data.encoding, len(self._columns)
        options = [self._search.options[position] for position in panel]
        is_forced = np.isin(encoding.sources[encoding.owners[self._columns]], data.forced_variables)
        places = np.sort(
            np.concatenate(
                [np.flatnonzero(is_forced), *(one.terms[one.terms < n_columns] for one in options)]
            )
        )
        curved = np.searchsorted(
            places, sorted(one.terms[0] for one in options if one.terms[-1] >= n_columns)
        )
        columns, real = self._columns[places], self._real[:, places]
        steps = view_steps(
            {"values": np.arange(len(places))} | (dict.fromkeys(HINGES, curved) if len(curved) else {})
        )
        views = Views.of(steps, [encoding.column_names[j] for j in columns])
        views, real_terms = views.learn(real, data.response.weights, np.arange(len(real)))
        coefs = self._refit(views.apply(self._rows[:, places]))[0] * np.reshape(self._scale, (-1, 1))
        intercepts, term_coefs = self._shift + coefs[:, 0], coefs[:, 1:]
        if not data.response.loss.has_intercept:
            intercepts = -term_coefs @ (data.response.shares @ real_terms)
        gains = term_gains(views, real, real_terms, data.response.shares)
        models = AdditiveModels.of(columns, views, term_coefs[np.newaxis], intercepts[np.newaxis], gains)
        return AdditiveEnsemble.measured(models, np.ones(1), real, real_terms, data.response.shares)
