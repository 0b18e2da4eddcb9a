"""The sampler on columns that are never made dense.

A regression needs only inner products. The kernels get a table with no rows, and stop whenever a column
enters, so that its products with all the others can be taken from the matrix as it is stored.
"""

import numpy as np

from sparsemble._kernels.instances import ColumnTable
from sparsemble._kernels.ridge_model import RidgeModel, read_responses
from sparsemble._kernels.spike_slab import visit
from sparsemble._outcomes.latent import Latent
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._solvers.selection.sampler import Sampler
from sparsemble._typing import Floats, Ints


class CompactSampler(Sampler):
    """Takes the steps that `Sampler` would take on the dense table."""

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
            place = visit(self.model, self.table, self.walk, place, end, self.rng)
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
