"""What the blend and the panel share: a model that adds up a curve for each variable."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._design.additive import AdditiveModels
from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.fitted import without_single_score
from sparsemble._estimator.summary import additive_ensemble, curve_table
from sparsemble._typing import Floats
from sparsemble.linear_model._base import EnsembleEstimator


class AdditiveEstimator(EnsembleEstimator):
    """An estimator whose coefficients are of terms, of which a variable may have several."""

    # It is no setting here.
    n_models = 1

    def _members(self) -> AdditiveModels:
        return additive_ensemble(fitted_model(self)).models

    @property
    def coef_(self) -> Floats:
        """The coefficient of each term."""
        return without_single_score(fitted_model(self).ensemble.averaged(self._members().term_coefs))

    @property
    def model_coefs_(self) -> Floats:
        """The coefficient of each term in each member."""
        return without_single_score(self._members().term_coefs, axis=1)

    @property
    def coef_names_(self) -> NDArray[np.object_]:
        """The name of each term, such as ``dose``, ``quantile(dose)`` or ``derivative(snv(nm900))``."""
        members, names = self._members(), fitted_model(self).column_names
        views = replace(members.views, names=[names[j] for j in members.columns])
        return np.array(views.term_names(), dtype=object)

    def effect_curve(self, variable: str | int) -> pd.DataFrame:
        """Return what a numeric variable adds to the score, across its training range.

        Parameters
        ----------
        variable : str or int
            Its name or position.

        Returns
        -------
        DataFrame
            `value`, after any `transforms`, and its `contribution`, counted from that of the median. The
            curve is straight between these points. Several classes have a `contribution_LABEL` each.
        """
        return curve_table(fitted_model(self), variable)
