"""Fills the cache with the kernels of some methods: ``python -m sparsemble._kernels.ahead NAME...``.

A command runs this beside itself while it imports its libraries. Each function calls its kernels on a tiny
problem, the slowest to compile first and the others as the command reaches them.
"""

import gc
import sys

import numpy as np

from sparsemble._kernels import ridge_model
from sparsemble._kernels.columns import add_ramps
from sparsemble._kernels.instances import ColumnTable
from sparsemble._kernels.pursuit import list_strongest, pursue
from sparsemble._kernels.spike_slab import update_slab
from sparsemble._kernels.subset_search import exchange_members, grow_models
from sparsemble._kernels.weighted_ridge import add_up_fits, rescale_ridges


def growth() -> None:
    """Compile what every best split search needs."""
    members, coefs, one = np.full((1, 1, 1), -1), np.zeros((1, 1, 1, 1)), np.ones((1, 1))
    grow_models(one, one, 1.0, 1, np.array([1]), members, coefs)
    add_ramps(one, one, one, np.zeros((1, 1)))
    list_strongest(one, np.array([False]), np.array([[0], [0]]), np.empty(1), np.empty(1))
    pursue(one, np.ones((2, 1)), 1, 1)
    rescale_ridges(members[0], coefs[0], one[0], one[0])
    add_up_fits(members[0], coefs[0], np.array([0]), np.zeros((1, 1, 1)))


def exchanges() -> None:
    """Compile what best split needs beside that, outside the blend."""
    exchange_members(np.ones((1, 1)), np.ones((1, 1, 1)), 1.0, 1, np.array([[0]]), np.zeros((1, 1, 1)))


def selection() -> None:
    """Compile the parts of the default selector's sampler."""
    columns, rng = np.array([[1.0, -1.0]]), np.random.default_rng(0)
    table = ColumnTable(columns, columns.copy(), np.arange(2), np.array([0, 0]), np.arange(0))
    model = ridge_model.empty_model(table, n_rows=2, capacity=1, ridge=1.0)
    ridge_model.read_columns(model, columns)
    ridge_model.add_columns(model, columns, 0, 1)
    ridge_model.remove_columns(model, 0, 1)
    ridge_model.draw_coefficients(model, 1.0, np.zeros((1, 1)))
    update_slab(model, columns, rng)


if __name__ == "__main__":
    gc.disable()
    for name in sys.argv[1:]:
        {one.__name__: one for one in (growth, exchanges, selection)}[name]()
