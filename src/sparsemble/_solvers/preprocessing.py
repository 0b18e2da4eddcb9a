"""Choosing the preprocessing of a spectrum, by the leave-one-out error of a ridge regression."""

from dataclasses import replace

import numpy as np

from sparsemble._design.pipeline import Step
from sparsemble._design.problem import TrainingData
from sparsemble._design.scaling import standardise
from sparsemble._design.spectra import window_for
from sparsemble._design.spectral_transforms import Derivative, SecondDerivative, StandardNormalVariate
from sparsemble._design.transforms import Transform
from sparsemble._typing import Floats

# The least of several noisy errors is partly luck. So the spectra stay as they are unless the logarithm of
# another's error is lower by this over the root of the rows, which is about twice its standard error.
_MARGIN = 5.0
_PENALTIES = np.geomspace(1, 1e-8, 17)
_LEAST_ROWS, _MOST_ROWS = 10, 200


def with_each_preprocessing(data: TrainingData) -> list[TrainingData]:
    """Return data that have not been through their pipeline: as they are, and with each preprocessing."""
    if data.spectrum is None or len(columns := np.setdiff1d(data.spectrum.columns, data.forced, True)) < 20:
        return [data]
    narrow, wide = (
        window_for(data.spectrum.peak_width, len(columns), is_wide=is_wide) for is_wide in (False, True)
    )
    snv = StandardNormalVariate()
    chains: list[tuple[Transform, ...]] = [(), (snv,), (Derivative(narrow),), (Derivative(narrow), snv)]
    chains += [(SecondDerivative(window), snv) for window in dict.fromkeys([narrow, wide])]
    return [
        replace(
            data,
            pipeline=replace(
                data.pipeline, steps=(*(Step(one, columns) for one in chain), *data.pipeline.steps)
            ),
        )
        for chain in chains
    ]


def with_best_preprocessing(data: TrainingData) -> TrainingData:
    """Return the data with the preprocessing that suits their response, if they hold a spectrum."""
    options, rows = with_each_preprocessing(data), data.response.counted
    if len(options) == 1:
        return data
    # The replicates of a sample would predict each other.
    firsts = np.sort(np.unique(data.response.units[rows], return_index=True)[1])
    rows = rows[firsts] if len(firsts) >= 2 * _LEAST_ROWS else rows
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    if len(rows) < _LEAST_ROWS or not (response := data.response.take(rows)).can_learn:
        return data
    X, errors = data.dense[rows], []
    y = standardise(response.outcome.linear_responses(response).T)[0]
    for option in options:
        terms = option.pipeline.learn(X, response.weights, np.arange(len(X)))[1]
        errors.append(_least_error(np.nan_to_num(standardise(terms)[0]), y))
    errors[0] *= np.exp(-_MARGIN / np.sqrt(len(rows)))
    return options[int(np.argmin(errors))]


def _least_error(Z: Floats, y: Floats) -> float:
    """Return the least leave-one-out error, over the penalties, of centred columns."""
    lengths, axes = np.linalg.eigh(Z @ Z.T)
    penalties = (_PENALTIES * (lengths.sum() or 1.0))[:, np.newaxis]
    left = penalties / (np.maximum(lengths, 0) + penalties)
    residuals = axes @ (left[..., np.newaxis] * (axes.T @ y))
    room = np.maximum(left @ (axes**2).T - 1 / len(Z), 1e-12)
    return float(np.mean((residuals / room[..., np.newaxis]) ** 2, axis=(1, 2)).min())
