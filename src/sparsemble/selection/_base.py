"""What every selector shares: reading the table, the model of the selected variables, and the summary."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.metaestimators import available_if

from sparsemble._design.imputation import LowRankImputer
from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._estimator.inputs import as_table
from sparsemble._estimator.summary import variables_table
from sparsemble._families import Response, read_response
from sparsemble._families.linear_probability import LinearProbability
from sparsemble._typing import Floats, Ints, TableLike
from sparsemble.exceptions import DataError


class TableSelector(SelectorMixin, TableEstimator):
    """Selects whole variables of a table, and predicts from a linear model of those."""

    def _read_training_data(self, X: TableLike, y: Any) -> tuple[Floats, Response]:
        """Forget any earlier fit, and return the design matrix and the response, coded 0/1 if binary."""
        self._forget()
        table = as_table(X, y=y)
        response = read_response(y, len(table))
        if response.values.ndim > 1 or response.objective.n_scores > 1:
            raise DataError(
                f"A selector's response must be numeric or have two classes, and this is "
                f"{response.family.words.response}. Recode it."
            )
        if response.family.labels is not None:
            response = replace(response, family=LinearProbability(response.family.labels))
        self._recipe, matrix = self._learn_recipe(table, response)
        owners, n_variables = self._recipe.owners, len(self._recipe.names)
        # A variable that was set aside has no column, and counts as wholly missing.
        self.missing_shares_ = np.ones(n_variables)
        self.missing_shares_[owners] = np.isnan(matrix).mean(axis=0)
        self._imputer = LowRankImputer.fit(matrix)
        return matrix, response

    def predict(self, X: TableLike) -> NDArray[Any]:
        """Predict from the linear model of the selected variables.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, which may have gaps. A data frame is matched by column name, and needs only
            `used_features_`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The response or, if it had two values in training, the more probable of them.
        """
        return fitted_model(self).family.prediction_columns(self._scores(X))["prediction"]

    @available_if(lambda selector: hasattr(selector, "classes_"))
    def predict_proba(self, X: TableLike) -> Floats:
        """Return rough class probabilities: the linear model of the 0/1 response, cut to [0, 1].

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `predict`.

        Returns
        -------
        ndarray of shape (n_samples, 2)
        """
        return self._probabilities(X)

    def summary(self) -> pd.DataFrame:
        """Return the variables table, selected variables first, with a factor's levels beneath it.

        Returns
        -------
        DataFrame
            The columns are ``variable``, ``level``, ``selected``, ``coefficient`` (in original units) and
            ``missing_share``. The subset selectors add ``frequency``, ``monte_carlo_error``, ``cluster``
            (numbered from 1) and ``cluster_probability``.
        """
        recipe = fitted_model(self).recipe
        figures = {"selected": self.get_support(), "missing_share": self.missing_shares_, **self._evidence()}
        table = variables_table(recipe, self._ranking(), figures, {"coefficient": self.coef_})
        leading = [
            name for name in ("variable", "level", "frequency", "selected", "coefficient") if name in table
        ]
        return table[leading + [name for name in figures if name not in leading]]

    @abstractmethod
    def _ranking(self) -> Ints:
        """Return the variables from the most to the least supported."""

    def _evidence(self) -> dict[str, Any]:
        """Return further columns of the summary, with a value for each variable."""
        return {}
