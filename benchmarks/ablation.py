"""What each heuristic of the default fit and of the blend earns: ``python -m benchmarks.ablation [FOLDER]``.

A cell is the geometric mean, and the worst, of the test error without the heuristic over that with it.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import click
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.ndimage import gaussian_filter1d

from benchmarks.accuracy import LOG_LOSS_FLOOR, MOST_ROWS, TABLES
from benchmarks.measuring import method, outcome, read_real
from sparsemble._outcomes import read_response
from sparsemble._solvers.best_split import swap_search
from sparsemble._typing import Floats

FAMILIES = ("gaussian", "binomial", "cox", "poisson")
N_TEST = 400
Change = Callable[[], AbstractContextManager[Any]]


def _set(name: str, value: object) -> Change:
    return partial(patch, f"sparsemble.{name}", value)


def _marginal_screen(problem: Any, size: int) -> Any:
    return np.sort(np.argsort(-np.linalg.norm(problem.cross_products, axis=0))[:size])


DEFAULT: dict[str, Change] = {
    "Averaging over the grid": _set("_solvers.best_split.choice._TEMPERATURE", 1e-6),
    "The prior for stable settings": _set("_solvers.best_split.choice._CAUTION", 0.0),
    "The held-out slope": _set("_solvers.best_split.choice._REACH", 0),
    "Rescaling each model": _set("_solvers.best_split.tuning.recalibrate", lambda *_: None),
    "Exchanges": partial(patch.object, swap_search.ColumnSearcher, "exchange", lambda *_: None),
    "Exchanges at the fitted model": _set("_solvers.best_split.swap_search._MAX_ROUNDS", 0),
    "Screening by matching pursuit": _set("_solvers.best_split.swap_search.screen", _marginal_screen),
    "Smaller penalties": _set("_solvers.best_split.tuning.SLIGHT_SHRINKAGES", ()),
    "Larger sizes": _set("_solvers.best_split.grid._ROWS_TO_EXTEND", np.inf),
    "Clipping heavy tails": _set("_estimator.fitted._HEAVY_TAILS", np.inf),
    "Preprocessing a spectrum": _set("_solvers.preprocessing._MARGIN", np.inf),
}
BLEND: dict[str, Change] = {
    "Averaging a member's settings": _set("_solvers.blend._CELL_TEMPERATURE", 1e-6),
    "The members' held-out slopes": DEFAULT["The held-out slope"],
}


class Case(NamedTuple):
    """Training rows, and then test rows."""

    source: str
    name: str
    family: str
    X: Floats
    y: Any
    n_train: int


def _design(name: str, rng: np.random.Generator) -> tuple[Floats, Floats, int]:
    """Return X, the signal, and the number of training rows."""
    n = 300 if name == "tall" else 80
    Z, signs = rng.normal(size=(n + N_TEST, 400)), rng.choice([-1, 1], 400)
    modules = Z + rng.normal(size=(len(Z), 20)).repeat(20, axis=1)
    if name in ("spectra", "scattered"):
        bands = gaussian_filter1d(rng.normal(size=(12, 400)), 8, axis=1) ** 2
        amounts = 1 + 0.2 * Z[:, :12] * np.geomspace(0.1, 1, 12)
        gains = rng.lognormal(0, 0.2 * (name == "scattered"), (len(Z), 1))
        return gains * (amounts @ bands) + 1e-5 * rng.normal(size=Z.shape), Z[:, 0], n
    pairs = Z + 3 * rng.normal(size=(len(Z), 200)).repeat(2, axis=1)
    X, signal = {
        "sparse": (Z, Z[:, :4] @ signs[:4]),
        "modules": (modules, modules[:, :80] @ signs[:4].repeat(20)),
        "sparse in modules": (modules, modules[:, :100:20] @ signs[:5]),
        "diffuse": (modules, modules @ rng.normal(size=400)),
        "differences": (pairs, pairs[:, :4] @ [1, -0.7, 1, -0.7]),
        "skewed": (np.exp(modules), modules[:, :100:10] @ signs[:10]),
        "curved": (modules[:, ::8], np.abs(modules[:, 0]) + np.tanh(2 * modules[:, 24]) + modules[:, 48] / 2),
        "tall": (Z[:, :150], Z[:, :60] @ signs[:60]),
        "noise": (modules, rng.normal(size=len(Z))),
    }[name]
    return X, signal, n


DESIGNS = ("sparse", "modules", "sparse in modules", "diffuse", "differences", "skewed", "curved", "tall")
DESIGNS += ("noise", "spectra", "scattered")


def cases(folder: Path | None, seed: int) -> Iterator[Case]:
    """Yield each simulated design for each family, and a random split of each real table."""
    rng = np.random.default_rng([seed, 19])
    for name in DESIGNS:
        X, signal, n_train = _design(name, rng)
        for family in FAMILIES:
            strength = {"gaussian": 2, "binomial": 3}.get(family, 1) / signal.std()
            yield Case(
                "simulated",
                name,
                family,
                X,
                outcome(family, strength * (signal - signal.mean()), rng),
                n_train,
            )
    for family, names in TABLES.items() if folder else ():
        for name in names.split():
            X, y = read_real(folder / f"{name}.csv.gz")
            order = rng.permutation(len(X))
            yield Case("real", name, family, X[order], y[order], min(2 * len(X) // 3, MOST_ROWS))


def errors(name: str, changes: dict[str, Change], case: Case) -> dict[str, float]:
    """Return the test error as it stands, without each heuristic, and without each of a blend's members."""
    n, response = case.n_train, read_response(case.y, len(case.y), family=case.family)
    test, found = response.take(np.arange(n, len(case.y))), {}
    for label, change in {"": nullcontext, **changes}.items():
        with change(), warnings.catch_warnings(action="ignore"):
            model = method(name, case.family, case.y).fit(case.X[:n], case.y[:n])
            scores, weights = model._model_scores(case.X[n:]), model.model_weights_
        mixtures = {label: weights}
        if not label and name == "blend":
            members = np.strings.add(
                np.strings.add(model.members_["method"], " of "), model.members_["views"]
            )
            prefix = "Spectra: " * bool(len(model.spectrum_))
            mixtures |= {prefix + one: (weights + 1e-300) * (members != one) for one in members}
            mixtures["Averaging the members"] = 1.0 * (weights == weights.max())
        for key, mixture in mixtures.items():
            found[key] = test.loss.errors(np.tensordot(mixture / mixture.sum(), scores, 1)).mean()
    return {
        key: error + LOG_LOSS_FLOOR * (response.outcome.labels is not None) for key, error in found.items()
    }


def ratios(name: str, changes: dict[str, Change], folder: Path | None, n_seeds: int) -> pd.DataFrame:
    """Return each design's or table's mean error without each heuristic, over that with it."""
    drawn = [case for seed in range(n_seeds) for case in cases(folder, seed)]
    rows = Parallel(n_jobs=-1)(delayed(errors)(name, changes, case) for case in drawn)
    index = pd.MultiIndex.from_tuples([case[:3] for case in drawn], names=Case._fields[:3])
    table = pd.DataFrame(rows, index)
    whole = table.notna().mul(table[""], axis="index")
    return (table.groupby(index.names).sum() / whole.groupby(index.names).sum()).drop(columns="")


@click.command()
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seeds", default=4, help="The draws of each design, and the splits of each table.")
@click.option("--out", type=click.Path(path_type=Path), help="Write the table to this CSV file.")
def main(folder: Path | None, seeds: int, out: Path | None) -> None:
    """Print a row for each heuristic."""
    parts = {}
    for name, changes in ("best-split", DEFAULT), ("blend", BLEND):
        logs = np.log(ratios(name, changes, folder, seeds)).groupby("source")
        parts[name] = np.exp(
            pd.concat([logs.mean().T.add_suffix(" mean"), logs.max().T.add_suffix(" worst")], axis=1)
        )
    table = pd.concat(parts, names=["method", "heuristic"]).round(3)
    click.echo(table.to_string())
    if out is not None:
        table.to_csv(out)


if __name__ == "__main__":
    main()
