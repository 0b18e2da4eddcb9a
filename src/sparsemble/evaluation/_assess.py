"""The error on held-out rows, from a cross-validation around the whole of fitting and tuning."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from sparsemble._families.loss import LogisticLoss, SquaredLoss
from sparsemble._parallel import task_seeds
from sparsemble._typing import Floats, Ints, RandomState, Splitter, TableLike
from sparsemble._validation.folds import Split
from sparsemble._validation.splits import make_splits
from sparsemble.evaluation._refit import Sample, refit, run_refits
from sparsemble.exceptions import DataError
from sparsemble.linear_model._base import EnsembleEstimator

# Keeps the log loss of a certain and wrong prediction finite.
_LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Assessment:
    """Predictions for rows that took no part in fitting or tuning, and their errors.

    An error is the mean squared error, or for two classes the log loss. Each array has an entry for each
    held-out row, in table order.

    Attributes
    ----------
    rows : ndarray of int
        The row's position in the table.
    folds : ndarray of int
        The fold that held it out.
    observed : ndarray
        Its response; for two classes, 1 for ``classes[1]`` and 0 for the other.
    predictions : ndarray
        Its prediction; for two classes, the probability of ``classes[1]``.
    baseline_predictions : ndarray
        The mean response of its fold's training rows.
    model_predictions : ndarray of shape (n_rows, n_models) or None
        The prediction of each single model, if the estimator is an ensemble.
    classes : ndarray or None
        The two labels, or None for a numeric response.
    """

    rows: Ints
    folds: Ints
    observed: Floats
    predictions: Floats
    baseline_predictions: Floats
    model_predictions: Floats | None
    classes: NDArray[Any] | None
    _units: Ints

    def __repr__(self) -> str:
        return f"Assessment(error={self.error:.4g}, baseline_error={self.baseline_error:.4g})"

    @property
    def error(self) -> float:
        """The estimator's error."""
        return float(self._errors(self.predictions).mean())

    @property
    def baseline_error(self) -> float:
        """The error of predicting the training rows' mean."""
        return float(self._errors(self.baseline_predictions).mean())

    @property
    def standard_error(self) -> float:
        """The standard error of `error`, over rows or groups. It ignores that folds share training rows."""
        return self._standard_error(self._errors(self.predictions))

    @property
    def beats_baseline(self) -> bool:
        """Whether `error` is below `baseline_error` by more than the standard error of their difference."""
        gains = self._errors(self.baseline_predictions) - self._errors(self.predictions)
        return bool(gains.mean() > self._standard_error(gains))

    @property
    def model_errors(self) -> Floats | None:
        """The error of the first, second and later single models of the refits."""
        if self.model_predictions is None:
            return None
        return np.array([self._errors(column).mean() for column in self.model_predictions.T])

    @property
    def accuracy(self) -> float | None:
        """The share of rows given the right label, or None for a numeric response."""
        return None if self.classes is None else float(np.mean((self.predictions > 0.5) == self.observed))

    @property
    def residuals(self) -> Floats:
        """Observed minus predicted."""
        return self.observed - self.predictions

    def _errors(self, predictions: Floats) -> Floats:
        return row_errors(self.observed, predictions, binary=self.classes is not None)

    def _standard_error(self, values: Floats) -> float:
        return standard_error(values, self._units)


def standard_error(values: Floats, units: Ints) -> float:
    """Return the standard error of the mean of values that are independent between units."""
    n_units = len(np.unique(units))
    if n_units < 2:
        return np.inf
    totals = np.bincount(units, values - values.mean())
    # Unlike a sum of squares, hypot cannot overflow.
    return float(np.hypot.reduce(totals) * np.sqrt(n_units / (n_units - 1)) / len(values))


def row_errors(observed: Floats, predictions: Floats, *, binary: bool) -> Floats:
    """Return the squared error of each prediction, or the log loss of each probability."""
    if not binary:
        return SquaredLoss().error(observed, predictions)
    scores = logit(np.clip(predictions, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
    return LogisticLoss().error(observed, scores)


def assess(
    estimator: Any,
    X: TableLike,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    cv: Splitter = 5,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> Assessment:
    """Measure the error on held-out rows, beside that of predicting the mean.

    A fresh copy of the estimator is fitted to each fold's training rows, so that imputation, scaling and
    tuning never see the rows that score them. A fold whose training response is constant predicts the mean.

    Parameters
    ----------
    estimator : estimator
        A regressor or a classifier of two classes, fitted or not. It is left unchanged.
    X : array-like or DataFrame of shape (n_samples, n_features)
        Predictors.
    y : array-like of shape (n_samples,)
        The response.
    groups : array-like of shape (n_samples,), default=None
        The subject of each row. No subject straddles a fold. An estimator whose `fit` takes `groups`, alone
        or at the end of a pipeline, receives them for its own folds.
    cv : int, splitter or iterable of splits, default=5
        A number gives shuffled folds, stratified for a classifier, and fewer if the rows are too few.
    n_jobs : int, default=None
        The number of workers.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the folds, and of the estimator if it has none of its own.

    Returns
    -------
    Assessment
    """
    sample = Sample.read(estimator, X, y, groups)
    if len(sample.y) < 3:
        raise DataError(f"Holding rows out needs at least 3, and there are {len(sample.y)}. Add more data.")
    stratify = sample.classes is not None
    splits = make_splits(cv, sample.y, sample.groups, stratify=stratify, random_state=random_state)
    tasks = list(zip(splits, task_seeds(random_state, len(splits)), strict=True))
    results = run_refits(_predict_fold, tasks, shared=(estimator, sample), n_jobs=n_jobs, label="Assessing")

    rows = np.concatenate([test for _, test in splits])
    order = np.argsort(rows, kind="stable")
    baselines, predictions, by_model = zip(*results, strict=True)
    return Assessment(
        rows=rows[order],
        folds=np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])[order],
        observed=sample.y[rows[order]],
        predictions=np.concatenate(predictions)[order],
        baseline_predictions=np.concatenate(baselines)[order],
        model_predictions=np.vstack(by_model)[order] if isinstance(estimator, EnsembleEstimator) else None,
        classes=sample.classes,
        _units=sample.units[rows[order]],
    )


def _predict_fold(estimator: Any, sample: Sample, task: tuple[Split, int]) -> tuple[Floats, Floats, Floats]:
    """Return what the mean, the estimator and its single models predict for a fold's held-out rows."""
    (train, test), seed = task
    binary = sample.classes is not None
    mean = expit(LogisticLoss().null_score(sample.y[train])) if binary else sample.y[train].mean()
    baseline = np.full(len(test), mean)
    model = refit(estimator, sample, train, seed)
    n_models = estimator.n_models if isinstance(estimator, EnsembleEstimator) else 0
    if model is None:
        return baseline, baseline, np.full((len(test), n_models), mean)
    X = sample.take(test)
    predictions = model.predict_proba(X)[:, 1] if binary else np.ravel(model.predict(X))
    by_model = model.predict_models(X) if n_models else np.empty((len(test), 0))
    return baseline, predictions, by_model
