"""Random intercepts in the sampler: one for each subject, and for each level of a factor that has many.

The intercepts of one term are integrated out while the variables are visited. Were they held fixed, they
would keep whatever they had taken from a variable that differs between the levels.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import expit, logsumexp, softmax

from sparsemble._kernels.columns import whiten
from sparsemble._kernels.ridge_model import read_columns, read_responses
from sparsemble._kernels.spike_slab import prior_odds, update_slab, visit
from sparsemble._outcomes.latent import Latent
from sparsemble._solvers.selection.design import SelectionDesign, standardised_rows
from sparsemble._solvers.selection.sampler import Sampler
from sparsemble._typing import Floats, Ints

# A term's variance over the noise's. The prior makes the correlation within a level uniform.
RATIOS = np.geomspace(1e-3, 1e4, 64)
LOG_PRIOR = np.log(softmax(np.log(RATIOS) - 2 * np.log1p(RATIOS)))


class Intercepts:
    """A term with a normal intercept for each level. At a `ratio` of 0 it is not in the model."""

    def __init__(self, codes: Ints, n_responses: int, variable: int | None = None) -> None:
        # Levels are numbered by size, since those of one size share their weight.
        _, codes, sizes = np.unique(codes, return_inverse=True, return_counts=True)
        order = np.argsort(sizes, kind="stable")
        self.codes, self.sizes = np.argsort(order)[codes], sizes[order].astype(np.float64)
        self.variable, self.ratio, self.effects = variable, 0.0, np.zeros((n_responses, len(sizes)))
        self.indicators = sparse.csr_array((np.ones(len(codes)), (self.codes, np.arange(len(codes)))))
        distinct, firsts, counts = np.unique(self.sizes, return_index=True, return_counts=True)
        self._bands = list(map(slice, firsts, firsts + counts))
        ratios = np.append(0.0, RATIOS)[:, np.newaxis]
        self._weights, self._log_dets = ratios / (1 + ratios * distinct), np.log1p(ratios * distinct) @ counts

    def log_evidences(self, X: Floats, y: Floats, ridge: float, freedom: int, other_squares: float) -> Floats:
        """Return the log evidence of the columns ``X[j]`` without this term, and then at each of `RATIOS`."""
        rows, size = np.vstack([np.ones(len(self.codes)), X, y]), len(X) + 1
        sums = self.indicators @ rows.T
        between = np.array([sums[band].T @ sums[band] for band in self._bands])
        total = rows @ rows.T
        # The least of ridges keeps the responses' corner positive against rounding.
        total += np.diag(np.r_[0.0, np.full(len(X), ridge), 1e-12 * total.diagonal()[size:] + 1e-12])
        factors = np.linalg.cholesky(total - np.tensordot(self._weights, between, axes=1))
        log_dets = 2 * np.log(np.diagonal(factors, axis1=1, axis2=2)[:, :size]).sum(axis=1) + self._log_dets
        rss = np.sum(factors[:, size:, size:] ** 2, axis=(1, 2)) + other_squares
        return -0.5 * (len(y) * log_dets + freedom * np.log(rss))

    def whiten(self, rows: Floats, out: Floats) -> None:
        """Write the rows as they are once this term and the common intercept are integrated out."""
        whiten(rows, self.codes, self.sizes, 1 / np.sqrt(1 + self.ratio * self.sizes), out)

    def draw(self, residuals: Floats, noise: float, rng: np.random.Generator) -> Floats:
        """Draw the common intercept, which is returned, and then those of the levels."""
        sums, weights = (self.indicators @ residuals.T).T, 1 / (1 + self.ratio * self.sizes)
        precision = self.sizes @ weights
        common = (sums @ weights + noise * np.sqrt(precision) * rng.standard_normal(len(sums))) / precision
        spread = noise * np.sqrt(self.ratio * weights) * rng.standard_normal(sums.shape)
        self.effects = self.ratio * weights * (sums - np.outer(common, self.sizes)) + spread
        return common


def decorrelated(design: SelectionDesign) -> SelectionDesign:
    """Return rows that are about independent, given subjects' intercepts of the likeliest variance."""
    if design.data.subjects is None or not design.can_learn:
        return design
    table, term = design.table, Intercepts(design.data.subjects, len(design.table.y))
    columns = np.nan_to_num(table.columns)
    forced, freedom = columns[design.columns_of(design.forced)], len(table.y) * (design.n_rows - 1)
    term.ratio = RATIOS[np.argmax(term.log_evidences(forced, table.y, 1.0, freedom, 0.0)[1:] + LOG_PRIOR)]
    y = np.empty_like(table.y)
    term.whiten(columns, columns)
    term.whiten(table.y, y)
    columns[np.isnan(table.columns)] = np.nan
    return replace(design, table=table._replace(columns=standardised_rows(columns), y=standardised_rows(y)))


class SamplerWithIntercepts(Sampler):
    """Takes the terms in turn: each is integrated out, given the intercepts drawn for the others."""

    def __init__(self, design: SelectionDesign, latent: Latent | None, subset_size: int, seed: int) -> None:
        super().__init__(design, latent, subset_size, seed)
        self.design, n_responses = design, len(self.values)
        self.terms = [Intercepts(codes, n_responses, j) for j, codes in design.level_codes.items()]
        # A factor's contrasts are orthonormal, so that these sums turn intercepts into their coefficients.
        self.level_sums = [term.indicators @ self._contrasts(term).T for term in self.terms]
        if design.data.subjects is not None:
            self.terms.append(Intercepts(design.data.subjects, n_responses))
        # With no term in the model, this one stands for the common intercept alone.
        self.no_term = Intercepts(np.zeros(design.n_rows, dtype=np.int64), n_responses)
        self.table = self.table._replace(y=self.centred.copy())
        self.white = self.table._replace(columns=self.table.columns.copy(), y=self.table.y.copy())
        self.whitened_for: tuple[Intercepts, float] | None = None
        # Only one visit in a pass is counted.
        self.uncounted = self.walk._replace(
            probability_sums=self.walk.probability_sums.copy(), visits=self.walk.visits.copy()
        )

    def _pass(self) -> None:
        """Redraw the gaps, the terms, the variables and the latent values."""
        if self._gaps_are_due():
            rest, freedom, squares = self._given_others(self.no_term)
            self.no_term.whiten(rest, self.table.y)
            read_columns(self.model, self.table.columns)
            read_responses(self.model, self.table, freedom, squares)
            self._visit_with_gaps(self.uncounted)
            self.whitened_for = None
        for term in self.terms:
            self._draw_ratio(term)
            if len(self.terms) > 1 and term.ratio:
                self._draw_intercepts(term, self._integrate_out(term))
        present = [term for term in self.terms if term.ratio] or [self.no_term]
        term = present[self.rng.integers(len(present))]
        rest = self._integrate_out(term)
        visit(self.model, self.white, self.walk, self.has_factors, 0, len(self.walk.order), self.rng)
        update_slab(self.model, self.white.columns, self.rng)
        self._draw_intercepts(term, rest)
        if self.known is not None:
            self._redraw_latent(np.sum([term.effects[:, term.codes] for term in present], axis=0), self.white)

    def coefficients(self) -> tuple[Ints, Floats]:
        """Return the columns in the model and their coefficients, those of the factors among them."""
        parts = [super().coefficients()] + [
            (self.design.columns_of(np.array([term.variable])), term.effects @ sums)
            for term, sums in zip(self.terms, self.level_sums, strict=False)
            if term.ratio
        ]
        return np.concatenate([columns for columns, _ in parts]), np.hstack([coefs for _, coefs in parts])

    def _contrasts(self, term: Intercepts) -> Floats:
        columns = self.design.table.columns[self.design.columns_of(np.array([term.variable]))]
        return np.nan_to_num(columns, copy=False) / np.count_nonzero(columns.any(axis=0))

    def _rows_matter(self) -> bool:
        return True

    def _rescale(self, factor: float) -> None:
        super()._rescale(factor)
        for term in self.terms:
            term.effects *= factor

    def _given_others(self, term: Intercepts) -> tuple[Floats, int, float]:
        """Return the values less the other terms, and the freedom and squares that come with those."""
        others = [other for other in self.terms if other is not term and other.ratio]
        rest = self.values - sum(other.effects[:, other.codes] for other in others)
        squares = sum(float(np.sum(other.effects**2)) / other.ratio for other in others)
        return rest, self.freedom + sum(other.effects.size for other in others), squares

    def _draw_ratio(self, term: Intercepts) -> None:
        state, (rest, freedom, squares) = self.model.scalars[0], self._given_others(term)
        active = self.table.columns[self.model.active[: state["size"]]]
        evidences = term.log_evidences(active, rest, state["ridge"], freedom, squares)
        without, logs = evidences[0], evidences[1:] + LOG_PRIOR
        term.ratio = float(RATIOS[np.argmax(logs + self.rng.gumbel(size=len(logs)))])
        if (variable := term.variable) is None or variable in self.design.forced:
            return
        n_others, probability = state["n_members"] - self.walk.is_member[variable], 0.0
        if n_others < state["max_members"]:
            probability = expit(
                logsumexp(logs) - without + np.log(prior_odds(state["n_candidates"], n_others))
            )
        self.walk.probability_sums[variable] += probability
        self.walk.visits[variable] += 1
        self.walk.is_member[variable] = self.rng.random() < probability
        state["n_members"] = n_others + self.walk.is_member[variable]
        term.ratio *= bool(self.walk.is_member[variable])

    def _integrate_out(self, term: Intercepts) -> Floats:
        """Have the model read the table as this term leaves it. Return the values less the other terms."""
        if self.whitened_for != (term, term.ratio):
            term.whiten(self.table.columns, self.white.columns)
            read_columns(self.model, self.white.columns)
            self.whitened_for = (term, term.ratio)
        rest, freedom, squares = self._given_others(term)
        term.whiten(rest, self.white.y)
        read_responses(self.model, self.white, freedom, squares)
        return rest

    def _draw_intercepts(self, term: Intercepts, rest: Floats) -> None:
        self._draw_parameters()
        residuals = rest - self.drawn[:, 1:] @ self.table.columns[self.active]
        self.drawn[:, 0] = term.draw(residuals, self.noise, self.side_rng)
