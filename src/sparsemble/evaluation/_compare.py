"""Many methods on the same outer folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from sparsemble._methods import BASELINE, build, default_methods
from sparsemble._outcomes import ByRow, Outcome, Response
from sparsemble._parallel import restoring_warning_filters, run_tasks, task_seeds
from sparsemble._settings import as_values
from sparsemble._typing import RandomState, Splitter, TableLike
from sparsemble._validation.splits import Split
from sparsemble.evaluation._comparison_table import COVARIATES, comparison_table
from sparsemble.evaluation._contenders import Contender, covariates_alone
from sparsemble.evaluation._refit import Sample
from sparsemble.evaluation._rounds import Rounds, draw_rounds
from sparsemble.evaluation._trial import run_trial
from sparsemble.exceptions import DataError, SettingError

# Methods are told apart if they differ by more than so many standard errors.
_CLEAR = 2.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison:
    """The held-out errors of several methods: mean squared error, log loss, or mean deviance.

    Attributes
    ----------
    table : DataFrame
        A row for each `method`, best first: its `error`; the `spread` (standard deviation) of the folds'
        errors; the `standard_error` over rows or groups; the paired `difference` from the best and its
        `difference_standard_error`; `beats_mean`, by the rule of `Assessment.beats_baseline`; an ensemble's
        mean single `model_error`; the mean number of `variables` used; the median CPU `seconds` of one fit
        with its tuning; and `failure`, the reason that a method has no figures, or empty text. With
        `always_include` there are also `beats_covariates`, and the `gain_over_covariates` with the
        `gain_lower` and `gain_upper` ends of its 95% interval.
    errors : DataFrame
        The error of each method (columns) on each fold of each repeat (rows).
    classes : ndarray or None
        The labels, or None if the response has none.
    """

    table: pd.DataFrame
    errors: pd.DataFrame
    classes: NDArray[Any] | None
    _rounds: Rounds
    _covariates: Sequence[str]
    # Whether the gains were judged within sites.
    _is_within: bool

    def __repr__(self) -> str:
        return self.table.to_string(index=False, float_format="{:.4g}".format)

    @property
    def verdict(self) -> str:
        """What the table shows, in a sentence or two."""
        best, others = self.table.iloc[0], self.table.iloc[1:]
        where = " within groups" * self._is_within
        if not self.table["beats_mean"].any():
            return f"No method is clearly better than predicting {outcome_of(self).baseline_name}{where}."
        if self._covariates and not self.table["beats_covariates"].any():
            return f"Every method is no better than the covariates{where}: none has a gain clear of chance."
        close = others.loc[others["difference"] <= _CLEAR * others["difference_standard_error"], "method"]
        if close.empty:
            return f"{best['method']} has the least error, by more than two standard errors."
        return (
            f"{best['method']} has the least error. Within two standard errors: {', '.join(map(str, close))}."
        )


def setting_of(comparison: Comparison) -> tuple[Rounds, Sequence[str], bool]:
    """Return the rounds, the names of any covariates, and whether gains were judged within sites."""
    return comparison._rounds, comparison._covariates, comparison._is_within


def outcome_of(comparison: Comparison) -> Outcome:
    """Return the outcome whose errors were compared."""
    return comparison._rounds.held_out.response.outcome


@restoring_warning_filters
def compare(
    X: TableLike,
    y: Any,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    family: str = "auto",
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    always_include: Any = None,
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
    strata : array-like of shape (n_samples,), default=None
        Each row's matched set or stratum, as for an ensemble's `fit`. No fold divides a matched set.
    family : str, default="auto"
        "gaussian", "binomial", "multinomial", "poisson", "gamma", "lognormal" or "cox". "auto" tells numbers,
        two values, text labels and censored times apart. Counts, amounts and classes coded 1, 2, 3 must be
        asked for.
    methods : sequence of str, or mapping of str to estimator, default=None
        None runs "best-split", "best-subset", "stepwise-split", "split-lasso", "split-elastic-net",
        "random-glm", "blend", "stepwise", "lasso", "elastic-net", "ridge", "pls", "random-forest",
        "extra-trees" and, if it is installed, "xgboost", as far as they can learn the response. A mapping
        names estimators of your own, or any of those names. "mean" always runs.
    always_include : sequence of str or int, default=None
        Covariates, by name, pattern or position. A regression on them alone runs as "covariates". Methods
        that have this setting are given it; to the others they are variables like the rest.
    cv : int, splitter or iterable of splits, default=5
        The outer folds. A number gives shuffled folds that share out classes or events.
    n_repeats : int, default=None
        How often a number of folds is drawn. None is 3 up to 300 rows, and otherwise 1, or 1 if
        every fold is a single group.
    n_jobs : int, default=None
        The number of workers.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the folds, and of every method that has none of its own.

    Returns
    -------
    Comparison
    """
    by_row = ByRow(groups=groups, sample_weight=sample_weight, exposure=exposure, strata=strata)
    sample = Sample.read(X, y, family=family, **by_row)
    response = sample.response
    contenders = _contenders(_estimators(methods, response), sample, always_include)
    # A fault of the table is raised here, once, and not taken for the failure of every method.
    build(BASELINE, response).fit(sample.X, response)
    splits = draw_rounds(cv, response, n_repeats, random_state)
    if not all(response.take(train).can_learn for train, _ in splits):
        raise DataError(
            "A fold's training rows all have the same response, so no method can learn from them. "
            "Add rows, or subjects, with other values."
        )

    resamples = list(zip(splits, task_seeds(random_state, len(splits)), strict=True))
    tasks = [(name, *resample) for resample in resamples for name in contenders]
    shared = (contenders, sample)
    outcomes = list(
        run_tasks(_try, tasks, shared=shared, n_jobs=n_jobs, label="Comparing", prefer="processes")
    )
    by_method = {name: outcomes[k :: len(contenders)] for k, name in enumerate(contenders)}

    rounds = Rounds.of(sample.judged, splits)
    repeats = pd.Series(rounds.repeats + 1).groupby(rounds.held_out.folds).first()
    errors = pd.DataFrame(
        {name: [np.nan if isinstance(t, str) else t.error for t in by_method[name]] for name in by_method},
        index=pd.MultiIndex.from_arrays(
            [repeats, repeats.groupby(repeats).cumcount() + 1], names=["repeat", "fold"]
        ),
    )
    names = sample.variable_names
    covariates = [names[j] for one in contenders.values() for j in one.only]
    table = comparison_table(by_method, rounds, bool(covariates))
    null = np.concatenate([trial.scores for trial in by_method[BASELINE]], axis=-1)
    return Comparison(
        table=table,
        errors=errors[table["method"].tolist()],
        classes=response.outcome.labels,
        _rounds=rounds,
        _covariates=covariates,
        _is_within=rounds.gain_within(null, null) is not None,
    )


def _estimators(methods: Any, response: Response) -> dict[str, Any]:
    if methods is None:
        return default_methods(response)
    if not isinstance(methods, Mapping):
        methods = {str(name): str(name) for name in as_values("methods", methods)}
    if methods.get(BASELINE, BASELINE) != BASELINE:
        raise SettingError(f"The name {BASELINE!r} belongs to the baseline. Give your method another.")
    wanted = {**methods, BASELINE: BASELINE}
    return {name: build(one, response) if isinstance(one, str) else one for name, one in wanted.items()}


def _contenders(estimators: dict[str, Any], sample: Sample, always_include: Any) -> dict[str, Contender]:
    contenders = {name: Contender(estimator) for name, estimator in estimators.items()}
    if always_include is None:
        return contenders
    if COVARIATES in estimators:
        raise SettingError(f"The name {COVARIATES!r} belongs to always_include. Give your method another.")
    for name, estimator in estimators.items():
        if "always_include" in estimator.get_params(deep=False):
            contenders[name] = Contender(clone(estimator).set_params(always_include=always_include))
    covariates = covariates_alone(None, sample, always_include)
    return contenders if covariates is None else contenders | {COVARIATES: covariates}


def _try(contenders: dict[str, Contender], sample: Sample, task: tuple[str, Split, int]) -> Any:
    """Return a method's trial, or the reason that it failed."""
    name, split, seed = task
    try:
        return run_trial(contenders[name].estimator, contenders[name].shown(sample), split, seed)[0]
    except Exception as error:
        return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
