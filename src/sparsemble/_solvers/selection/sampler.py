"""The state of a spike-and-slab chain, and one pass of it."""

import math

import numpy as np

from sparsemble._kernels.instances import ColumnTable
from sparsemble._kernels.latent import Constraints, Focus, redraw_latent
from sparsemble._kernels.ridge_model import (
    RidgeModel,
    add_columns,
    draw_coefficients,
    empty_model,
    read_columns,
    read_responses,
    remove_columns,
)
from sparsemble._kernels.spike_slab import (
    MAX_SLAB,
    MIN_SLAB,
    HasFactors,
    Walk,
    update_slab,
    visit,
    visit_with_gaps,
)
from sparsemble._outcomes.latent import Latent
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._typing import Floats, Ints

# Classes that separate would widen the slab without end. This is its most variance, in units of the noise's:
# about 1.7 on the logit scale for a standard deviation of a variable. Few rows need more.
_MAX_PROBIT_VARIANCE = 1.0
# Quick rounds visit this many variables, chosen anew after every few passes.
_FOCUS_SIZE, _FOCUS_PASSES = 16, 10
# A pass has about one round for this many columns, which keeps their cost below its own.
_COLUMNS_PER_ROUND, _ROUNDS = 60, (1, 60)
# A table with this many rows for each column is imputed as one subset, and a draw of its gaps may then serve
# several passes. Draws from small subsets must not: they fit only the variables that they were drawn beside,
# and make the others look like signals.
_TALL = 50
_SETTLING_PASSES, _ROWS_PER_PASS, _MOST_PASSES_BETWEEN = 20, 2500, 16
# With a larger share of gaps, the model and the draws follow each other more slowly.
_FEW_GAPS = 0.1


def max_members(design: SelectionDesign) -> int:
    """Return the most variables that a model may hold: a quarter of the rows, unless all fit in half."""
    n_free = len(design.free)
    return n_free if 2 * n_free <= design.n_rows else max(round(design.n_effective) // 4, 1)


class Sampler:
    """Samples a sparse linear model of the response or, given a `Latent`, of the latent values behind it.

    Where the data do not fix the latent scale, the noise variance floats and each draw is divided by it.
    That is the model with variance 1 (Liu and Wu, 1999), and it mixes better.
    """

    def __init__(self, design: SelectionDesign, latent: Latent | None, subset_size: int, seed: int) -> None:
        self.rng, self.subset_size = np.random.default_rng(seed), subset_size
        self.n_passes, self.has_gaps = 0, len(design.narrow_table.gap_rows) > 0
        self.passes_per_imputation = 1
        if design.n_rows >= _TALL * len(design.narrow_table.columns):
            self.subset_size = len(design.widths)
            self.passes_per_imputation = _passes_per_imputation(design)
        # The walk through models does not depend on whether coefficients are drawn beside it.
        (self.side_rng,) = self.rng.spawn(1)
        self.is_scale_free = latent is not None and latent.is_scale_free
        self.known: Constraints | None = None
        self.values = design.table.y
        if latent is not None:
            origin = latent.thresholds.sum() if self.is_scale_free else 0.0
            low, high = latent.limits - origin
            self.known = Constraints(low, high, latent.classes, latent.corners, self.is_scale_free)
            self.values = latent.scores - origin
        self.centred = _centred(self.values)
        self.freedom = len(self.values) * (round(design.n_effective) - (not self.is_scale_free))

        self.sources = design.columns_of(design.narrow)
        self.table = self._start_table(design)
        self.model, self.walk = self._empty_model(design), _start_walk(design, self.sources)
        self.has_factors: HasFactors = True if (design.widths[self.walk.order] != 1).any() else None
        self._read_responses()
        for column in np.flatnonzero(np.isin(self.walk.owners, design.forced)).tolist():
            self._add(column, self.table)
        self.focused, self.n_rounds = self.sources[:0], 0
        if latent is not None and latent.is_loose:
            columns_per_round = _COLUMNS_PER_ROUND * len(self.values) ** 2
            self.n_rounds = int(np.clip(len(self.sources) // columns_per_round, *_ROUNDS))
        # The tally starts again after the first passes, and the focus should not.
        self.peak_sums = self.walk.probability_sums.copy()
        if n_places := len(self.walk.order):
            # Any order is valid. That of memory is three times faster than a random one on a wide table.
            self._reorder(np.roll(self.walk.order, self.rng.integers(n_places)))

    def advance(self) -> None:
        """Make a pass."""
        self._pass()
        self.n_passes += 1

    def _pass(self) -> None:
        """Visit every variable, then redraw the slab's width, the coefficients and the latent values."""
        if self._gaps_are_due():
            self._visit_with_gaps(self.walk)
        else:
            self._visit()
        update_slab(self.model, self.table.columns, self.rng)
        if self.known is not None:
            self._draw_parameters()
            self._redraw_latent(self.values - self.centred, self.table)
            self._read_responses()

    def coefficients(self) -> tuple[Ints, Floats]:
        """Return the design's columns that this pass's model held, and a draw of their coefficients."""
        if not self._rows_matter():
            self._draw_parameters()
        return self.sources[self.active], self.drawn[:, 1:]

    def gaps(self, given: ColumnTable) -> Floats:
        """Return the present draw of the gaps of the table that the chain began with, before centring."""
        columns, counts = self.table.columns, np.diff(given.gap_starts)
        shifts = np.nanmean(given.columns - columns, axis=1)
        owners = np.repeat(np.arange(len(columns)), counts)
        return columns[owners, given.gap_rows] + shifts[owners]

    def _draw_parameters(self) -> None:
        state = self.model.scalars[0]
        self.noise = math.sqrt(state["rss"] / self.side_rng.chisquare(state["freedom"]))
        self.active = self.model.active[: state["size"]].copy()
        normals = self.side_rng.standard_normal((len(self.values), len(self.active) + 1))
        self.drawn = draw_coefficients(self.model, self.noise**2, normals)

    def _redraw_latent(self, offsets: Floats, modelled: ColumnTable) -> None:
        """Redraw the latent values. The model, which reads the table `modelled`, follows the quick rounds."""
        assert self.known is not None
        focused, is_member = self._refocused(), self.walk.is_member
        coefs = (focused[:, np.newaxis] == self.active) @ self.drawn[:, 1:].T
        means = offsets + self.drawn[:, :1] + self.drawn[:, 1:] @ self._dense(self.active)
        focus = Focus(self._dense(focused), coefs, self.n_rounds)
        redraw_latent(
            self.values, self.centred, self.known, self.model.scalars, focus, means, self.noise, self.side_rng
        )
        if self.is_scale_free:
            self._rescale(1 / self.noise)
        variables = self.walk.owners[focused]
        was_in, is_in = is_member[variables], coefs[:, 0] != 0
        for j in focused[was_in > is_in].tolist():
            remove_columns(self.model, j, j + 1)
        for j in focused[is_in > was_in].tolist():
            self._add(j, modelled)
        is_member[variables] = is_in

    def _refocused(self) -> Ints:
        """Return the columns in focus: the single ones with the highest frequencies so far."""
        if self.n_rounds and self.n_passes % _FOCUS_PASSES == 0:
            singles = np.flatnonzero(self.walk.is_single)
            self.peak_sums = np.maximum(self.peak_sums, self.walk.probability_sums)
            order = np.argsort(-self.peak_sums[self.walk.owners[singles]], kind="stable")
            self.focused = singles[order[:_FOCUS_SIZE]]
        return self.focused

    def _dense(self, columns: Ints) -> Floats:
        return self.table.columns.take(columns, axis=0)

    def _add(self, column: int, table: ColumnTable) -> None:
        add_columns(self.model, table.columns, column, column + 1)

    def _read_responses(self) -> None:
        read_responses(self.model, self.table, self.freedom)

    def _visit(self) -> None:
        visit(self.model, self.table, self.walk, self.has_factors, 0, len(self.walk.order), self.rng)

    def _gaps_are_due(self) -> bool:
        is_due = self.n_passes < _SETTLING_PASSES or self.n_passes % self.passes_per_imputation == 0
        return self.has_gaps and is_due

    def _rescale(self, factor: float) -> None:
        self.drawn *= factor

    def _visit_with_gaps(self, walk: Walk) -> None:
        self._reorder(self.rng.permutation(walk.order))
        visit_with_gaps(self.model, self.table, walk, self.has_factors, self.subset_size, self.rng)

    def _reorder(self, order: Ints) -> None:
        self.walk.order[:] = order
        self.walk.places[order] = np.arange(len(order))

    def _start_table(self, design: SelectionDesign) -> ColumnTable:
        table = design.narrow_table._replace(y=self.centred)
        if self.has_gaps:
            columns = table.columns.copy()
            columns[np.isnan(columns)] = self.rng.standard_normal(len(table.gap_rows))
            return table._replace(columns=_centred(columns))
        if self._rows_matter() or design.n_rows < 4 * len(table.columns):
            return table
        # A square table with the same inner products serves as well as a tall one.
        factor = np.transpose(np.linalg.qr(np.vstack([table.columns, table.y]).T, mode="r"))
        return table._replace(columns=factor[: -len(table.y)].copy(), y=factor[-len(table.y) :].copy())

    def _rows_matter(self) -> bool:
        return self.known is not None

    def _empty_model(self, design: SelectionDesign) -> RidgeModel:
        table, n_rows, widths = self.table, design.n_rows, np.diff(self.table.starts)
        # A full model still needs room to try one more variable.
        capacity = (
            np.sort(widths[design.free])[-(max_members(design) + 1) :].sum() + widths[design.forced].sum()
        )
        model = empty_model(table, n_rows, int(capacity), ridge=n_rows / (2 * MIN_SLAB))
        model.scalars["n_candidates"], model.scalars["max_members"] = len(design.free), max_members(design)
        model.scalars["max_slab"] = (
            max(_MAX_PROBIT_VARIANCE * n_rows, 4 * MIN_SLAB) if self.is_scale_free else MAX_SLAB
        )
        read_columns(model, table.columns)
        return model


def _passes_per_imputation(design: SelectionDesign) -> int:
    share = max(np.diff(design.narrow_table.gap_starts).max(initial=0) / design.n_rows, _FEW_GAPS)
    return max(round(min(design.n_rows / _ROWS_PER_PASS, _MOST_PASSES_BETWEEN * (_FEW_GAPS / share) ** 2)), 1)


def _centred(rows: Floats) -> Floats:
    return rows - rows.sum(axis=1, keepdims=True) / rows.shape[1]


def _start_walk(design: SelectionDesign, sources: Ints) -> Walk:
    n_variables, visited = len(design.widths), np.intersect1d(design.free, design.narrow)
    singles, owners = visited[design.widths[visited] == 1], design.owners[sources]
    return Walk(
        order=visited,
        places=np.zeros(n_variables, dtype=np.int64),
        is_member=np.zeros(n_variables, dtype=bool),
        owners=owners,
        is_single=np.isin(owners, singles),
        probability_sums=np.zeros(n_variables),
        visits=np.zeros(n_variables),
    )


class CompactSampler(Sampler):
    """Takes the steps that `Sampler` would take on the dense table, and never makes that.

    A regression needs only inner products. The kernels get a table with no rows, and stop whenever a column
    enters, so that its products with all the others can be taken from the matrix as it is stored.
    """

    def __init__(self, design: SelectionDesign, latent: Latent | None, subset_size: int, seed: int) -> None:
        self.columns, self.clock = design.table.columns, 0
        super().__init__(design, latent, subset_size, seed)

    def _start_table(self, design: SelectionDesign) -> ColumnTable:
        return design.table._replace(columns=np.empty((len(self.columns), 0)), y=self.centred)

    def _empty_model(self, design: SelectionDesign) -> RidgeModel:
        model = super()._empty_model(design)
        model.squares[:] = design.n_rows
        return model

    def _dense(self, columns: Ints) -> Floats:
        return self.columns[columns]

    def _read_responses(self) -> None:
        read_responses(self.model, self.table, self.freedom, with_y=self.columns @ self.table.y.T)

    def _visit(self) -> None:
        place, end = 0, len(self.walk.order)
        while place < end:
            place = visit(self.model, self.table, self.walk, self.has_factors, place, end, self.rng)
            self._read_newcomer()

    def _add(self, column: int, table: ColumnTable) -> None:
        super()._add(column, table)
        self._read_newcomer()

    def _read_newcomer(self) -> None:
        """Give the model the inner products of the column that has just entered, if one has."""
        state = self.model.scalars[0]
        if state["clock"] == self.clock:
            return
        self.clock, last = int(state["clock"]), state["size"] - 1
        if (lane := self.model.lanes[last]) >= self.model.products.shape[1]:
            room = ((0, 0), (0, lane // 2 + 8))
            self.model = self.model._replace(products=np.pad(self.model.products, room))
        self.model.products[:, lane] = self.columns @ self._dense(self.model.active[[last]])[0]
        self.model.checked[:] = self.clock
