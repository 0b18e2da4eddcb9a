"""A cross-validation around the whole of fitting and tuning."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._outcomes import Cutoffs, Outcome, Predicted
from sparsemble._parallel import restoring_warning_filters, task_seeds
from sparsemble._typing import Floats, Ints, RandomState, Splitter, TableLike
from sparsemble._validation.splits import Split
from sparsemble.evaluation._assessment import Assessment
from sparsemble.evaluation._cohort import variable_shares
from sparsemble.evaluation._contenders import Contender, covariates_alone, without_blocks
from sparsemble.evaluation._evidence import Evidence, Rival
from sparsemble.evaluation._refit import Sample, fitted_outcome, read_sample, refit, run_refits, scores_of
from sparsemble.evaluation._rounds import Rounds, draw_rounds
from sparsemble.evaluation._subgroups import read_divisions
from sparsemble.exceptions import DataError
from sparsemble.linear_model._base import EnsembleEstimator


class _Scored(NamedTuple):
    """What a refit gives a fold's rows: the ensemble, any single models, and the outcome as it was fitted."""

    scores: Floats
    singles: Floats | None
    outcome: Outcome


@restoring_warning_filters
def assess(
    estimator: Any,
    X: TableLike,
    y: Any,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    cv: Splitter = 5,
    n_repeats: int | None = 1,
    blocks: Mapping[str, Any] | None = None,
    by: ArrayLike | None = None,
    threshold: float | None = None,
    horizon: float | None = None,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> Assessment:
    """Measure the error on held-out rows, beside that of a model with no variables.

    A fresh copy of the estimator is fitted to each fold's training rows, so that imputation, scaling and
    tuning never see the rows that score them. A fold whose training response is constant predicts the mean.
    If the estimator has `always_include`, a regression on those covariates alone meets the same folds.

    Parameters
    ----------
    estimator : estimator
        A regressor, a classifier or a survival model, fitted or not. It is left unchanged.
    X : array-like or DataFrame of shape (n_samples, n_features)
        Predictors.
    y : array-like of shape (n_samples,)
        The response.
    groups : array-like of shape (n_samples,), default=None
        The subject of each row. No subject straddles a fold. Every part of the estimator that has folds
        of its own receives them, in a pipeline or a search too. Few, large groups are taken as sites.
    sample_weight, exposure : array-like of shape (n_samples,), default=None
        As for an ensemble's `fit`. The errors are weighted too.
    strata : array-like of shape (n_samples,), default=None
        Each row's matched set or stratum, as for an ensemble's `fit`. No fold divides a matched set.
    cv : int, splitter or iterable of splits, default=5
        A number gives shuffled folds that share out classes or events, and fewer if the rows are too few.
    n_repeats : int or None, default=1
        How often a number of folds is drawn. None is 3 up to 300 rows, and otherwise 1, as in `compare`.
    blocks : mapping of str to columns, default=None
        Names for sets of columns, as in ``{"protein": "protein_*"}``. The estimator is refitted without each.
    by : array-like of shape (n_samples,), default=None
        A label for each row, by which to give results.
    threshold : float, default=None
        For classes, the probability above which a row is called positive. None is 0.5.
    horizon : float, default=None
        For a censored time, the time at which risks are judged. None is the median time, rounded.
    n_jobs : int, default=None
        The number of workers.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the folds, and of the estimator if it has none of its own.

    Returns
    -------
    Assessment
    """
    sample = read_sample(
        estimator, X, y, groups=groups, sample_weight=sample_weight, exposure=exposure, strata=strata
    )
    response = sample.judged
    if (n_rows := len(response.counted)) < 3:
        raise DataError(f"Holding rows out needs at least 3, and there are {n_rows}. Add more data.")
    cutoffs = response.outcome.cutoffs(response, Cutoffs(threshold, horizon))
    divisions = read_divisions(groups, by, len(response))
    covariates, reduced = covariates_alone(estimator, sample), without_blocks(estimator, sample, blocks)
    contenders = [Contender(estimator), *reduced.values(), *filter(None, [covariates])]

    splits = draw_rounds(cv, response, n_repeats, random_state)
    folds = list(zip(splits, task_seeds(random_state, len(splits)), strict=True))
    tasks = [(k, *fold) for k in range(len(contenders)) for fold in folds]
    scored = run_refits(_score_fold, tasks, shared=(contenders, sample), n_jobs=n_jobs, label="Assessing")

    rounds = Rounds.of(response, splits)
    rounds = rounds.take(order := np.argsort(rounds.held_out.rows, kind="stable"))

    def stacked(parts: Sequence[Floats]) -> Floats:
        return np.concatenate(parts, axis=-1)[..., order]

    def predicted(k: int) -> Predicted:
        scores, _, fitted = zip(*scored[k * len(folds) : (k + 1) * len(folds)], strict=True)
        return Predicted(rounds.held_out.response, stacked(scores), rounds.held_out.folds, fitted, cutoffs)

    singles = _single_models(scored[: len(folds)]) if isinstance(estimator, EnsembleEstimator) else None
    evidence = Evidence(
        rounds=rounds,
        predicted=predicted(0),
        baseline_scores=stacked([_null_scores(sample, split) for split in splits]),
        model_scores=None if singles is None else stacked(singles),
        covariates=None if covariates is None else Rival(predicted(len(contenders) - 1), covariates.only),
        blocks={
            name: Rival(predicted(k), one.hidden, _share(estimator, sample, one.hidden))
            for k, (name, one) in enumerate(reduced.items(), start=1)
        },
        variable_names=sample.variable_names,
        row_labels=sample.row_labels,
        divisions=divisions,
    )
    return Assessment(evidence)


def _score_fold(contenders: list[Contender], sample: Sample, task: tuple[int, Split, int]) -> _Scored:
    k, split, seed = task
    train = contenders[k].shown(sample.take(split[0]))
    if (model := refit(contenders[k].estimator, train, seed)) is None:
        return _Scored(_null_scores(sample, split), None, sample.judged.outcome)
    return _Scored(
        *scores_of(model, contenders[k].shown(sample.take(split[1]))), fitted_outcome(model, train)
    )


def _share(estimator: Any, sample: Sample, variables: Ints) -> float:
    """Return the variables' share of the estimator, if it was fitted to a table of these columns."""
    if not isinstance(estimator, TableEstimator) or not estimator.__sklearn_is_fitted__():
        return np.nan
    fitted = fitted_model(estimator)
    is_same_table = fitted.encoding.names == sample.variable_names
    return float(variable_shares(fitted)[variables].sum()) if is_same_table else np.nan


def _null_scores(sample: Sample, split: Split) -> Floats:
    null = sample.judged.take(split[0]).loss.null_scores()
    return np.tile(null[:, np.newaxis], len(split[1]))


def _single_models(folds: Sequence[_Scored]) -> list[Floats] | None:
    """Return each fold's single models, if all have as many. Where nothing was learnt, they are alike."""
    if len(counts := {len(fold.singles) for fold in folds if fold.singles is not None}) != 1:
        return None
    return [np.array([fold.scores] * max(counts)) if fold.singles is None else fold.singles for fold in folds]
