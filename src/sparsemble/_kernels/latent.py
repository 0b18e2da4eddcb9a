"""Latent normal responses, redrawn within what the data say of them (Albert and Chib, 1993)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from sparsemble._kernels.jit import inlined, kernel
from sparsemble._kernels.spike_slab import prior_odds
from sparsemble._typing import Floats, Ints


class Constraints(NamedTuple):
    """What is known of each row's latent values.

    One latent value lies between `low` and `high`. Several are a point that is nearer to the row's own
    class, ``corners[classes[i]]``, than to any other corner of a regular simplex.
    """

    low: Floats
    high: Floats
    classes: Ints
    corners: Floats
    is_scale_free: bool


class Focus(NamedTuple):
    """A few of the centred columns, and each one's coefficients.

    Latent values that were drawn under one model favour that model, so a chain needs many redraws to
    leave it. Rounds that visit only the likeliest columns cost a small part of a pass.
    """

    columns: Floats
    coefs: Floats
    n_rounds: int


@kernel
def truncated_normal(low: float, high: float, rng: Generator) -> float:
    """Draw a standard normal value between two limits, by rejection (Robert, 1995)."""
    sign = 1.0
    if high < -low:
        sign, low, high = -1.0, -high, -low
    # The comparisons are written so that a NaN ends each loop.
    if low < 0.0 and high - low > 1.5:
        value = rng.standard_normal()
        while value < low or value > high:
            value = rng.standard_normal()
        return sign * value
    nearest = max(low, 0.0)
    rate = 0.5 * (nearest + np.sqrt(nearest * nearest + 4.0))
    while True:
        if (high - low) * rate <= 1.5:
            value = low + (high - low) * rng.random()
            cost = 0.5 * (value * value - nearest * nearest)
        else:
            value = low - np.log(1.0 - rng.random()) / rate
            cost = 0.5 * (value - rate) * (value - rate)
        bar = rng.random()
        if not (value > high or (bar > 1.0 - cost and bar > np.exp(-cost))):
            return sign * value


@kernel
def _redraw(latent: Floats, means: Floats, noise: float, known: Constraints, rng: Generator) -> None:
    """Redraw ``latent[:, i]`` for each row i, around ``means[:, i]`` with the standard deviation `noise`."""
    corners = known.corners
    n_classes, precision = len(corners), 1.0 / noise
    if n_classes == 0:
        for i in range(latent.shape[1]):
            low, high = (known.low[i] - means[0, i]) * precision, (known.high[i] - means[0, i]) * precision
            latent[0, i] = means[0, i] + noise * truncated_normal(low, high, rng)
        return
    # Each class has a utility, of which the row's own is the highest. Their mean is free.
    centres, utilities = np.empty(n_classes), np.empty(n_classes)
    for i in range(latent.shape[1]):
        own, level = known.classes[i], rng.standard_normal() / np.sqrt(n_classes)
        for c in range(n_classes):
            centres[c], utilities[c] = 0.0, level
            for k in range(len(latent)):
                centres[c] += corners[c, k] * means[k, i] * precision
                utilities[c] += corners[c, k] * latent[k, i] * precision
        rival = -np.inf
        for step in range(1, n_classes + 1):
            c = own + step - n_classes * (own + step >= n_classes)
            low, high = (rival, np.inf) if c == own else (-np.inf, utilities[own])
            utilities[c] = centres[c] + truncated_normal(low - centres[c], high - centres[c], rng)
            rival = max(rival, utilities[c])
        for k in range(len(latent)):
            latent[k, i] = 0.0
            for c in range(n_classes):
                latent[k, i] += noise * corners[c, k] * utilities[c]


@inlined
def _toggle(
    latent: Floats, means: Floats, noise: float, column: Floats, coefs: Floats, state: Any, rng: Generator
) -> None:
    """Redraw a column's coefficients, which are 0 if it is out of the model, given all the others."""
    squares = gain = 0.0
    for i in range(len(column)):
        squares += column[i] * column[i]
    pivot, was_member = squares + state.ridge, coefs[0] != 0.0
    spread = np.sqrt(pivot / state.ridge)
    products, against = np.empty(len(latent)), 1.0
    for k in range(len(latent)):
        product = squares * coefs[k]
        for i in range(len(column)):
            product += column[i] * (latent[k, i] - means[k, i])
        products[k], gain, against = product, gain + product * product / pivot, against * spread
    n_others = state.n_members - was_member
    against *= np.exp(-0.5 * gain / (noise * noise)) / prior_odds(state.n_candidates, n_others)
    is_member = n_others < state.max_members and rng.random() * (1.0 + against) < 1.0
    state.n_members = n_others + is_member
    for k in range(len(latent) if was_member or is_member else 0):
        coef = products[k] / pivot + noise * rng.standard_normal() / np.sqrt(pivot) if is_member else 0.0
        change, coefs[k] = coef - coefs[k], coef
        for i in range(len(column)):
            means[k, i] += change * column[i]


@kernel
def redraw_latent(
    latent: Floats,
    centred: Floats,
    known: Constraints,
    scalars: NDArray[np.void],
    focus: Focus,
    means: Floats,
    noise: float,
    rng: Generator,
) -> None:
    """Redraw the latent values, after some quick rounds in which the columns in focus may come and go.

    `means` follow a draw of the model, which is left with its old columns but a new count of members.
    """
    n_rows = latent.shape[1]
    for done in range(focus.n_rounds + 1):
        _redraw(latent, means, noise, known, rng)
        if done == focus.n_rounds:
            break
        for k in range(len(latent)):
            shift = noise * np.sqrt(n_rows) * rng.standard_normal()
            for i in range(n_rows):
                shift += latent[k, i] - means[k, i]
            for i in range(n_rows):
                means[k, i] += shift / n_rows
        for j in range(len(focus.columns)):
            _toggle(latent, means, noise, focus.columns[j], focus.coefs[j], scalars[0], rng)
    for k in range(len(latent)):
        total, factor = 0.0, 1.0 / noise if known.is_scale_free else 1.0
        for i in range(n_rows):
            latent[k, i] *= factor
            total += latent[k, i]
        for i in range(n_rows):
            centred[k, i] = latent[k, i] - total / n_rows
