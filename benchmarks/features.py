"""What a feature costs, against the same work without it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import (
    OUTCOMES,
    fitting,
    method,
    race,
    read_real,
    row,
    shape,
    simulated_family,
    with_gaps,
)
from sparsemble import (
    BestSplitRegressorCV,
    BestSplitSurvivalCV,
    ConditionedSubsetSelector,
    PanelRegressor,
    RandomSubsetSelector,
)

_BLENDED = {
    "eyedata": ("gaussian", 120, 200),
    "riboflavin": ("gaussian", 71, 4088),
    "nir_soil": ("gaussian", 200, 700),
    "colon": ("binomial", 62, 2000),
    "sorlie": ("cox", 115, 549),
}


def blend(folder: Path | None) -> Iterator[str]:
    """The blend against the default fit, and a panel of 10 against the blend."""
    for name, (family, *size) in _BLENDED.items():
        X, y = simulated_family(family, *size) if folder is None else read_real(folder / f"{name}.csv.gz")
        default, blended, panel = (method(one, family, y) for one in ("best-split", "blend", "panel"))
        label, blending = f"{name if folder else family}, {shape(X)}", fitting(blended, X, y)
        yield row(f"Blend against best split: {label}", *race(blending, fitting(default, X, y)))
        yield row(
            f"Panel against the blend: {label}", *race(fitting(panel.set_params(size=10), X, y), blending)
        )


def panel_growth(folder: Path | None) -> Iterator[str]:
    """A panel of 10 among ten times the columns."""
    tables = [simulated_family("gaussian", 100, n_columns) for n_columns in (100_000, 10_000)]
    fits = [fitting(PanelRegressor(size=10, random_state=0), X, y) for X, y in tables]
    yield row("Panel: 100,000 columns against 10,000", *race(*fits))


def designs(folder: Path | None) -> Iterator[str]:
    """Each study design against its plain counterpart."""
    (X, y), (_, times) = (simulated_family(family, 200, 500) for family in ("gaussian", "cox"))
    times, coin = pd.DataFrame(times), np.arange(len(y)) % 2
    regressor, survival = (
        partial(kind, random_state=0) for kind in (BestSplitRegressorCV, BestSplitSurvivalCV)
    )
    plain, cox = fitting(regressor(), X, y), partial(survival().fit, X, times)
    for name, work, against in [
        ("Late entry", partial(survival().fit, X, times.assign(entry=times["time"] * coin / 2)), cox),
        (
            "Two causes",
            partial(survival().fit, X, times.assign(event=times["event"] * (1 + coin), cause=1)),
            cox,
        ),
        ("A treatment", partial(regressor(treatment=0).fit, np.column_stack([coin, X]), y), plain),
        ("Two outcomes", partial(regressor().fit, X, np.column_stack([y, y + X[:, 0]])), plain),
        (
            "Deciding the kind of gap",
            partial(regressor().fit, with_gaps(X), y),
            partial(regressor(gaps="random").fit, with_gaps(X), y),
        ),
    ]:
        work(), against()
        yield row(f"{name}, against none: {shape(X)}", *race(work, against))


def gaps(folder: Path | None) -> Iterator[str]:
    """A wide table with a tenth missing, against the complete one."""
    X, y = simulated_family("gaussian", 100, 2000)
    for name, estimator in {
        "best split": method("best-split", "gaussian", y),
        "default selector": ConditionedSubsetSelector(random_state=0),
        "random subsets": RandomSubsetSelector(random_state=0),
    }.items():
        times = race(fitting(estimator, with_gaps(X), y), fitting(estimator, X, y))
        yield row(f"10% gaps against none: {name}, {shape(X)}", *times)


def likelihoods(folder: Path | None) -> Iterator[str]:
    """The default selector on each family, against normal noise."""
    X, y = simulated_family("gaussian", 200, 1000)
    normal = fitting(ConditionedSubsetSelector(likelihood="normal", random_state=0), X, y)
    for family in OUTCOMES[1:]:
        selector = ConditionedSubsetSelector(family=family, random_state=0)
        times = race(fitting(selector, *simulated_family(family, *X.shape)), normal)
        yield row(f"Default selector: {family} against normal, {shape(X)}", *times)


def levels(folder: Path | None) -> Iterator[str]:
    """The default selector with a factor of 1,000 levels, against one of 100."""
    (X, y), rng, fits = simulated_family("gaussian", 5000, 20), np.random.default_rng(1), []
    for n_levels in (1000, 100):
        codes = rng.integers(n_levels, size=len(y))
        table = pd.DataFrame(X).add_prefix("x").assign(site=pd.Categorical(codes))
        fit = ConditionedSubsetSelector(random_state=0).fit
        fits.append(partial(fit, table, y + rng.normal(size=n_levels)[codes]))
    fits[1]()
    yield row("Default selector: 1,000 levels against 100, 5,000 rows", *race(*fits))
