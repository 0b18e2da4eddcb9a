"""True and false selections where the truth is known: ``python -m benchmarks.selection``."""

import warnings
from collections.abc import Callable
from functools import partial

import click
import numpy as np

from sparsemble import ConditionedSubsetSelector, LassoSelector, RandomSubsetSelector
from sparsemble._typing import Floats, Ints
from sparsemble.datasets import make_sparse_regression

# Gives X, y, and for each variable the number of the signal that it carries, or 0.
Design = Callable[[np.random.Generator], tuple[Floats, Floats, Ints]]


def published(rng: np.random.Generator, **settings: float | str) -> tuple[Floats, Floats, Ints]:
    """Draw from the design of ensemble variable selection."""
    X, y, coef = make_sparse_regression(random_state=rng, **settings)
    return X, y, np.cumsum(coef != 0) * (coef != 0)


def with_copies(rng: np.random.Generator, missing_rate: float) -> tuple[Floats, Floats, Ints]:
    """Draw that design, with three noisy copies of each active variable. Any copy finds its signal."""
    X, y, signals = published(rng)
    copied = np.repeat(np.flatnonzero(signals), 3)
    X = np.hstack([X, X[:, copied] + 0.1 * rng.standard_normal((len(X), len(copied)))])
    X[rng.random(X.shape) < missing_rate] = np.nan
    return X, y, np.append(signals, signals[copied])


def spectra(rng: np.random.Generator) -> tuple[Floats, Floats, Ints]:
    """Draw smooth curves with a shared baseline. A position within 3 of an active one finds its signal."""
    axis, active = np.arange(300), np.arange(20, 300, 37)
    bands = np.exp(-0.5 * ((axis - axis[::4, np.newaxis]) / 5) ** 2)
    X = rng.standard_normal((200, len(bands))) @ bands + 4 * rng.standard_normal((200, 1))
    X += 0.02 * rng.standard_normal(X.shape)
    signal = X[:, active] @ np.resize([1, -1], len(active))
    y = 2 * signal / signal.std() + rng.standard_normal(len(X))
    return X, y, (np.abs(axis[:, np.newaxis] - active) <= 3) @ np.arange(1, len(active) + 1)


DESIGNS: dict[str, Design] = {
    "Independent": published,
    "Independent, 1,000 variables": partial(published, n_features=1000),
    "Independent, 20% gaps that depend on y": partial(published, missing="mar"),
    "All correlated 0.4, SNR 4": partial(published, correlation=0.4, snr=4),
    "The same, 20% gaps that depend on y": partial(published, correlation=0.4, snr=4, missing="mar"),
    "Three near-copies of each signal": partial(with_copies, missing_rate=0),
    "The same, 20% gaps": partial(with_copies, missing_rate=0.2),
    "Spectra, 300 positions, SNR 4": spectra,
    "No signal, all correlated 0.4": partial(published, n_active=0, correlation=0.4),
}


@click.command()
@click.option("--replicates", type=click.IntRange(min=1), default=30, show_default=True)
def main(replicates: int) -> None:
    """Print a Markdown table of the mean numbers of signals found, and of false selections."""
    warnings.simplefilter("ignore")
    conditioned = ConditionedSubsetSelector(random_state=0)
    selectors = [conditioned, RandomSubsetSelector(random_state=0), LassoSelector(random_state=0)]
    click.echo("| Design | Conditioned | It expects false | Random subsets | Lasso alone |")
    click.echo("|---|--:|--:|--:|--:|")
    for name, design in DESIGNS.items():
        counts, expected = [], []
        for seed in range(replicates):
            X, y, signals = design(np.random.default_rng(seed))
            chosen = [signals[selector.fit(X, y).get_support()] for selector in selectors]
            counts.append([[len(set(found) - {0}), np.sum(found == 0)] for found in chosen])
            expected.append(conditioned.expected_false_selections_)
        first, *others = (f"{true:.1f} / {false:.1f}" for true, false in np.mean(counts, axis=0))
        click.echo(f"| {' | '.join([name, first, f'{np.mean(expected):.1f}', *others])} |")


if __name__ == "__main__":
    main()
