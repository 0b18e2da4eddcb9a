"""Many methods on the same outer folds."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sparsemble._families import ALL_TASKS, Response, Task, Words
from sparsemble._methods import BASELINE, build, default_methods
from sparsemble._parallel import restoring_warning_filters, run_tasks, task_seeds
from sparsemble._settings import as_values, check_flag, check_integer
from sparsemble._typing import Floats, RandomState, Splitter, TableLike
from sparsemble._validation.held_out import HeldOut
from sparsemble._validation.splits import Split, make_splits
from sparsemble.evaluation._refit import Sample
from sparsemble.evaluation._trial import Trial, run_trial
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning

MAX_REPEATS = 1000
# With more rows than this, one round of folds is steady enough.
_FEW_ROWS = 300
_REPEATS_FOR_FEW_ROWS = 3
# How many standard errors make a difference clear.
_CLEAR = 2.0
# A fit shrunk almost to the mean differs from it by tiny amounts, whose standard error is tinier still.
_LEAST_GAIN = 0.01
_COLUMNS = [
    *("method", "error", "spread", "standard_error", "difference", "difference_standard_error"),
    *("beats_mean", "model_error", "variables", "seconds", "failure"),
]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison:
    """The held-out errors of several methods: mean squared error, log loss, or mean deviance.

    Attributes
    ----------
    table : DataFrame
        A row for each `method`, best first: its `error`; the `spread` (standard deviation) of the folds'
        errors; the `standard_error` over rows or groups; the paired `difference` from the best and its
        `difference_standard_error`; `beats_mean`, true if the error is below the mean's by more than 1% and
        by two standard errors of their paired difference; an ensemble's mean single `model_error`; the mean
        number of `variables` used; the median CPU `seconds` of one fit with its tuning; and `failure`, the
        reason that a method has no figures, or empty text.
    errors : DataFrame
        The error of each method (columns) on each fold of each repeat (rows).
    classes : ndarray or None
        The labels, or None if the response has none.
    """

    table: pd.DataFrame
    errors: pd.DataFrame
    classes: NDArray[Any] | None
    _words: Words

    def __repr__(self) -> str:
        return self.table.to_string(index=False, float_format="{:.4g}".format)

    @property
    def verdict(self) -> str:
        """What the table shows, in a sentence or two."""
        best, others = self.table.iloc[0], self.table.iloc[1:]
        if not self.table["beats_mean"].any():
            return f"No method is clearly better than predicting {self._words.baseline}."
        close = others.loc[others["difference"] <= _CLEAR * others["difference_standard_error"], "method"]
        if close.empty:
            return f"{best['method']} has the least error, by more than two standard errors."
        return (
            f"{best['method']} has the least error. Within two standard errors: {', '.join(map(str, close))}."
        )


def words_of(comparison: Comparison) -> Words:
    """Return the terms of the family whose errors were compared."""
    return comparison._words


@restoring_warning_filters
def compare(
    X: TableLike,
    y: Any,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    family: str = "auto",
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    binary: bool | None = None,
    cv: Splitter = 5,
    n_repeats: int | None = None,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> Comparison:
    """Compare methods by repeated cross-validation, with all tuning, scaling and imputation inside it.

    Every method meets the same folds. One that fails is reported, and the rest go on.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_samples, n_features)
        Predictors, which may have gaps and factors.
    y : array-like of shape (n_samples,)
        The response.
    groups : array-like of shape (n_samples,), default=None
        The subject of each row. No subject straddles a fold, outer or inner.
    sample_weight, exposure : array-like of shape (n_samples,), default=None
        As for an ensemble's `fit`. The errors are weighted too.
    family : str, default="auto"
        "gaussian", "binomial", "multinomial", "poisson", "gamma", "lognormal" or "cox".
        "auto" tells numbers, two values,
        text labels and censored times apart. Counts, amounts and classes coded 1, 2, 3 must be asked for.
    methods : sequence of str, or mapping of str to estimator, default=None
        None runs "best-split", "best-subset", "stepwise-split", "split-lasso",
        "split-elastic-net", "random-glm", "stepwise", "lasso", "elastic-net", "ridge", "pls",
        "random-forest" and, if it is installed, "xgboost", as far as they can learn the response. A mapping
        names estimators of your own, or any of those names. "mean" always runs.
    binary : bool, default=None
        Whether to classify. None leaves that to `family`.
    cv : int, splitter or iterable of splits, default=5
        The outer folds. A number gives shuffled folds that share out classes or events.
    n_repeats : int, default=None
        How often a number of folds is drawn. None is 3 up to 300 rows, and otherwise 1.
    n_jobs : int, default=None
        The number of workers.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the folds, and of every method that has none of its own.

    Returns
    -------
    Comparison
    """
    by_row = {"sample_weight": sample_weight, "exposure": exposure}
    sample = Sample.read(X, y, groups, family=family, tasks=_tasks(binary), **by_row)
    response = sample.response
    estimators = _estimators(methods, response)
    # A fault of the table is raised here, once, and not taken for the failure of every method.
    build(BASELINE, response).fit(sample.X, response)
    split_seed, fit_seed = task_seeds(random_state, 2)
    repeats = _repeated_splits(sample, cv, n_repeats, split_seed)
    splits = [split for repeat in repeats for split in repeat]
    if not all(response.family.can_learn(response.take(train)) for train, _ in splits):
        raise DataError(
            "A fold's training rows all have the same response, so no method can learn from them. "
            "Add rows, or subjects, with other values."
        )

    resamples = list(zip(splits, task_seeds(fit_seed, len(splits)), strict=True))
    tasks = [(name, *resample) for resample in resamples for name in estimators]
    shared = (estimators, sample)
    outcomes = list(
        run_tasks(_try, tasks, shared=shared, n_jobs=n_jobs, label="Comparing", prefer="processes")
    )
    by_method = {name: outcomes[k :: len(estimators)] for k, name in enumerate(estimators)}

    index = [(r + 1, k + 1) for r, repeat in enumerate(repeats) for k in range(len(repeat))]
    errors = pd.DataFrame(
        {name: [np.nan if isinstance(t, str) else t.error for t in by_method[name]] for name in by_method},
        index=pd.MultiIndex.from_tuples(index, names=["repeat", "fold"]),
    )
    table = _table(by_method, HeldOut.of(response, splits, sample.groups))
    ranked = errors[table["method"].tolist()]
    return Comparison(
        table=table, errors=ranked, classes=response.family.labels, _words=response.family.words
    )


def _tasks(binary: bool | None) -> list[Task]:
    is_wanted = None if binary is None else check_flag("binary", binary)
    return [task for task in ALL_TASKS if is_wanted in (None, task == "classification")]


def _estimators(methods: Any, response: Response) -> dict[str, Any]:
    if methods is None:
        return default_methods(response)
    if not isinstance(methods, Mapping):
        methods = {str(name): str(name) for name in as_values("methods", methods)}
    if methods.get(BASELINE, BASELINE) != BASELINE:
        raise SettingError(f"The name {BASELINE!r} belongs to the baseline. Give your method another.")
    wanted = {**methods, BASELINE: BASELINE}
    return {name: build(one, response) if isinstance(one, str) else one for name, one in wanted.items()}


def _repeated_splits(sample: Sample, cv: Splitter, n_repeats: int | None, seed: int) -> list[list[Split]]:
    is_count = isinstance(cv, Integral)
    if n_repeats is None:
        n_repeats = _REPEATS_FOR_FEW_ROWS if is_count and len(sample.response.counted) <= _FEW_ROWS else 1
    if check_integer("n_repeats", n_repeats, high=MAX_REPEATS) > 1 and not is_count:
        raise SettingError("n_repeats needs cv to be a number of folds. Let your splitter do the repeating.")
    return [
        make_splits(cv, sample.response, sample.groups, random_state=repeat_seed)
        for repeat_seed in task_seeds(seed, n_repeats)
    ]


def _try(estimators: dict[str, Any], sample: Sample, task: tuple[str, Split, int]) -> Trial | str:
    """Return a method's trial, or the reason that it failed."""
    name, split, seed = task
    try:
        return run_trial(estimators[name], sample, split, seed)[0]
    except Exception as error:
        return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


def _table(by_method: dict[str, list[Any]], held_out: HeldOut) -> pd.DataFrame:
    failures = {name: t for name, trials in by_method.items() for t in trials if isinstance(t, str)}
    if BASELINE in failures:
        raise DataError(f"Even the mean cannot be assessed. {failures[BASELINE]}")
    for name, reason in failures.items():
        warnings.warn(f"{name} failed, and has no figures. {reason}", SparsembleWarning, stacklevel=4)
    errors = {
        name: np.concatenate([trial.errors for trial in trials])
        for name, trials in by_method.items()
        if name not in failures
    }
    ranking = sorted(errors, key=lambda name: float(held_out.mean(errors[name])))
    rows = [
        {"method": name, "failure": ""}
        | _paired_figures(errors[name], errors[ranking[0]], errors[BASELINE], held_out)
        | _fit_figures(by_method[name], held_out)
        for name in ranking
    ]
    rows += [{"method": name, "beats_mean": False, "failure": reason} for name, reason in failures.items()]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _paired_figures(errors: Floats, best: Floats, baseline: Floats, held_out: HeldOut) -> dict[str, Any]:
    """Summarise the held-out rows' errors. A row's repeats share a unit, so they claim no new precision."""
    gains = baseline - errors
    clear_gain = max(_CLEAR * held_out.standard_error(gains), _LEAST_GAIN * held_out.mean(baseline))
    return {
        "error": float(held_out.mean(errors)),
        "standard_error": float(held_out.standard_error(errors)),
        "difference": float(held_out.mean(errors - best)),
        "difference_standard_error": float(held_out.standard_error(errors - best)),
        "beats_mean": bool(held_out.mean(gains) > clear_gain),
    }


def _fit_figures(trials: list[Trial], held_out: HeldOut) -> dict[str, Any]:
    sizes = np.bincount(held_out.folds, held_out.response.weights)
    return {
        "spread": pd.Series([trial.error for trial in trials]).std(),
        "model_error": np.average([trial.model_error for trial in trials], weights=sizes),
        "variables": np.mean([np.nan if t.variables is None else len(t.variables) for t in trials]),
        "seconds": np.median([trial.seconds for trial in trials]),
    }
