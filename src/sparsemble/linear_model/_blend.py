"""The blended ensemble as scikit-learn estimators."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._design.ensemble import LinearEnsemble
from sparsemble._design.problem import TrainingData
from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.summary import curves_table
from sparsemble._solvers.blend import Blend
from sparsemble._typing import RandomState, Splitter
from sparsemble.linear_model._additive import AdditiveEstimator
from sparsemble.linear_model._robust import RobustEstimator
from sparsemble.linear_model._tasks import EnsembleClassifier, EnsembleRegressor, EnsembleSurvival


@dataclass(kw_only=True, eq=False, repr=False)
class _Blended(RobustEstimator, AdditiveEstimator):
    cv: Splitter = 5
    always_include: Any = None
    transforms: str | Sequence[str] | None = None
    gaps: str | Sequence[str] = "auto"
    treatment: str | int | None = None
    n_jobs: int | None = None
    random_state: RandomState = None

    def _tune(self, data: TrainingData) -> None:
        self._blend = blend = Blend.tune(self._folds(data))
        self.members_ = {
            "method": np.array([member.method for member in blend.members]),
            "views": np.array([" and ".join(member.views) for member in blend.members]),
            "weight": blend.weights,
            "mean_error": blend.scored.mean_errors,
            "standard_error": blend.scored.standard_errors,
        }

    def _tuned_error(self) -> float:
        return float(self.members_["weight"] @ self.members_["mean_error"])

    def _fit_filled(self, data: TrainingData) -> LinearEnsemble:
        blend = self._blend
        # It holds the training response, which a fitted model must not carry about.
        del self._blend
        return blend.fit(data, self.n_jobs)

    @property
    def spectrum_(self) -> NDArray[np.object_]:
        """The names of the columns that were taken for a spectrum, if any."""
        members, names = self._members(), fitted_model(self).encoding.column_names
        return np.array(names, dtype=object)[members.columns[members.views.spectrum]]

    def summary(self) -> pd.DataFrame:
        """Return the table of variables, largest effect first.

        Returns
        -------
        DataFrame
            `variable`; `level`, which is empty except on the rows beneath a factor; `slope`, of the straight
            line nearest to the variable's curve, in original units; `shape`, which is "rising", "falling" or
            "turning"; `n_models`, the members that use it; and `effect`, the standard deviation of what it
            adds to the training rows' scores, with the sign of the slope, in the units of
            `BestSplitRegressor.summary`. Several classes have a `slope_LABEL`, `shape_LABEL` and
            `effect_LABEL` each.
        """
        return curves_table(fitted_model(self))


@dataclass(kw_only=True, eq=False, repr=False)
class BlendedRegressor(_Blended, EnsembleRegressor):
    """An average of best split ensembles and ridge fits, on the views that suit the table.

    The views are the values, their quantiles and, for a spectrum, its standard normal variate and
    derivatives. Every member is scored on the same folds, and weighted by its tempered held-out error. The
    result is additive: one curve for each variable. It usually predicts better than `BestSplitRegressorCV`,
    but it is not sparse, and takes about five times as long.

    Parameters
    ----------
    cv : int, splitter or iterable of splits, default=5
        A number gives shuffled folds, which keep the `groups` of `fit` whole.
    family : {"gaussian", "poisson", "gamma", "lognormal"}, default="gaussian"
        As in `BestSplitRegressor`.
    always_include : list of str or int, default=None
        Variables that sit in every member as an unpenalised straight line.
    transforms : str or list of str, default=None
        As in `BestSplitRegressor`. The views are taken after them.
    gaps, treatment
        As in `BestSplitRegressor`.
    robust : bool, default=False
        As in `BestSplitRegressor`.
    n_jobs : int, default=None
        The number of workers for the folds and the members. It does not change the result.
    random_state : int, Generator or RandomState, default=None
        The seed of the shuffled folds.

    Attributes
    ----------
    members_ : dict of ndarray
        For each member, its `method`, `views`, `weight`, and the `mean_error` and `standard_error` that gave
        it that weight. Those are optimistic; use `sparsemble.assess` to estimate the error on new rows.
    spectrum_ : ndarray of str
        The columns that were taken for a spectrum, if any.
    coef_ : ndarray of shape (n_terms,)
        The coefficients of the views' terms, which `coef_names_` names. A variable has several, so read
        `summary` and `effect_curve` instead.
    intercept_ : float
        The intercept beside them.
    used_features_ : ndarray of str
        The variables that prediction needs, which are all that varied.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsemble import BlendedRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(80, 20))
    >>> y = 3 * np.abs(X[:, 0]) - X[:, 1] + rng.normal(scale=0.5, size=80)
    >>> BlendedRegressor(random_state=0).fit(X, y).summary()["shape"][:2].tolist()
    ['turning', 'falling']
    """

    family: str = "gaussian"
    robust: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class BlendedClassifier(_Blended, EnsembleClassifier):
    """The blend for two or more labels, weighted by log loss and averaged on the logit scale.

    Parameters
    ----------
    cv, always_include, transforms, gaps, treatment, robust, n_jobs, random_state
        As in `BlendedRegressor`.
    family : {"auto", "ordinal"}, default="auto"
        "ordinal" fits proportional odds to classes whose labels are numbers. An ordered pandas categorical
        gets them in any case. `strata`, in `fit`, gives two classes a conditional logistic regression.
    positive : label, default=None
        Which of two classes the curves, the summary and the reports describe. None is ``classes_[1]``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.

    See Also
    --------
    BlendedRegressor : The method, and the other attributes.
    """

    family: str = "auto"
    positive: Any = None
    robust: bool = False


class BlendedSurvival(_Blended, EnsembleSurvival):
    """The blend of Cox models, for a censored time as `BestSplitSurvival` takes it.

    Parameters
    ----------
    cv, always_include, transforms, gaps, treatment, n_jobs, random_state
        As in `BlendedRegressor`.

    See Also
    --------
    BlendedRegressor : The method, and the attributes.
    """
