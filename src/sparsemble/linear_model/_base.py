"""The fit template and the prediction methods that every ensemble shares."""

from abc import ABCMeta, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from sparsemble._design.ensemble import LinearEnsemble, LinearModels
from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._estimator.base import TableEstimator
from sparsemble._estimator.inputs import as_data_error, as_numeric_response, find_variables, two_classes
from sparsemble._estimator.summary import variables_table
from sparsemble._families.loss import LogisticLoss, Loss, SquaredLoss
from sparsemble._parallel import one_blas_thread
from sparsemble._settings import check_flag, check_integer, check_number
from sparsemble._typing import Bools, Floats, Ints, TableLike
from sparsemble._validation.conformal import conformal_half_width
from sparsemble._validation.folds import Folds
from sparsemble._validation.splits import make_splits
from sparsemble.exceptions import SettingError

MAX_MODELS = 10_000


class EnsembleEstimator(TableEstimator, metaclass=ABCMeta):
    """Fits in one order for every method: read, tune, impute, scale, solve, return to original units.

    A method supplies `_solve`, and `_tune` if it has settings to choose.
    """

    _loss: ClassVar[Loss]
    n_models: int
    fit_intercept: bool
    always_include: Any

    def fit(self, X: TableLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the ensemble.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Predictors in their own units. NaN is a gap. A data frame may hold categories and booleans.
        y : array-like of shape (n_samples,)
            The response.
        groups : array-like of shape (n_samples,), default=None
            The subject of each row, for the splitter of any cross-validation.

        Returns
        -------
        self
        """
        check_integer("n_models", self.n_models, high=MAX_MODELS)
        design, response = self._read_training_table(X, y)
        fit_intercept = check_flag("fit_intercept", self.fit_intercept)
        data = TrainingData(design, self._encode(response), self._loss, fit_intercept, self._forced(design))
        with one_blas_thread:
            self._tune(data, groups)
            self._imputer = LowRankImputer.fit(design)
            problem = replace(data, X=self._imputer.fill(design)).standardised()
            ensemble = self._solve(problem)
        models = problem.in_original_units(ensemble.models)
        self.response_scale_ = problem.y_scale
        self._ensemble = replace(
            ensemble, models=LinearModels.from_dense(models.coefs, models.intercepts, models.columns)
        )
        return self

    @abstractmethod
    def _encode(self, y: NDArray[Any]) -> Floats:
        """Return the response as the loss takes it."""

    def _tune(self, data: TrainingData, groups: ArrayLike | None) -> None:
        """Check the settings, and choose those that are left open."""

    @abstractmethod
    def _solve(self, problem: Problem) -> LinearEnsemble:
        """Return the ensemble for standardised data."""

    def _folds(self, data: TrainingData, groups: ArrayLike | None) -> Folds:
        """Return the folds of an estimator that has `cv`, `random_state` and `n_jobs`."""
        stratify = isinstance(self, ClassifierMixin)
        splits = make_splits(self.cv, data.y, groups, stratify=stratify, random_state=self.random_state)
        return Folds(data, splits, self.n_jobs)

    def _forced(self, design: Floats) -> Ints:
        variables = find_variables("always_include", self.always_include, self._recipe)
        columns = np.flatnonzero(np.isin(self._recipe.owners, variables))
        if len(columns) >= len(design):
            raise SettingError(
                f"always_include makes {len(columns)} columns, too many for {len(design)} rows. Name fewer."
            )
        return columns

    @property
    def model_coefs_(self) -> Floats:
        """The models x columns matrix of coefficients, in original units."""
        check_is_fitted(self)
        return self._ensemble.models.dense(len(self._recipe.owners))

    @property
    def model_intercepts_(self) -> Floats:
        """The intercept of each model."""
        check_is_fitted(self)
        return self._ensemble.models.intercepts

    @property
    def model_weights_(self) -> Floats:
        """The weight of each model in the average."""
        check_is_fitted(self)
        return self._ensemble.weights

    @property
    def feature_counts_(self) -> Ints:
        """The number of models that use each column."""
        check_is_fitted(self)
        counts = np.zeros(len(self._recipe.owners), dtype=np.int64)
        counts[self._ensemble.models.columns] = np.count_nonzero(self._ensemble.models.coefs, axis=0)
        return counts

    def shared_features(self, min_models: int = 1) -> NDArray[np.object_]:
        """Return the set A_k of variables that at least k models use.

        Sharing describes the fit. It is not evidence that a variable matters.

        Parameters
        ----------
        min_models : int, default=1
            The k of A_k.

        Returns
        -------
        ndarray of str
            Variable names in table order; ``x0``, ``x1`` and so on for data without names.
        """
        check_is_fitted(self)
        shared = self._variable_use().sum(axis=0) >= check_integer("min_models", min_models)
        return np.array(self._recipe.names, dtype=object)[shared]

    def summary(self) -> pd.DataFrame:
        """Return the table of variables, largest effect first.

        Returns
        -------
        DataFrame
            `variable`; `level`, which is empty except on the rows beneath a factor; `coefficient` in the
            averaged model; `n_models` that use it; and `effect`, the change in the response, in its
            standard deviations (or in log odds), for one standard deviation of the variable. A factor's
            effect is the spread of its levels' contributions, and has no sign.
        """
        coefs, recipe, scaling = self.coef_, self._recipe, self._imputer.scaling
        per_response = coefs / (self.response_scale_ or 1.0)
        effects = per_response * scaling.scale

        def by_variable(values: Floats) -> Floats:
            return np.bincount(recipe.owners, values, minlength=len(recipe.names)).astype(np.float64)

        # The mean of an indicator is its level's share of the rows.
        variable_effects, factors = by_variable(effects), list(recipe.levels)
        shares = np.where(np.isin(recipe.owners, factors), scaling.mean, 0.0)
        variances = by_variable(shares * per_response**2) - by_variable(shares * per_response) ** 2
        variable_effects[factors] = np.sqrt(np.maximum(variances[factors], 0))
        table = variables_table(
            recipe,
            np.argsort(-np.abs(variable_effects), kind="stable"),
            {"n_models": self._variable_use().sum(axis=0), "effect": variable_effects},
            {"coefficient": coefs, "n_models": self.feature_counts_, "effect": effects},
        )
        return table[["variable", "level", "coefficient", "n_models", "effect"]]

    def _variable_use(self) -> Bools:
        """Return the models x variables matrix of who uses what."""
        models = self._ensemble.models
        use = np.zeros((len(models.coefs), len(self._recipe.names)), dtype=bool)
        model, position = np.nonzero(models.coefs)
        use[model, self._recipe.owners[models.columns[position]]] = True
        return use


class EnsembleRegressor(RegressorMixin, EnsembleEstimator):
    """An ensemble for a numeric response."""

    _loss = SquaredLoss()

    def _encode(self, y: NDArray[Any]) -> Floats:
        return as_numeric_response(y)

    def predict(self, X: TableLike) -> Floats:
        """Predict with the averaged model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows. A data frame is matched by column name, and needs only `used_features_`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._ensemble_scores(X)

    def predict_models(self, X: TableLike) -> Floats:
        """Predict with each single model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_models)
        """
        return self._model_scores(X)

    def calibrate(self, residuals: ArrayLike) -> Self:
        """Keep held-out residuals in `held_out_residuals_`, for `predict_interval`. A new fit forgets them.

        Parameters
        ----------
        residuals : array-like of shape (n_residuals,)
            Observed minus predicted, on rows that took no part in the fitting or tuning that predicted
            them: ``assess(model, X, y).residuals``, or ``y_new - model.predict(X_new)``.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        with as_data_error():
            values = check_array(residuals, ensure_2d=False, dtype=np.float64, input_name="residuals")
            self.held_out_residuals_ = column_or_1d(values).copy()
        return self

    def predict_interval(self, X: TableLike, level: float = 0.9) -> Floats:
        """Return conformal prediction intervals, from the residuals given to `calibrate`.

        If those came from separate rows, exchangeable with a new row, its interval holds its response with
        probability at least `level`. With residuals from `assess` that holds only approximately.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `predict`.
        level : float, default=0.9
            The share of new responses that the intervals should hold.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and upper ends.
        """
        check_is_fitted(self)
        level = check_number("level", level, high=1, strict=True)
        if not hasattr(self, "held_out_residuals_"):
            raise SettingError(
                "The model has no held-out residuals to make intervals from. "
                "Call model.calibrate(sparsemble.assess(model, X, y).residuals) after fitting."
            )
        half_width = conformal_half_width(self.held_out_residuals_, level)
        return self.predict(X)[:, np.newaxis] + [-half_width, half_width]


class EnsembleClassifier(ClassifierMixin, EnsembleEstimator):
    """An ensemble for a response with two labels, averaged on the logit scale."""

    _loss = LogisticLoss()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _encode(self, y: NDArray[Any]) -> Floats:
        self.classes_, codes = two_classes(y)
        return codes

    def decision_function(self, X: TableLike) -> Floats:
        """Return the log odds of ``classes_[1]``.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows. A data frame is matched by column name, and needs only `used_features_`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._ensemble_scores(X)

    def predict_proba(self, X: TableLike) -> Floats:
        """Return the probability of each class.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `decision_function`.

        Returns
        -------
        ndarray of shape (n_samples, 2)
        """
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: TableLike) -> NDArray[Any]:
        """Return the more probable label.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `decision_function`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]

    def predict_models(self, X: TableLike) -> Floats:
        """Return each single model's probability of ``classes_[1]``.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `decision_function`.

        Returns
        -------
        ndarray of shape (n_samples, n_models)
        """
        return expit(self._model_scores(X))
