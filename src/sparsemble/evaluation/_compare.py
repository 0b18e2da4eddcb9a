"""Many methods on the same outer folds."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone

from sparsemble._estimator.foreign import seeded
from sparsemble._methods import BASELINE, build, default_methods
from sparsemble._outcomes import ByRow, Outcome, Response
from sparsemble._parallel import restoring_warning_filters, run_tasks, task_seeds
from sparsemble._settings import as_values
from sparsemble._typing import RandomState, Splitter, TableLike
from sparsemble._validation.splits import Split
from sparsemble.evaluation._refit import (
    Candidate,
    Sample,
    Trial,
    covariates_alone,
    null_scores,
    on_training_rows,
    run_trial,
)
from sparsemble.evaluation._rounds import Rounds, draw_rounds
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning

# Methods are told apart if they differ by more than so many standard errors.
_CLEAR = 2.0
COVARIATES = "covariates"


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
    def _outcome(self) -> Outcome:
        return self._rounds.held_out.response.outcome

    @property
    def _close(self) -> pd.DataFrame:
        """The rows of the best method, and of those that the data cannot tell from it."""
        return self.table[self.table["difference"] <= _CLEAR * self.table["difference_standard_error"]]

    @property
    def verdict(self) -> str:
        """What the table shows, in a sentence or two."""
        best, close = self.table["method"].iloc[0], self._close["method"].iloc[1:]
        where = " within groups" * self._is_within
        if not self.table["beats_mean"].any():
            return f"No method is shown to be better than predicting {self._outcome.baseline_name}{where}."
        if self._covariates and not self.table["beats_covariates"].any():
            return (
                f"No method is shown to be better than the covariates{where}: chance could explain each gain."
            )
        if close.empty:
            return f"{best} has the least error, by more than two standard errors."
        return f"{best} has the least error. Within two standard errors: {', '.join(map(str, close))}."


@restoring_warning_filters
def compare(
    X: TableLike,
    y: ArrayLike | Response,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    frequency_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    family: str = "auto",
    methods: Sequence[str] | Mapping[str, str | BaseEstimator] | None = None,
    always_include: Sequence[str | int] | None = None,
    transforms: str | Sequence[str] | None = None,
    gaps: str | Sequence[str] = "auto",
    treatment: str | int | None = None,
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
    groups, sample_weight, frequency_weight, exposure, strata
        As for `assess`.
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
    transforms, gaps, treatment
        As in `BestSplitRegressor`. Every method that is asked for by name is given them.
    cv, n_repeats, n_jobs
        As for `assess`.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the folds, and of every method that has none of its own.

    Returns
    -------
    Comparison
    """
    by_row = ByRow(
        groups=groups,
        sample_weight=sample_weight,
        frequency_weight=frequency_weight,
        exposure=exposure,
        strata=strata,
    )
    sample = Sample.read(X, y, family=family, **by_row)
    response = sample.response
    shared = {"transforms": transforms, "gaps": gaps, "treatment": treatment}
    estimators = _estimators(methods, response, random_state, shared)
    candidates = _candidates(estimators, sample, shared | {"always_include": always_include})
    # A fault of the table is raised here, once, and not taken for the failure of every method.
    build(BASELINE, response).set_params(**shared).fit(sample.X, response)
    splits = draw_rounds(cv, response, n_repeats, random_state)
    if not all(response.take(train).can_learn for train, _ in splits):
        raise DataError(
            "A fold's training rows all have the same response, so no method can learn from them. "
            "Add rows, or subjects, with other values."
        )

    folds = list(zip(splits, task_seeds(random_state, len(splits)), strict=True))
    tasks, known = [(name, *fold) for fold in folds for name in candidates], (candidates, sample)
    trials = list(run_tasks(_try, tasks, shared=known, n_jobs=n_jobs, label="Comparing", prefer="processes"))
    by_method = {name: trials[k :: len(candidates)] for k, name in enumerate(candidates)}

    rounds = Rounds.of(sample.judged, splits)
    repeats = pd.Series(rounds.repeats + 1).groupby(rounds.held_out.folds).first()
    errors = pd.DataFrame(
        {name: [np.nan if isinstance(t, str) else t.error for t in by_method[name]] for name in by_method},
        index=pd.MultiIndex.from_arrays(
            [repeats, repeats.groupby(repeats).cumcount() + 1], names=["repeat", "fold"]
        ),
    )
    covariates = [sample.variable_names[j] for one in candidates.values() for j in one.only]
    table = _table(by_method, rounds, splits, sample.judged, bool(covariates))
    null = null_scores(sample.judged, len(rounds.repeats))
    return Comparison(
        table=table,
        errors=errors[table["method"].tolist()],
        classes=response.outcome.labels,
        _rounds=rounds,
        _covariates=covariates,
        _is_within=rounds.gain_within(null, null) is not None,
    )


def _estimators(
    methods: object, response: Response, seed: RandomState, shared: Mapping[str, Any]
) -> dict[str, BaseEstimator]:
    if methods is None:
        methods = list(default_methods(response))
    if not isinstance(methods, Mapping):
        methods = {str(name): str(name) for name in as_values("methods", methods)}
    if methods.get(BASELINE, BASELINE) != BASELINE:
        raise SettingError(f"The name {BASELINE!r} belongs to the baseline. Give your method another.")
    # Seeded as the command `fit` seeds it, a method has the same error there and here.
    seed = seed if isinstance(seed, Integral) else None
    wanted = {**methods, BASELINE: BASELINE}
    return {
        k: seeded(_given(build(one, response), shared), seed) if isinstance(one, str) else one
        for k, one in wanted.items()
    }


def _given(estimator: BaseEstimator, settings: Mapping[str, Any]) -> BaseEstimator:
    """Return the estimator with those of the settings that it has. Trees need no others."""
    return estimator.set_params(
        **{k: v for k, v in settings.items() if k in estimator.get_params(deep=False)}
    )


def _candidates(
    estimators: dict[str, BaseEstimator], sample: Sample, settings: Mapping[str, Any]
) -> dict[str, Candidate]:
    candidates = {name: Candidate(estimator) for name, estimator in estimators.items()}
    if (always_include := settings["always_include"]) is None and settings["treatment"] is None:
        return candidates
    if COVARIATES in estimators:
        raise SettingError(f"The name {COVARIATES!r} belongs to always_include. Give your method another.")
    for name, estimator in estimators.items():
        if always_include is not None and "always_include" in estimator.get_params(deep=False):
            candidates[name] = Candidate(clone(estimator).set_params(always_include=always_include))
    covariates = covariates_alone(sample, settings)
    return candidates if covariates is None else candidates | {COVARIATES: covariates}


def _try(candidates: dict[str, Candidate], sample: Sample, task: tuple[str, Split, int]) -> Trial | str:
    """Return a method's trial, or the reason that it failed."""
    name, split, seed = task
    try:
        estimator, shown = candidates[name].estimator, candidates[name].shown(sample)
        return run_trial(estimator, shown, split, seed, with_training=COVARIATES in candidates)[0]
    except Exception as error:
        return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


def _table(
    by_method: dict[str, list[Trial | str]],
    rounds: Rounds,
    splits: list[Split],
    response: Response,
    has_covariates: bool,
) -> pd.DataFrame:
    """Return a row for each method, best first. A trial that failed is the text of its reason."""
    failures = {name: t for name, trials in by_method.items() for t in trials if isinstance(t, str)}
    for name in failures.keys() & {BASELINE, *[COVARIATES] * has_covariates}:
        raise DataError(f"Even the {name} cannot be assessed. {failures[name]}")
    for name, reason in failures.items():
        warnings.warn(f"{name} failed, and has no figures. {reason}", SparsembleWarning, stacklevel=4)
    done = {name: cast(list[Trial], own) for name, own in by_method.items() if name not in failures}
    scores = {name: np.concatenate([trial.scores for trial in own], axis=-1) for name, own in done.items()}
    held_out = rounds.held_out
    errors = {name: held_out.errors(own) for name, own in scores.items()}
    ranking = sorted(errors, key=lambda name: float(held_out.mean(errors[name])))
    sizes, rows = np.bincount(held_out.folds, held_out.response.weights), []
    for name in ranking:
        trials, behind = done[name], errors[name] - errors[ranking[0]]
        row = {
            "method": name,
            "error": float(held_out.mean(errors[name])),
            "spread": pd.Series([trial.error for trial in trials]).std(),
            "standard_error": rounds.standard_error(errors[name]),
            "difference": float(held_out.mean(behind)),
            "difference_standard_error": rounds.standard_error(behind),
            "beats_mean": rounds.deciding_gain(scores[name], scores[BASELINE]).is_clear,
            "model_error": np.average([trial.model_error for trial in trials], weights=sizes),
            "variables": np.mean([trial.n_variables for trial in trials]),
            "seconds": np.median([trial.seconds for trial in trials]),
            "failure": "",
        }
        if has_covariates:
            training = on_training_rows(trials[rounds.first_folds], splits[rounds.first_folds], response)
            factor = rounds.error_with_more_rows(scores[name], scores[BASELINE], training)
            gain = rounds.deciding_gain(scores[name], scores[COVARIATES])
            gain = gain if name == COVARIATES else gain.with_more_rows(factor)
            row |= {"beats_covariates": gain.is_clear, "gain_over_covariates": gain.value}
            row |= {"gain_lower": gain.lower, "gain_upper": gain.upper}
        rows.append(row)
    lost = {"beats_mean": False, "beats_covariates": False}
    rows += [{"method": name, "failure": reason, **lost} for name, reason in failures.items()]
    return pd.DataFrame(rows, columns=list(rows[0]))
