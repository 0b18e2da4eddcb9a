"""Panels as scikit-learn estimators."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from sparsemble._design.encoding import Encoding
from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.problem import TrainingData
from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.inputs import find_variables
from sparsemble._estimator.summary import panel_table
from sparsemble._outcomes import ByRow, Response
from sparsemble._parallel import one_blas_thread, task_seeds
from sparsemble._settings import check_integer, check_number, spelt
from sparsemble._solvers.imitation import Imitation
from sparsemble._typing import Floats, RandomState, Splitter, TableLike
from sparsemble.exceptions import SettingError
from sparsemble.linear_model._additive import AdditiveEstimator
from sparsemble.linear_model._base import EnsembleEstimator
from sparsemble.linear_model._best_split import (
    BestSplitClassifierCV,
    BestSplitRegressorCV,
    BestSplitSurvivalCV,
)
from sparsemble.linear_model._blend import BlendedClassifier, BlendedRegressor, BlendedSurvival
from sparsemble.linear_model._reference import FittedReference, fit_given, fit_own
from sparsemble.linear_model._tasks import EnsembleClassifier, EnsembleRegressor, EnsembleSurvival

MAX_SIZE, MAX_RIVALS = 100, 20
# The blend needs a dense table, which is made of a compact one up to this size.
_MOST_CELLS_TO_BLEND = 1 << 24


@dataclass(kw_only=True, eq=False, repr=False)
class Panel(AdditiveEstimator):
    """Imitates a reference with a few variables."""

    size: int | None = None
    reference: BaseEstimator | None = None
    always_include: Any = None
    costs: Mapping[str, float] | Sequence[float] | None = None
    rival: int = 0
    transforms: str | Sequence[str] | None = None
    gaps: str | Sequence[str] = "auto"
    treatment: str | int | None = None
    cv: Splitter = 5
    n_jobs: int | None = None
    random_state: RandomState = None

    # The default references, of a dense table and of a large compact one.
    _references: ClassVar[tuple[type[EnsembleEstimator], type[EnsembleEstimator]]]

    def _takes_compact(self) -> bool:
        return self.reference is None and self.transforms is None

    def _fit_data(self, data: TrainingData) -> None:
        self._adopt(self._imitate(data)[1])

    def _variants(
        self, X: TableLike, response: Response, variants: Iterable[Mapping[str, Any]]
    ) -> tuple[FittedReference, Iterator["Panel"]]:
        """Return the reference, and copies that are fitted with another `size` or `rival`, from one fit."""
        data = self._read(X, response, ByRow())
        with one_blas_thread:
            reference, imitation = self._imitate(data)

        def fitted(settings: Mapping[str, Any]) -> Panel:
            with one_blas_thread:
                (panel := copy.copy(self).set_params(**settings))._adopt(imitation)
            return panel

        return reference, map(fitted, variants)

    def _imitate(self, data: TrainingData) -> tuple[FittedReference, Imitation]:
        self._free_size(data)
        costs, (seed, rows_seed) = self._read_costs(data.encoding.inputs), task_seeds(self.random_state, 2)
        for step in (step for step in data.pipeline.steps if step.transform.is_across_row):
            raise SettingError(
                f"{step.transform.name!r} needs all of its {len(step.columns):,} columns, and a panel only "
                f"its own. Leave it out: the reference finds a spectrum's preprocessing by itself, and 'log' "
                f"lets a panel form ratios."
            )
        seed = self.random_state if isinstance(self.random_state, int) else seed
        if self.reference is None:
            is_large = not isinstance(data.X, np.ndarray) and np.prod(data.X.shape) > _MOST_CELLS_TO_BLEND
            shared = self.get_params(deep=False) | {"random_state": seed, "transforms": self.transforms or ()}
            model = self._references[int(is_large)]()
            model.set_params(**{name: shared[name] for name in shared.keys() & model.get_params()})
            reference = fit_own(model, data if is_large else replace(data, X=data.dense))
        else:
            reference = fit_given(self.reference, data, seed, needs_error=self.size is None)
        return reference, Imitation(reference.data, reference.imitated, costs, rows_seed)

    def _free_size(self, data: TrainingData) -> int | None:
        """Check the settings, and return the most variables that the search may add."""
        check_integer("rival", self.rival, low=0, high=MAX_RIVALS)
        if self.size is None:
            return None
        if check_integer("size", self.size, low=0, high=MAX_SIZE) < (n_forced := len(data.forced_variables)):
            raise SettingError(
                f"{spelt('size')} is {self.size}, and counts the {n_forced} variables that are always "
                "included. Give a larger one."
            )
        return int(self.size) - n_forced

    def _read_costs(self, encoding: Encoding) -> Floats:
        n_variables = len(encoding.names)
        if self.costs is None:
            return np.ones(n_variables)
        if not isinstance(self.costs, Mapping | pd.Series) and np.shape(self.costs) != (n_variables,):
            raise SettingError(
                f"{spelt('costs')} should map names to costs, or hold one for each of {n_variables:,} "
                f"variables."
            )
        costs = np.ones(n_variables)
        if not isinstance(self.costs, Mapping | pd.Series):
            return np.array([check_number("costs", cost) for cost in self.costs])
        for name, cost in self.costs.items():
            costs[find_variables("costs", [name], encoding)] = check_number("costs", cost)
        return costs

    def _adopt(self, imitation: Imitation) -> None:
        data, names = imitation.data, imitation.data.encoding.names
        panel, barred = imitation.choose(self._free_size(data)), []
        for size in [len(panel)] * self.rival:
            barred += imitation.variables(panel)
            panel = imitation.choose(size, barred)
        ensemble, columns = (fitted := imitation.fit(panel)), fitted.models.columns
        # The panel's own columns alone fill its gaps.
        own = data.X[:, columns] if data.gaps is None else np.where(data.gaps, np.nan, data.dense)[:, columns]
        imputer = LowRankImputer.fit(own, data.response.weights)
        filled, weights = imputer.fill(own), data.response.weights
        imputer = imputer.with_near_copies(own, weights, np.arange(len(columns))).among(
            columns, data.X.shape[1]
        )
        self._keep_used(data, filled, imputer, ensemble, data.response.standardised()[2])
        self.size_ = len(self.used_features_)
        self.cost_ = float(self._read_costs(data.encoding.inputs)[fitted_model(self).needed_variables].sum())
        self.stand_ins_ = {
            names[member]: {names[j]: share for j, share in others.items()}
            for member, others in imitation.stand_ins(panel).items()
        }

    def summary(self) -> pd.DataFrame:
        """Return the table of the panel's variables, largest effect first.

        Returns
        -------
        DataFrame
            As `BestSplitRegressor.summary`, with a `shape`: "line" or, for a curve, "rising", "falling" or
            "turning". The `coefficient` of a curve is the slope of the nearest straight line.
        """
        return panel_table(fitted_model(self))


@dataclass(kw_only=True, eq=False, repr=False)
class PanelRegressor(Panel, EnsembleRegressor):
    """A formula of a few variables, chosen to imitate an accurate model of them all.

    With few rows, a search for the best few variables fits the noise. The reference has averaged much of that
    away, so the search is for those that best reproduce its predictions, on synthetic rows like the real
    ones. Each enters as a line or, where that is clearly better, as a curve with knots at its quartiles.
    Prediction needs no other column, even to fill a gap.

    Parameters
    ----------
    size : int, default=None
        The most variables, up to 100. A factor counts once, and so does each that is always included. None
        takes the fewest, up to 30, that lose little against the reference.
    reference : estimator, default=None
        The model to imitate, of which a copy is fitted to the table after `transforms`, with its gaps filled.
        None is `BlendedRegressor` or, for a large sparse or int8 table, `BestSplitRegressorCV`.
    always_include : list of str or int, default=None
        Variables that are in the panel, as lines.
    costs : mapping of str to float, or sequence of float, default=None
        What each variable costs to measure, by name, pattern or position. Any other costs 1. For each
        multiple of the median cost, a variable must lower the error by a further 2%, or by 3 / n with under
        150 rows.
    rival : int, default=0
        1 gives the best panel of the same size that shares no free variable with the first, 2 the next such,
        and so on.
    family, gaps, treatment
        As in `BestSplitRegressor`.
    transforms : str or list of str, default=None
        Likewise, but only those of single columns: "log", "quantile" and "clip".
    cv, n_jobs
        Those of the default reference.
    random_state : int, Generator or RandomState, default=None
        The seed of the synthetic rows, and of a reference that has none.

    Attributes
    ----------
    used_features_ : ndarray of str
        The panel.
    size_ : int
        Its number of variables.
    cost_ : float
        The sum of their costs.
    coef_ : ndarray of shape (n_terms,)
        The coefficients of the formula's terms, which `coef_names_` names.
    intercept_ : float
        Its intercept.
    stand_ins_ : dict
        For each member, up to three other variables that could take its place, each with the share of the
        member's gain that it would give.

    See Also
    --------
    assess_panel : The held-out error at each size, against the reference and against rival panels.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsemble import PanelRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 50))
    >>> y = 2 * X[:, 3] - 2 * X[:, 7] + rng.normal(size=100)
    >>> PanelRegressor(random_state=0).fit(X, y).used_features_.tolist()
    ['x3', 'x7']
    """

    family: str = "gaussian"
    _references = BlendedRegressor, BestSplitRegressorCV


@dataclass(kw_only=True, eq=False, repr=False)
class PanelClassifier(Panel, EnsembleClassifier):
    """The panel for two or more labels, whose probabilities imitate those of `BlendedClassifier`.

    Parameters
    ----------
    size, reference, always_include, costs, rival, transforms, gaps, treatment, cv, n_jobs, random_state
        As in `PanelRegressor`. A reference must have `predict_proba`.
    family, positive
        As in `BestSplitClassifier`.

    See Also
    --------
    PanelRegressor : The method, and the attributes.
    """

    family: str = "auto"
    positive: Hashable = None
    _references = BlendedClassifier, BestSplitClassifierCV


class PanelSurvival(Panel, EnsembleSurvival):
    """The panel for a censored time: a Cox model whose score imitates that of `BlendedSurvival`.

    Parameters
    ----------
    size, reference, always_include, costs, rival, transforms, gaps, treatment, cv, n_jobs, random_state
        As in `PanelRegressor`. A reference must predict log hazard ratios.

    See Also
    --------
    PanelRegressor : The method, and the attributes.
    """

    _references = BlendedSurvival, BestSplitSurvivalCV
