"""Test error of the default best split fit beside ridge and the lasso: ``python -m benchmarks.accuracy``."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sparsemble import BestSplitRegressorCV
from sparsemble._typing import Floats
from sparsemble.datasets import make_split_regression

# Gives X and y, with the training rows first, and the number of those.
Design = Callable[[np.random.Generator], tuple[Floats, Floats, int]]

N_TEST = 1000
REAL_TRAINING_ROWS = {"eyedata": 30, "riboflavin": 50, "gasoline": 40, "cookie": 40}


def equal_correlation(
    rng: np.random.Generator, n: int, p: int, **settings: float
) -> tuple[Floats, Floats, int]:
    """Draw from the best split design."""
    X, y, _ = make_split_regression(n, p, n_test=N_TEST, random_state=rng, **settings)
    return X, y, n


def chained(rng: np.random.Generator, n: int, p: int, active: int, snr: float) -> tuple[Floats, Floats, int]:
    """Draw columns that each correlate 0.7 with the one before, and normal coefficients for some."""
    X = rng.standard_normal((n + N_TEST, p))
    for j in range(1, p):
        X[:, j] = 0.7 * X[:, j - 1] + np.sqrt(1 - 0.7**2) * X[:, j]
    signal = X[:, rng.choice(p, active, replace=False)] @ rng.standard_normal(active)
    return X, signal * np.sqrt(snr) / signal.std() + rng.standard_normal(len(X)), n


def shuffled(rng: np.random.Generator, table: Floats, n: int) -> tuple[Floats, Floats, int]:
    """Shuffle a real table whose first column is the response, and scale that to variance 1."""
    rows = rng.permutation(table)
    return rows[:, 1:], rows[:, 0] / rows[:, 0].std(ddof=1), n


def designs(folder: Path | None) -> Iterator[tuple[str, Design]]:
    """Yield each design with its name."""
    for name, n in REAL_TRAINING_ROWS.items() if folder else ():
        table = pd.read_csv(Path(folder) / f"{name}.csv.gz").to_numpy(dtype=float)
        yield f"`{name}`, {n} x {table.shape[1] - 1}", partial(shuffled, table=table, n=n)
    for name, settings in {
        "All correlated 0.4, 90 active": {"scenario": 1, "correlation": 0.4, "active_share": 0.3},
        "Active correlated 0.6, 60 active": {"correlation": 0.6, "active_share": 0.2},
        "Active correlated 0.3, 15 active": {"correlation": 0.3, "active_share": 0.05},
        "Independent, 3 active": {"correlation": 0, "active_share": 0.01},
        "Independent, 9 active": {"correlation": 0, "active_share": 0.03},
        "Noise alone": {"active_share": 0},
    }.items():
        yield f"{name}, 60 x 300", partial(equal_correlation, n=60, p=300, **settings)
    for n, p, active in [(80, 15, 6), (80, 300, 8), (200, 400, 25), (1000, 150, 30), (1000, 150, 150)]:
        yield f"Chained, {active} active, {n} x {p}", partial(chained, n=n, p=p, active=active, snr=3)


def held_out_errors(X: Floats, y: Floats, n: int) -> list[float]:
    """Return the mean squared errors of best split, ridge and the lasso."""
    peers = RidgeCV(np.logspace(-4, 5, 40)), LassoCV(alphas=30, tol=1e-3)
    models = BestSplitRegressorCV(random_state=0), *(make_pipeline(StandardScaler(), peer) for peer in peers)
    return [np.mean((model.fit(X[:n], y[:n]).predict(X[n:]) - y[n:]) ** 2) for model in models]


@click.command()
@click.option("--data", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Real tables.")
@click.option("--replicates", type=click.IntRange(min=1), default=20, show_default=True)
def main(data: Path | None, replicates: int) -> None:
    """Print a Markdown table of mean test errors."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    click.echo("| Data | Best split | Ridge | Lasso | Ratio to the better |\n|---|---|---|---|---|")
    ratios = []
    for name, design in designs(data):
        rng = np.random.default_rng(2024)
        ours, ridge, lasso = np.mean([held_out_errors(*design(rng)) for _ in range(replicates)], axis=0)
        ratios.append(ours / min(ridge, lasso))
        click.echo(f"| {name} | {ours:#.3g} | {ridge:#.3g} | {lasso:#.3g} | {ratios[-1]:.2f} |")
    click.echo(f"| Mean | | | | {np.mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
