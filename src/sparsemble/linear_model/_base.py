"""The fit template, and what every fitted ensemble can tell of itself."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from sparsemble._design.encoding import Encoding
from sparsemble._design.ensemble import LinearEnsemble, LinearModels
from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.matrix import has_gaps
from sparsemble._design.outliers import CellScreen
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._estimator.fitted import without_single_score
from sparsemble._estimator.summary import effects_table
from sparsemble._outcomes import ByRow
from sparsemble._parallel import one_blas_thread
from sparsemble._settings import check_flag, check_integer, spelt
from sparsemble._typing import Floats, Ints, TableLike
from sparsemble._validation.folds import Folds
from sparsemble._validation.splits import make_splits
from sparsemble.exceptions import SettingError, SparsembleWarning

MAX_MODELS = 10_000


class EnsembleEstimator(TableEstimator):
    """Fits in one order for every method: read, transform, tune, impute, scale, solve, unscale.

    A method supplies `_solve`, or `_fit_filled` to do its own scaling, and `_tune` to choose settings.
    """

    n_models: int
    fit_intercept: bool = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(
        self,
        X: TableLike,
        y: Any,
        groups: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        frequency_weight: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> Self:
        """Fit the ensemble.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            Predictors in their own units. NaN is a gap. A data frame may hold categories and booleans.
        y : array-like of shape (n_samples,)
            The response. A regressor also takes several numeric columns, which share their variables.
        groups : array-like of shape (n_samples,), default=None
            The subject of each row, for the splitter of any cross-validation.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights, such as a survey's. Multiplying them all by one number changes nothing.
        frequency_weight : array-like of shape (n_samples,), default=None
            The number of identical rows that each stands for. They stay together in any fold.
        exposure : array-like of shape (n_samples,), default=None
            For a count or an amount, the time or size that it is proportional to. Its logarithm is an offset.
        strata : array-like of shape (n_samples,), default=None
            Each row's matched set or stratum. Two classes then get a conditional logistic regression, and a
            censored time a baseline hazard for each stratum.

        Returns
        -------
        self
        """
        check_integer("n_models", self.n_models, high=MAX_MODELS)
        by_row = ByRow(
            groups=groups,
            sample_weight=sample_weight,
            frequency_weight=frequency_weight,
            exposure=exposure,
            strata=strata,
        )
        data = self._read(X, y, by_row)
        fit_intercept = check_flag("fit_intercept", self.fit_intercept)
        data = replace(data, fit_intercept=fit_intercept, owners=self._owners(data.encoding))
        if len(data.forced) >= data.response.size:
            raise SettingError(
                f"{spelt('always_include')} makes {len(data.forced)} columns, too many for "
                f"{data.response.size} rows. Name fewer."
            )
        _warn_if_weights(groups)
        with one_blas_thread:
            self._fit_data(data)
        return self

    def _fit_data(self, data: TrainingData) -> None:
        """Fit data as they were read."""
        data, screen = self._clean(data.preprocessed())
        self._tune(data)
        imputer = LowRankImputer.fit(data.X, data.response.weights)
        data = data.filled(imputer.fill(data.X)) if has_gaps(data.X) else data
        # About the mean, even where the models have no intercept.
        scale = data.response.standardised()[2]
        self._keep(data, imputer, self._fit_filled(data), scale, screen)

    def _tuned_error(self) -> float:
        """Return the held-out error of the settings that were chosen, if the method has `cv_results_`."""
        return float(self.cv_results_["mean_error"][self.best_index_])

    def _clean(self, data: TrainingData) -> tuple[TrainingData, CellScreen | None]:
        """Return the data to learn from, and anything that should screen new rows likewise."""
        return data, None

    def _tune(self, data: TrainingData) -> None:
        """Check the settings, and choose those that are left open."""

    def _fit_filled(self, data: TrainingData) -> LinearEnsemble:
        """Return the ensemble, in original units, for data with no gaps."""
        problem = data.standardised()
        ensemble = self._solve(problem)
        models = problem.in_original_units(ensemble.models)
        return replace(
            ensemble, models=LinearModels.from_dense(models.coefs, models.intercepts, models.columns)
        )

    def _solve(self, problem: Problem) -> LinearEnsemble:
        """Return the ensemble for standardised data."""
        raise NotImplementedError

    def _folds(self, data: TrainingData) -> Folds:
        """Return the folds of an estimator that has `cv`, `random_state` and `n_jobs`."""
        splits = make_splits(self.cv, data.response, random_state=self.random_state)
        return Folds(data, splits, self.n_jobs)

    def _owners(self, encoding: Encoding) -> Ints | None:
        """Return the variable of each column, if the method is to keep a factor's columns together."""
        return None

    @property
    def response_scale_(self) -> float | Floats:
        """The unit of a standardised effect: the standard deviation of a numeric response, or else 1."""
        return fitted_model(self).response_scale

    @property
    def model_coefs_(self) -> Floats:
        """The coefficients of each model, in original units."""
        fitted = fitted_model(self)
        return without_single_score(fitted.ensemble.models.dense(len(fitted.encoding.owners)), axis=1)

    @property
    def model_intercepts_(self) -> Floats:
        """The intercept of each model."""
        return without_single_score(fitted_model(self).ensemble.models.intercepts, axis=1)

    @property
    def model_weights_(self) -> Floats:
        """The weight of each model in the average."""
        return fitted_model(self).ensemble.weights

    @property
    def feature_counts_(self) -> Ints:
        """The number of models that use each column."""
        return fitted_model(self).column_counts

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
        fitted = fitted_model(self)
        shared = fitted.variable_use.sum(axis=0) >= check_integer("min_models", min_models)
        return np.array(fitted.encoding.names, dtype=object)[shared]

    def summary(self) -> pd.DataFrame:
        """Return the table of variables, largest effect first.

        Returns
        -------
        DataFrame
            `variable`; `level`, which is empty except on the rows beneath a factor; `coefficient` in the
            averaged model; `n_models` that use it; and `effect`, the change in the score (the response in
            its standard deviations, or a log odds, mean or hazard) for one standard deviation of the
            variable. A factor's effect is the spread of its levels' contributions, and has no sign.
            Times, counts and amounts add the `hazard_ratio`, `rate_ratio` or `mean_ratio` for one unit.
            Several classes have a `coefficient_LABEL` and an `effect_LABEL` each, and `effect` is the root
            mean square of those. With `transforms`, `term` says what a coefficient multiplies.
            `intercept`, or `intercept_LABEL`, is the same on every row.
        """
        return effects_table(fitted_model(self))


def _warn_if_weights(groups: ArrayLike | None) -> None:
    """Warn of weights in the third place, which is where scikit-learn's own estimators take them."""
    values = np.asarray(groups)
    has_fractions = values.dtype.kind == "f" and (values[np.isfinite(values)] % 1).any()
    if has_fractions or (isinstance(groups, pd.Series) and "weight" in str(groups.name).lower()):
        warnings.warn(
            "The third argument of fit is groups, and these look like weights. If they are, pass them as "
            "sample_weight=. If not, give the groups as text or whole numbers.",
            SparsembleWarning,
            stacklevel=3,
        )
