"""The error on held-out rows, from a cross-validation around the whole of fitting and tuning."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsemble._families import Predicted
from sparsemble._parallel import restoring_warning_filters, task_seeds
from sparsemble._typing import Floats, Ints, RandomState, Splitter, TableLike
from sparsemble._validation.held_out import HeldOut
from sparsemble._validation.splits import Split, make_splits
from sparsemble.evaluation._refit import Sample, read_sample, refit, run_refits, scores_of
from sparsemble.exceptions import DataError, SettingError
from sparsemble.linear_model._base import EnsembleEstimator


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """Predictions for rows that took no part in fitting or tuning, and their errors.

    An error is the mean squared error, the log loss of classes, or the mean deviance of any other response.
    Each array has an entry for each held-out row, in table order. Rows of weight 0 are not among them.
    """

    _held_out: HeldOut
    _scores: Floats
    _baseline_scores: Floats
    _model_scores: Floats | None

    def __repr__(self) -> str:
        return f"Assessment(error={self.error:.4g}, baseline_error={self.baseline_error:.4g})"

    @property
    def rows(self) -> Ints:
        """Each row's position in the table."""
        return self._held_out.rows

    @property
    def folds(self) -> Ints:
        """The fold that held it out."""
        return self._held_out.folds

    @property
    def classes(self) -> NDArray[Any] | None:
        """The labels, or None. Of two, the second is the one that the models describe."""
        return self._held_out.response.family.labels

    @property
    def observed(self) -> Floats:
        """Its response: a number, the position of its label in `classes`, or its event and time."""
        return self._held_out.response.values

    @property
    def predictions(self) -> Floats:
        """Its predicted mean, risk score, or probability of ``classes[1]`` or of each of more classes."""
        return self._predictions(self._scores)

    @property
    def baseline_predictions(self) -> Floats:
        """The prediction of a model with no variables, such as the mean of its fold's training rows."""
        return self._predictions(self._baseline_scores)

    @property
    def model_predictions(self) -> Floats | None:
        """The rows x models predictions of the single models, if the estimator is an ensemble."""
        return None if self._model_scores is None else self._predictions(self._model_scores).swapaxes(0, 1)

    @property
    def error(self) -> float:
        """The estimator's error."""
        return float(self._held_out.mean(self._held_out.errors(self._scores)))

    @property
    def baseline_error(self) -> float:
        """The error of `baseline_predictions`."""
        return float(self._held_out.mean(self._held_out.errors(self._baseline_scores)))

    @property
    def standard_error(self) -> float:
        """The standard error of `error`, over rows or groups. It ignores that folds share training rows."""
        return float(self._held_out.standard_error(self._held_out.errors(self._scores)))

    @property
    def beats_baseline(self) -> bool:
        """Whether `error` is below `baseline_error` by more than the standard error of their difference."""
        gains = self._held_out.errors(self._baseline_scores) - self._held_out.errors(self._scores)
        return bool(self._held_out.mean(gains) > self._held_out.standard_error(gains))

    @property
    def model_errors(self) -> Floats | None:
        """The error of the first, second and later single models of the refits."""
        singles = self._model_scores
        return None if singles is None else self._held_out.mean(self._held_out.errors(singles))

    @property
    def accuracy(self) -> float | None:
        """The share of rows given the right label, or None if there are no labels."""
        return predicted(self).measure("accuracy")

    @property
    def concordance(self) -> float | None:
        """Harrell's concordance over the pairs within each fold, or None if the response is not a time."""
        return predicted(self).measure("concordance")

    @property
    def residuals(self) -> Floats:
        """Observed minus predicted or, for the lognormal family, the difference of their logarithms."""
        if self.observed.shape != self.predictions.shape:
            kind = self._held_out.response.family.words.response
            raise SettingError(f"There are no plain residuals for {kind}. Use observed and predictions.")
        return self._held_out.response.family.residuals(self.observed, self.predictions)

    def _predictions(self, scores: Floats) -> Floats:
        return self._held_out.response.family.predict(self._held_out.response.with_offset(scores))


def predicted(assessment: Assessment) -> Predicted:
    """Return the held-out rows and their scores, as a family judges them."""
    return Predicted(assessment._held_out.response, assessment._scores, assessment.folds)


def keeps_groups_whole(assessment: Assessment) -> bool:
    """Return whether some rows were held out together because they share a group."""
    return len(np.unique(assessment._held_out.units)) < len(np.unique(assessment.rows))


@restoring_warning_filters
def assess(
    estimator: Any,
    X: TableLike,
    y: Any,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    cv: Splitter = 5,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> Assessment:
    """Measure the error on held-out rows, beside that of a model with no variables.

    A fresh copy of the estimator is fitted to each fold's training rows, so that imputation, scaling and
    tuning never see the rows that score them. A fold whose training response is constant predicts the mean.

    Parameters
    ----------
    estimator : estimator
        A regressor, a classifier or a survival model, fitted or not. It is left unchanged.
    X : array-like or DataFrame of shape (n_samples, n_features)
        Predictors.
    y : array-like of shape (n_samples,)
        The response.
    groups : array-like of shape (n_samples,), default=None
        The subject of each row. No subject straddles a fold. An estimator whose `fit` takes `groups`, alone
        or at the end of a pipeline, receives them for its own folds.
    sample_weight, exposure : array-like of shape (n_samples,), default=None
        As for an ensemble's `fit`. The errors are weighted too.
    cv : int, splitter or iterable of splits, default=5
        A number gives shuffled folds that share out classes or events, and fewer if the rows are too few.
    n_jobs : int, default=None
        The number of workers.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the folds, and of the estimator if it has none of its own.

    Returns
    -------
    Assessment
    """
    sample = read_sample(estimator, X, y, groups, sample_weight=sample_weight, exposure=exposure)
    if (n_rows := len(sample.response.counted)) < 3:
        raise DataError(f"Holding rows out needs at least 3, and there are {n_rows}. Add more data.")
    splits = make_splits(cv, sample.response, sample.groups, random_state=random_state)
    tasks = list(zip(splits, task_seeds(random_state, len(splits)), strict=True))
    results = run_refits(_score_fold, tasks, shared=(estimator, sample), n_jobs=n_jobs, label="Assessing")

    held_out = HeldOut.of(sample.response, splits, sample.groups)
    order = np.argsort(held_out.rows, kind="stable")
    stacked = np.concatenate(results, axis=-1)[..., order]
    return Assessment(held_out.take(order), stacked[1], stacked[0], stacked[2:] if len(stacked) > 2 else None)


def _score_fold(estimator: Any, sample: Sample, task: tuple[Split, int]) -> Floats:
    """Return the scores that the null model, the estimator and its single models give a fold's rows."""
    (train, test), seed = task
    null = sample.response.family.null_scores(sample.response.take(train))
    n_models = estimator.n_models if isinstance(estimator, EnsembleEstimator) else 0
    model = refit(estimator, sample, train, seed)
    scores = np.tile(null[:, np.newaxis], (2 + n_models, 1, len(test)))
    if model is not None:
        scores[1], singles = scores_of(model, sample.take(test))
        scores[2:] = singles if n_models else 0.0
    return scores
