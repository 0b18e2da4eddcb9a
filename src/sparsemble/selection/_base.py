"""What every selector shares: reading the table, the model of the selected variables, and the summary."""

from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sparsemble._design.imputation import LowRankImputer
from sparsemble._estimator.base import TableEstimator
from sparsemble._estimator.inputs import as_numeric_response, two_classes
from sparsemble._estimator.summary import variables_table
from sparsemble._typing import Floats, Ints, TableLike


class TableSelector(SelectorMixin, TableEstimator):
    """Selects whole variables of a table, and predicts from a linear model of those."""

    def _read_training_data(self, X: TableLike, y: Any) -> tuple[Floats, Floats]:
        """Forget any earlier fit, and return the design matrix and the response, coded 0/1 if binary."""
        matrix, response = self._read_training_table(X, y)
        if len(pd.unique(response)) == 2:
            self.classes_, values = two_classes(response)
        else:
            values = as_numeric_response(response)
        owners, n_variables = self._recipe.owners, len(self._recipe.names)
        # A variable that was set aside has no column, and counts as wholly missing.
        self.missing_shares_ = np.ones(n_variables)
        self.missing_shares_[owners] = np.isnan(matrix).mean(axis=0)
        self._imputer = LowRankImputer.fit(matrix)
        return matrix, values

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
        scores = self._ensemble_scores(X)
        return self.classes_[(scores > 0.5).astype(int)] if hasattr(self, "classes_") else scores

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
        second = np.clip(self._ensemble_scores(X), 0.0, 1.0)
        return np.column_stack([1 - second, second])

    def summary(self) -> pd.DataFrame:
        """Return the variables table, selected variables first, with a factor's levels beneath it.

        Returns
        -------
        DataFrame
            The columns are ``variable``, ``level``, ``selected``, ``coefficient`` (in original units) and
            ``missing_share``. The subset selectors add ``frequency``, ``monte_carlo_error``, ``cluster``
            (numbered from 1) and ``cluster_probability``.
        """
        check_is_fitted(self)
        figures = {"selected": self.get_support(), "missing_share": self.missing_shares_, **self._evidence()}
        table = variables_table(self._recipe, self._ranking(), figures, {"coefficient": self.coef_})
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
