"""How an ensemble predicts: as a regressor, as a classifier, or for a censored time."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, column_or_1d

from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.inputs import as_data_error, warn_if_unaligned
from sparsemble._outcomes import Cutoffs, Predicted, read_response_like
from sparsemble._outcomes.reading import for_each_row, read_strata
from sparsemble._outcomes.survival import Cox
from sparsemble._settings import check_number
from sparsemble._typing import Floats, TableLike
from sparsemble._validation.conformal import Noise, Residuals, check_has_intervals
from sparsemble.exceptions import DataError, SettingError
from sparsemble.linear_model._base import EnsembleEstimator


class EnsembleRegressor(RegressorMixin, EnsembleEstimator):
    """An ensemble for a number, a count or an amount."""

    _tasks = ("regression",)

    def predict(self, X: TableLike, *, exposure: ArrayLike | None = None) -> Floats:
        """Predict the mean response with the averaged model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows. A data frame is matched by column name, and needs only `used_features_`.
        exposure : float or array-like of shape (n_samples,), default=None
            The rows' exposure, if the model was fitted with one. 1 gives rates.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outcomes)
        """
        warn_if_unaligned(X, stacklevel=3, exposure=exposure)
        fitted = fitted_model(self)
        return fitted.outcome.predict(fitted.exposed(self._scores(X), exposure))

    def predict_models(self, X: TableLike, *, exposure: ArrayLike | None = None) -> Floats:
        """Predict with each single model.

        Parameters
        ----------
        X, exposure
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_models)
        """
        warn_if_unaligned(X, stacklevel=3, exposure=exposure)
        fitted = fitted_model(self)
        return fitted.outcome.predict(fitted.exposed(self._model_scores(X), exposure)).swapaxes(0, 1)

    def score(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
    ) -> float:
        """Return R^2, as every regressor of scikit-learn does.

        Parameters
        ----------
        X, exposure
            As for `predict`.
        y, sample_weight : array-like of shape (n_samples,)
            The rows' response and weights.

        Returns
        -------
        float
        """
        warn_if_unaligned(X, stacklevel=3, y=y, sample_weight=sample_weight)
        if (predictions := self.predict(X, exposure=exposure)).ndim == 1:
            return float(r2_score(y, predictions, sample_weight=sample_weight))
        outcome = fitted_model(self).outcome
        response = read_response_like(outcome, y, len(predictions), sample_weight=sample_weight)
        predicted = Predicted(response, outcome.link(predictions), np.zeros(len(response), dtype=np.int64))
        return next(one.value for one in outcome.measures(predicted) if one.name == "r2")

    def calibrate(self, residuals: ArrayLike, predictions: ArrayLike | None = None) -> Self:
        """Learn the noise from held-out residuals, for `predict_interval`. A new fit forgets it.

        Parameters
        ----------
        residuals : array-like of shape (n_residuals,)
            Observed minus predicted, on rows that took no part in the fitting or tuning that predicted
            them: ``assess(model, X, y).residuals``, or ``y_new - model.predict(X_new)``. For the lognormal
            family they are differences of logarithms, as those of `assess` are. They are kept in
            `held_out_residuals_`.
        predictions : array-like of shape (n_residuals,), default=None
            Those rows' predictions, which the residuals of `assess` carry. With them, the intervals follow
            the spread of the noise, and stop at 0 if no response was negative. Without, all have one width.

        Returns
        -------
        self
        """
        check_has_intervals(outcome := fitted_model(self).outcome)
        if predictions is None and isinstance(residuals, Residuals):
            predictions = residuals.predictions
        with as_data_error():
            values = check_array(residuals, ensure_2d=False, dtype=np.float64, input_name="residuals")
            values = column_or_1d(values).copy()
        if predictions is not None:
            noise = Noise.learn(outcome, values, for_each_row(predictions, len(values), "prediction"))
        elif np.ptp(outcome.noise_scale(np.array([1.0, 2.0]))):
            raise DataError(f"The noise of {outcome.description} grows with it. Give the predictions too.")
        else:
            noise = Noise(np.sort(np.abs(values)))
        self.held_out_residuals_, self._fitted = values, replace(self._fitted, noise=noise)
        return self

    def predict_interval(
        self, X: TableLike, level: float = 0.9, *, exposure: ArrayLike | None = None
    ) -> Floats:
        """Return conformal prediction intervals, from the residuals given to `calibrate`.

        They hold about `level` of new responses. That is a guarantee only for intervals of one width, from
        separate rows that are exchangeable with the new ones.

        Parameters
        ----------
        X, exposure
            As for `predict`.
        level : float, default=0.9
            The share of new responses that the intervals should hold.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and upper ends.
        """
        check_has_intervals((fitted := fitted_model(self)).outcome)
        level = check_number("level", level, high=1, strict=True)
        if fitted.noise is None:
            raise SettingError(
                "The model has no held-out residuals to make intervals from. "
                "Call model.calibrate(sparsemble.assess(model, X, y).residuals) after fitting."
            )
        return fitted.noise.intervals(fitted.outcome, self.predict(X, exposure=exposure), level)


class EnsembleClassifier(ClassifierMixin, EnsembleEstimator):
    """An ensemble for a response of labels, averaged on the logit scale."""

    _tasks = ("classification",)

    def decision_function(self, X: TableLike) -> Floats:
        """Return the log odds of ``classes_[1]``, whatever `positive` is, or each of more classes' scores.

        Those of ordered classes are their centred log probabilities. For matched sets it is `predict`.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows. A data frame is matched by column name, and needs only `used_features_`.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
        """
        outcome, scores = fitted_model(self).outcome, self._scores(X)
        if outcome.labels is None:
            return scores[0]
        # scikit-learn's scorers take the order of `classes_` for granted.
        order = np.argsort(outcome.labels)
        if len(order) == 2:
            return -scores[0] if order[0] else scores[0]
        return (scores if len(scores) > 1 else outcome.judge.link(outcome.predict(scores)))[order].T

    def predict_proba(self, X: TableLike) -> Floats:
        """Return the probability of each of `classes_`.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `decision_function`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._probabilities(X)

    def predict(self, X: TableLike) -> NDArray[Any]:
        """Return the most probable label or, for matched sets, a score to compare within a set.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `decision_function`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        if fitted_model(self).outcome.labels is None:
            return self.decision_function(X)
        return self.classes_[self._probabilities(X).argmax(axis=1)]

    def predict_models(self, X: TableLike) -> Floats:
        """Return each single model's probability of the `positive` class, or of each of more classes.

        Ordered classes stand from the lowest to the highest. Matched sets get scores.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `decision_function`.

        Returns
        -------
        ndarray of shape (n_samples, n_models) or (n_samples, n_models, n_classes)
        """
        return fitted_model(self).outcome.predict(self._model_scores(X)).swapaxes(0, 1)

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of labels that are predicted, as every classifier of scikit-learn does.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `decision_function`.
        y, sample_weight : array-like of shape (n_samples,)
            The rows' labels and weights.

        Returns
        -------
        float
        """
        warn_if_unaligned(X, stacklevel=3, y=y, sample_weight=sample_weight)
        if (outcome := fitted_model(self).outcome).labels is None:
            raise SettingError(
                f"A model of {outcome.description} predicts no label. Use sparsemble.validate."
            )
        return float(super().score(X, y, sample_weight))


class EnsembleSurvival(EnsembleEstimator):
    """An ensemble for a censored time, averaged on the scale of the log hazard."""

    _tasks = ("survival",)

    def predict(self, X: TableLike) -> Floats:
        """Return the risk score: the log of the hazard over that of the mean training row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows. A data frame is matched by column name, and needs only `used_features_`.

        Returns
        -------
        ndarray of shape (n_samples,)
            A higher score means an earlier event. With competing events it is of the cause's own hazard;
            see `predict_risk`.
        """
        return fitted_model(self).outcome.predict(self._scores(X))

    def predict_models(self, X: TableLike) -> Floats:
        """Return each single model's risk score.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_models)
        """
        return fitted_model(self).outcome.predict(self._model_scores(X)).T

    def predict_risk(
        self,
        X: TableLike,
        times: ArrayLike,
        *,
        strata: ArrayLike | None = None,
        entry: ArrayLike | None = None,
    ) -> Floats:
        """Return the probability of the event up to and including each time: its cumulative incidence.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `predict`.
        times : float or array-like of shape (n_times,)
            In the unit of the training times. One beyond the longest of those gets a warning.
        strata : array-like of shape (n_samples,), default=None
            The rows' strata, if the model was fitted with some.
        entry : float or array-like of shape (n_samples,), default=None
            A time at which each row is known to be free of events. By default, risks count from time 0.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        return self._risks(X, times, strata, entry)[fitted_model(self).outcome.main_score]

    def predict_survival(
        self,
        X: TableLike,
        times: ArrayLike,
        *,
        strata: ArrayLike | None = None,
        entry: ArrayLike | None = None,
    ) -> Floats:
        """Return the probability of no event, of any cause, up to and including each time.

        Parameters
        ----------
        X, times, strata, entry
            As for `predict_risk`.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        return np.maximum(1 - self._risks(X, times, strata, entry).sum(axis=0), 0)

    def _risks(
        self, X: TableLike, times: ArrayLike, strata: ArrayLike | None, entry: ArrayLike | None
    ) -> Floats:
        with as_data_error():
            horizons = np.ravel(times).astype(np.float64)
        scores = self._scores(X)
        labels = None if strata is None else read_strata(strata, scores.shape[1])
        entries = None if entry is None else for_each_row(entry, scores.shape[1], "time of entry")
        return fitted_model(self).outcome.risks(scores, horizons, labels, entries)

    def score(
        self, X: TableLike, y: Any, sample_weight: ArrayLike | None = None, *, strata: ArrayLike | None = None
    ) -> float:
        """Return Harrell's concordance: the share of pairs in which the first event had the higher risk.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `predict`.
        y : record array or DataFrame
            Their event and time, as for `fit`.
        sample_weight : array-like of shape (n_samples,), default=None
            A pair counts by the product of its weights.
        strata : array-like of shape (n_samples,), default=None
            The rows' strata. Only the pairs within one count.

        Returns
        -------
        float
            0.5 is chance. NaN if no pair can be ordered.
        """
        warn_if_unaligned(X, stacklevel=3, y=y, sample_weight=sample_weight, strata=strata)
        scores, outcome = self._scores(X), fitted_model(self).outcome
        response = read_response_like(outcome, y, scores.shape[1], sample_weight=sample_weight, strata=strata)
        folds, cutoffs = np.zeros(len(response), dtype=np.int64), outcome.cutoffs(response, Cutoffs())
        assert isinstance(outcome, Cox)
        return outcome.concordance(Predicted(response, scores, folds, [outcome], cutoffs))
