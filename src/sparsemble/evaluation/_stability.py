"""How often refits on half of the rows use each variable, and how often chance alone would."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sparsemble._design.encoding import Encoding
from sparsemble._design.treatment import split_treatment
from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._estimator.inputs import find_variables
from sparsemble._outcomes import Response
from sparsemble._parallel import ignoring_warnings, restoring_warning_filters, run_tasks, task_seeds
from sparsemble._settings import check_integer
from sparsemble._typing import Bools, Floats, Ints, RandomState, TableLike
from sparsemble._validation.splits import make_splits
from sparsemble.evaluation._refit import Sample, check_type, read_sample, refit
from sparsemble.exceptions import DataError, SparsembleWarning

MAX_REFITS = 100_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Stability:
    """Each variable's share of refits, for the real response and for permuted ones.

    Attributes
    ----------
    variables : ndarray of str
        The names, in table order.
    shares : ndarray of shape (n_features,)
        The share of refits that use each variable.
    permuted_shares : ndarray of shape (n_permutations, n_features)
        The same for each permuted response.
    always_included : ndarray of bool
        The variables that every refit was told to use. They are never above chance.
    n_subsamples : int
        The number of refits behind each share.
    """

    variables: NDArray[np.object_]
    shares: Floats
    permuted_shares: Floats
    always_included: Bools
    n_subsamples: int

    def __repr__(self) -> str:
        return f"Stability(chance_level={self.chance_level:.3g}, {self.above_chance.sum()} variables above)"

    @property
    def chance_level(self) -> float:
        """The highest share that any variable reached for any permuted response."""
        return float(self.permuted_shares[:, ~self.always_included].max(initial=0))

    @property
    def above_chance(self) -> Bools:
        """Whether each variable's share exceeds `chance_level`."""
        return (self.shares > self.chance_level) & ~self.always_included

    def summary(self) -> pd.DataFrame:
        """Return the variables that the refits were free to choose, highest share first.

        Returns
        -------
        DataFrame
            `variable`; its `share` of refits; `permuted_share`, the mean share of the variable of the same
            rank for a permuted response; and `above_chance`.
        """
        free = np.flatnonzero(~self.always_included)
        order = free[np.argsort(-self.shares[free], kind="stable")]
        return pd.DataFrame(
            {
                "variable": self.variables[order],
                "share": self.shares[order],
                "permuted_share": np.sort(self.permuted_shares[:, free]).mean(axis=0)[::-1],
                "above_chance": self.above_chance[order],
            }
        )


@restoring_warning_filters
def stability(
    estimator: TableEstimator,
    X: TableLike,
    y: ArrayLike | Response,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    frequency_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    n_subsamples: int = 50,
    n_permutations: int = 9,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> Stability:
    """Refit on random halves of the rows, and count how often each variable is used.

    The same is done for permuted responses. If the response is unrelated to every variable, the chance
    that any variable exceeds their highest share is at most ``1 / (n_permutations + 1)``.

    Parameters
    ----------
    estimator : estimator
        A sparsemble ensemble or selector, fitted or not. It is left unchanged; each copy is tuned afresh.
    X, y
        As for `assess`.
    groups : array-like of shape (n_samples,), default=None
        The subject of each row. Halves hold whole subjects, and a subject's responses are permuted together.
    sample_weight, frequency_weight, exposure : array-like of shape (n_samples,), default=None
        As for an ensemble's `fit`. They are permuted with the response.
    strata : array-like of shape (n_samples,), default=None
        Each row's matched set or stratum, within which its response is permuted.
    n_subsamples : int, default=50
        The number of refits for each response.
    n_permutations : int, default=9
        The number of permuted responses. There are ``n_subsamples * (n_permutations + 1)`` refits in all.
    n_jobs : int, default=None
        The number of workers.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the halves and permutations, and of the estimator if it has none of its own.

    Returns
    -------
    Stability
    """
    check_type("estimator", estimator, TableEstimator, "one of sparsemble's own")
    check_integer("n_subsamples", n_subsamples, low=2, high=MAX_REFITS // 2)
    check_integer("n_permutations", n_permutations, high=MAX_REFITS // n_subsamples - 1)
    sample = read_sample(
        estimator,
        X,
        y,
        groups=groups,
        sample_weight=sample_weight,
        frequency_weight=frequency_weight,
        exposure=exposure,
        strata=strata,
    )
    if len(counted := sample.response.counted) < len(sample.response):
        sample = sample.take(counted)
    if len(counted) < 4:
        raise DataError(f"Refits on halves need at least 4 rows, and there are {len(counted)}. Add more.")
    names = sample.variable_names
    forced = find_variables("always_include", estimator.always_include, Encoding(names))
    if estimator.treatment is not None:
        forced = np.append(forced, split_treatment(estimator.treatment, names)[0])

    seeds = task_seeds(random_state, n_permutations + 1)
    responses = [sample.response] + [_permuted(sample.response, seed) for seed in seeds[1:]]
    tasks = [
        (response, rows, seed)
        for response, y_seed in enumerate(seeds)
        for rows, seed in _halves(responses[response], n_subsamples, y_seed)
    ]
    shared, counts = (estimator, sample, responses), np.zeros((len(responses), len(names)))
    # A level that one half lacks is no fault of the data.
    with ignoring_warnings(SparsembleWarning):
        used = run_tasks(_used, tasks, shared=shared, n_jobs=n_jobs, label="Refitting", prefer="processes")
        for (response, _, _), variables in zip(tasks, used, strict=True):
            counts[response, variables] += 1
    return Stability(
        variables=np.array(names, dtype=object),
        shares=counts[0] / n_subsamples,
        permuted_shares=counts[1:] / n_subsamples,
        always_included=np.isin(np.arange(len(names)), forced),
        n_subsamples=int(n_subsamples),
    )


def _permuted(response: Response, seed: int) -> Response:
    """Shuffle the subjects, and the rows within each, inside each stratum.

    A plain shuffle would lose the likeness of one subject's responses, and set the level too low.
    """
    rng, units, strata = np.random.default_rng(seed), response.units, response.stratum_codes
    sources = np.lexsort((rng.random(len(units)), rng.permutation(units.max() + 1)[units], strata))
    order = np.empty_like(sources)
    order[np.lexsort((units, strata))] = sources
    return response.permuted(order)


def _halves(response: Response, count: int, seed: int) -> list[tuple[Ints, int]]:
    """Return subsamples in complementary pairs, so that all rows count alike, each with a seed."""
    halves = (
        (rows, own)
        for own in task_seeds(seed, count)
        for rows, _ in make_splits(2, response, random_state=own)
    )
    return list(islice(halves, count))


def _used(
    estimator: TableEstimator, sample: Sample, responses: list[Response], task: tuple[int, Ints, int]
) -> Ints:
    response, rows, seed = task
    model = refit(estimator, replace(sample, response=responses[response]).take(rows), seed)
    return np.empty(0, dtype=np.int64) if model is None else fitted_model(model).used_variables
