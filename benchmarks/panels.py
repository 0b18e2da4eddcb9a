"""Panels against other models of their size, on real tables: ``python -m benchmarks.panels FOLDER``."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import abess
import click
import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV, lars_path
from sklearn.model_selection import ShuffleSplit
from sklearn.preprocessing import StandardScaler

from benchmarks.accuracy import MOST_ROWS, TABLES
from benchmarks.measuring import read_real
from sparsemble import BlendedRegressor, PanelRegressor
from sparsemble._typing import Floats

SIZES, N_SPLITS = (5, 10, 20), 5


def predictions(X: Floats, y: Floats, new: Floats) -> Iterator[tuple[str, int, Floats]]:
    """Yield each method's predictions at each size. The relaxed lasso refits by a tuned ridge."""
    blend, scaler = BlendedRegressor(random_state=0).fit(X, y).predict(new), StandardScaler().fit(X)
    Z, Z_new = (
        np.nan_to_num(scaler.transform(rows))[:, np.nanmax(X, 0) > np.nanmin(X, 0)] for rows in (X, new)
    )
    path = lars_path(Z, y - y.mean(), method="lasso", max_iter=10 * SIZES[-1])[2].T
    for size in SIZES:
        coefs = path[np.flatnonzero(np.count_nonzero(path, axis=1) <= size)[-1]]
        relaxed = RidgeCV(np.geomspace(1e-6, 1e3, 19)).fit(Z[:, coefs != 0], y)
        subset = abess.LinearRegression(support_size=[min(size, Z.shape[1])], thread=1).fit(Z, y)
        yield "Panel", size, PanelRegressor(size=size, random_state=0).fit(X, y).predict(new)
        yield "Lasso", size, y.mean() + Z_new @ coefs
        yield "Relaxed lasso", size, relaxed.predict(Z_new[:, coefs != 0])
        yield "abess", size, subset.predict(Z_new)
        yield "Blend", size, blend


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Print the median, and the worst, over the tables of each method's error over the blend's."""
    warnings.simplefilter("ignore")
    rows = []
    for name in TABLES["gaussian"].split():
        X, y = read_real(folder / f"{name}.csv.gz")
        splitter = ShuffleSplit(N_SPLITS, train_size=min(2 * len(y) // 3, MOST_ROWS), random_state=2024)
        for train, test in splitter.split(X):
            for method, size, predicted in predictions(X[train], y[train], X[test]):
                rows.append((name, method, size, np.mean((predicted - y[test]) ** 2)))
    table = pd.DataFrame(rows, columns=["table", "method", "size", "error"])
    errors = table.pivot_table("error", ["size", "table"], "method", sort=False)
    ratios = errors.div(errors.pop("Blend"), axis="index")
    click.echo(ratios.groupby("size").agg(["median", "max"]).round(2).to_string())


if __name__ == "__main__":
    main()
