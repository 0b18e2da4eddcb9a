"""The base of every estimator that learns from a table and ends in linear models."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsemble._design.ensemble import LinearEnsemble
from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.recipe import ColumnRecipe
from sparsemble._estimator.inputs import as_data_error, as_frame, as_matrix, as_response, refuse_infinite
from sparsemble._settings import list_names
from sparsemble._typing import Floats, Ints, TableLike
from sparsemble.exceptions import DataError


class TableEstimator(BaseEstimator):
    """Reads tables with gaps and factors, and predicts from a fitted `LinearEnsemble`.

    A subclass's `fit` calls `_read_training_table`, and sets `_imputer` and `_ensemble`. Those two, the
    recipe and the public attributes are the whole fitted state, and are what a model file holds.
    """

    _recipe: ColumnRecipe
    _imputer: LowRankImputer
    _ensemble: LinearEnsemble

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_ensemble")

    @property
    def coef_(self) -> Floats:
        """The coefficient of each column in the averaged model, in original units."""
        check_is_fitted(self)
        return self._ensemble.average().dense(len(self._recipe.owners))[0]

    @property
    def intercept_(self) -> float:
        """The intercept of the averaged model."""
        check_is_fitted(self)
        return float(self._ensemble.average().intercepts[0])

    @property
    def coef_names_(self) -> NDArray[np.object_]:
        """The name of each coefficient: a variable's own, or ``variable=level`` for a factor."""
        check_is_fitted(self)
        return np.array(self._recipe.column_names, dtype=object)

    @property
    def used_features_(self) -> NDArray[np.object_]:
        """The names of the variables that prediction needs."""
        check_is_fitted(self)
        return np.array([self._recipe.names[j] for j in self._used_variables()], dtype=object)

    def _used_variables(self) -> Ints:
        return np.unique(self._recipe.owners[self._ensemble.models.columns])

    def _read_training_table(self, X: TableLike, y: Any) -> tuple[Floats, NDArray[Any]]:
        """Forget any earlier fit, learn the recipe, and return the design matrix and the response."""
        for name in [name for name in vars(self) if name.endswith("_") or name == "_ensemble"]:
            delattr(self, name)
        frame = as_frame(X)
        if frame is None:
            design = as_matrix(X, min_rows=2)
            self._recipe = ColumnRecipe(tuple(f"x{j}" for j in range(design.shape[1])))
        else:
            self._recipe = ColumnRecipe.learn(frame)
            # If -999 was a gap in the training file, it must not be a number in a file of new rows.
            if "gap_spellings" in frame.attrs:
                self.gap_spellings_ = list(frame.attrs["gap_spellings"])
            if not len(self._recipe.owners):
                raise DataError("The table has no column to predict from. Add a numeric or categorical one.")
            design = as_matrix(self._recipe.encode(frame), min_rows=2)
        validate_data(self, design if frame is None else frame, skip_check_array=True)
        refuse_infinite(design, self._recipe)
        return design, as_response(y, len(design))

    def _read_new_rows(self, X: TableLike) -> Floats:
        """Return the design matrix of new rows, whose columns are matched by name if they have names."""
        frame = as_frame(X)
        if frame is not None and hasattr(self, "feature_names_in_"):
            if absent := [name for name in self.used_features_ if name not in frame.columns]:
                raise DataError(
                    f"The model uses columns that the table lacks: {list_names(absent, most=100)}. "
                    "Add them; their cells may be empty where nothing was measured."
                )
            frame = frame.reindex(columns=self._recipe.names)
        else:
            if frame is None:
                frame = pd.DataFrame(X if self._recipe.levels else as_matrix(X), copy=False)
            with as_data_error():
                validate_data(self, frame, reset=False, skip_check_array=True)
        design = as_matrix(self._recipe.encode(frame, needed=self._used_variables()))
        # An infinity in a column that no model uses is only a stand-in lost.
        columns = self._ensemble.models.columns
        infinite = np.isinf(design)
        if infinite.any():
            infinite[:, columns] = False
            design = np.where(infinite, np.nan, design)
            refuse_infinite(design, self._recipe)
        return design

    def _model_scores(self, X: TableLike) -> Floats:
        """Return the rows x models matrix of linear scores."""
        check_is_fitted(self)
        models = self._ensemble.models
        return self._imputer.fill(self._read_new_rows(X), models.columns) @ models.coefs.T + models.intercepts

    def _ensemble_scores(self, X: TableLike) -> Floats:
        return self._model_scores(X) @ self._ensemble.weights
