"""Best split selection as scikit-learn estimators."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from sparsemble._design.encoding import Encoding
from sparsemble._design.ensemble import LinearEnsemble
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._estimator.inputs import find_variables
from sparsemble._settings import as_values, check_choice, check_flag, check_integer, check_number, spelt
from sparsemble._solvers.best_split import grid, tuning
from sparsemble._solvers.best_split.choice import RULES
from sparsemble._solvers.preprocessing import with_best_preprocessing
from sparsemble._typing import Bools, Ints, RandomState, Splitter
from sparsemble.exceptions import SettingError
from sparsemble.linear_model._robust import RobustEstimator
from sparsemble.linear_model._tasks import EnsembleClassifier, EnsembleRegressor, EnsembleSurvival

Number = TypeVar("Number", int, float)

# Beyond this a fit is all shrinkage, and recalibration would divide rounding errors.
_MOST_SHRINKAGE = 1e6
# Each step of the search costs as the cube of a factor's levels.
_MOST_WHOLE_LEVELS = 100


@dataclass(kw_only=True, eq=False, repr=False)
class _BestSplitBase(RobustEstimator):
    n_models: int = 5
    search: str = "swap"
    always_include: ArrayLike | None = None
    whole_factors: bool = False
    transforms: str | Sequence[str] | None = None
    gaps: str | Sequence[str] = "auto"
    treatment: str | int | None = None

    def _takes_compact(self) -> bool:
        return self.search == "swap" and not self.robust and self.transforms is None

    def _owners(self, encoding: Encoding) -> Ints | None:
        widths = np.bincount(encoding.owners)
        if not check_flag("whole_factors", self.whole_factors) or widths.max() == 1:
            return None
        if self.search != "swap":
            raise SettingError(
                f"{spelt('whole_factors')} needs the search 'swap', and {spelt('search')} is {self.search!r}."
            )
        if widths.max() > _MOST_WHOLE_LEVELS:
            raise SettingError(
                f"Column {encoding.names[widths.argmax()]!r} has {widths.max():,} levels, and "
                f"{spelt('whole_factors')} takes up to {_MOST_WHOLE_LEVELS}. Merge its rare levels, or let "
                "them enter one by one."
            )
        return encoding.owners

    def _check_search(self, data: TrainingData) -> None:
        check_integer("n_models", self.n_models, high=grid.MAX_MEMBERS)
        is_published = check_choice("search", self.search, tuning.SEARCHES) != "swap"
        if is_published and not data.response.loss.is_bounded:
            raise SettingError(
                f"{spelt('search')} is {self.search!r}, which is published for numbers and two classes, and "
                f"this is {data.response.outcome.description}. Give 'swap'."
            )

    def _checked_size(self, data: TrainingData, value: object) -> int:
        size = check_integer("model_size", value)
        if min(size, tuning.free_columns(data)) * self.n_models > grid.MAX_MEMBERS:
            raise SettingError(
                f"{spelt('n_models')} x {spelt('model_size')} is {self.n_models} x {size}, and the limit is "
                f"{grid.MAX_MEMBERS:,}. Lower either."
            )
        return size

    def _checked_sharing(self, value: object) -> int:
        if (sharing := check_integer("max_sharing", value)) > self.n_models:
            raise SettingError(
                f"{spelt('max_sharing')} is {value}, but {spelt('n_models')} is {self.n_models}. "
                f"Give a whole number from 1 to {self.n_models}."
            )
        return sharing

    def _checked_shrinkage(self, value: object) -> float:
        return check_number("shrinkage", value, high=_MOST_SHRINKAGE)

    def _choose(self, shrinkage: float, sharing: float, size: float, slope: float) -> None:
        self.shrinkage_, self.slope_ = float(shrinkage), float(slope)
        self.max_sharing_, self.model_size_ = int(sharing), int(size)

    def _solve(self, problem: Problem) -> LinearEnsemble:
        point = self.shrinkage_, self.max_sharing_, self.model_size_, self.slope_
        return tuning.solve(problem, self.search, int(self.n_models), *point)


@dataclass(kw_only=True, eq=False, repr=False)
class _BestSplit(_BestSplitBase):
    model_size: int | None = None
    max_sharing: int | None = None
    shrinkage: float = 0.0
    slope: float = 1.0

    def _tune(self, data: TrainingData) -> None:
        self._check_search(data)
        size, sharing = self.model_size, self.max_sharing
        if size is None:
            size = min(grid.default_size(data.response.size), tuning.largest_size(data, self.n_models))
        size = self._checked_size(data, size)
        if sharing is None:
            sharing = grid.default_sharing(self.n_models, size, tuning.free_columns(data))
        sharing, shrinkage = self._checked_sharing(sharing), self._checked_shrinkage(self.shrinkage)
        self._choose(shrinkage, sharing, size, check_number("slope", self.slope))
        if min(size, tuning.free_columns(data)) > tuning.free_rows(data):
            raise SettingError(
                f"{spelt('model_size')} is {size}, too large for {data.response.size} rows. "
                f"Give a whole number from 1 to {tuning.free_rows(data)}."
            )


@dataclass(kw_only=True, eq=False, repr=False)
class _BestSplitCV(_BestSplitBase):
    model_size: int | Sequence[int] | None = None
    max_sharing: int | Sequence[int] | None = None
    shrinkage: float | Sequence[float] | None = None
    rule: str | None = None
    cv: Splitter = 5
    n_jobs: int | None = None
    random_state: RandomState = None

    def _fit_data(self, data: TrainingData) -> None:
        if self.transforms is None and self.search == "swap" and self.rule != "min":
            chosen = with_best_preprocessing(data)
            if data.spectrum is not None:
                self.preprocessing_ = chosen.pipeline.settings()
            data = chosen
        super()._fit_data(data)

    def _may_bound(self, encoding: Encoding) -> Bools:
        exempt = [*find_variables("always_include", self.always_include, encoding), *encoding.levels]
        return ~np.isin(encoding.owners, exempt) & (self.search == "swap" and self.rule != "min")

    def _tune(self, data: TrainingData) -> None:
        self._check_search(data)
        is_ours = self.search == "swap"
        rule = ("guarded" if is_ours else "min") if self.rule is None else self.rule
        check_choice("rule", rule, RULES)
        points, scored, null = tuning.score_grid(
            self._folds(data),
            self.search,
            self._grid(data),
            extend=is_ours and self.model_size is None,
            descend=is_ours and self.shrinkage is None,
        )
        if not np.isfinite(scored.mean_errors).any():
            raise SettingError(
                f"A {spelt('model_size')} of {int(points[:, 2].min())} is too large for the training rows of "
                "a fold. Give a smaller size, or leave it out for an automatic choice."
            )
        choice = RULES[rule](points, scored, null, self.n_models, data)
        self.best_index_ = choice.index
        shrinkage, sharing, size = points[choice.index]
        self._choose(shrinkage, sharing, size, choice.slopes[choice.index])
        self.cv_results_ = {
            "param_shrinkage": points[:, 0].copy(),
            "param_max_sharing": points[:, 1].astype(np.int64),
            "param_model_size": points[:, 2].astype(np.int64),
            "slope": choice.slopes,
            "mean_error": choice.scored.mean_errors,
            "standard_error": choice.scored.standard_errors,
        }

    def _grid(self, data: TrainingData) -> grid.Grid:
        n_models, largest = int(self.n_models), tuning.largest_size(data, self.n_models)
        make = grid.automatic_grid if self.search == "swap" else grid.published_grid
        automatic = make(n_models, data.response.size, largest)
        return grid.Grid(
            n_models,
            self._values("shrinkage", self._checked_shrinkage) or automatic.shrinkages,
            self._values("max_sharing", self._checked_sharing) or automatic.sharings,
            self._values("model_size", partial(self._checked_size, data)) or automatic.sizes,
        )

    def _values(self, setting: str, checked: Callable[[object], Number]) -> tuple[Number, ...]:
        given = getattr(self, setting)
        return () if given is None else tuple(sorted(set(map(checked, as_values(setting, given)))))


@dataclass(kw_only=True, eq=False, repr=False)
class BestSplitRegressor(_BestSplit, EnsembleRegressor):
    """A few sparse linear models that share few variables, learnt together and averaged.

    Each model minimises ``|y - Xb|^2 / n + shrinkage |b|^2`` on standardised data, with at most
    `model_size` variables, and no variable sits in more than `max_sharing` models. One model with no
    shrinkage is best subset selection. The search is local: it need not find the global minimum.
    `BestSplitRegressorCV` chooses the settings, and is the place to start.

    Parameters
    ----------
    n_models : int, default=5
        The number G of models.
    model_size : int, default=None
        The most columns t in one model; each level of a factor counts as one, unless `whole_factors`. It must
        be below the number of rows. None gives a fifth of the rows, and at most 10.
    max_sharing : int, default=None
        The most models u that may use one column, from 1 to `n_models`. None gives half the models,
        rounded up, or more if the columns are too few to fill every model.
    shrinkage : float, default=0.0
        The ridge penalty. Each shrunk model is then multiplied by the slope of y on its own fit.
    slope : float, default=1.0
        Multiplies what the ensemble adds to the model with no variables, as the tuned `slope_` does.
    search : {"swap", "gradient", "marginal"}, default="swap"
        "swap" grows the models in turn, then exchanges variables one for one while an objective falls.
        "gradient" is the published projected subset gradient descent. "marginal" keeps the allowed
        variables most correlated with y, as R's PSGD does.
    family : {"gaussian", "poisson", "gamma", "lognormal"}, default="gaussian"
        Least squares; or a model of the log of the mean, for counts or for positive amounts; or least
        squares on the log of y, with predictions and intervals in its own units.
    fit_intercept : bool, default=True
        Whether the models have an intercept.
    always_include : list of str or int, default=None
        Variables that sit in every model, unpenalised and outside both limits.
    whole_factors : bool, default=False
        Whether a factor enters or leaves a model with all its levels, and counts once in both limits. It may
        have up to 100 levels. Candidates of different widths are ranked by Akaike's criterion.
    transforms : str or list of str, default=None
        Transformations of the numeric columns, learnt inside the folds and applied by `predict`: "log", or
        "gene_*=log" for some columns, or a list of those in order.
    gaps : str or list of str, default="auto"
        What a missing value means. "low" is below a detection limit, and gets the column's least training
        value. "random" is estimated from the rest of the row. "auto" decides for each column, without the
        response. "protein_*=low" is for some columns, and later entries of a list override earlier ones.
    treatment : str or int, default=None
        The column of a trial's two arms, or "COLUMN=LABEL" to name the treated one. It sits in every model,
        and each variable may also enter as a modifier of its effect. See `predict_benefit`.
    robust : bool, default=False
        Whether to treat wrong cells as gaps, in new rows too, and to leave out the rows that held-out errors
        show to be outliers. Up to about a quarter of the rows may be bad.

    Attributes
    ----------
    coef_ : ndarray of shape (n_columns,)
        The averaged model, in original units. `coef_names_` names its columns.
    intercept_ : float
        Its intercept.
    model_coefs_ : ndarray of shape (n_models, n_columns)
        The single models.
    model_intercepts_ : ndarray of shape (n_models,)
        Their intercepts.
    feature_counts_ : ndarray of shape (n_columns,)
        The number of models that use each column.
    used_features_ : ndarray of str
        The variables that prediction needs.
    detection_limits_ : dict of str to float
        The value that stands for a gap, in each variable whose gaps were taken to be low.
    model_size_, max_sharing_ : int
        The limits in force.
    shrinkage_ : float
        The penalty in force.
    trimmed_rows_ : ndarray of int
        With `robust`, the positions of the rows that were left out.
    unusual_rows_ : ndarray of int
        With `robust`, the rows whose predictors are unlike the others', but which were kept.
    wrong_cells_ : ndarray of shape (n_cells, 2)
        With `robust`, the row and the column, among `coef_names_`, of each cell that was treated as a gap.

    References
    ----------
    Christidis, Van Aelst and Zamar (2023). Multi-Model Subset Selection. arXiv:2204.08100.

    Examples
    --------
    >>> from sparsemble import BestSplitRegressor
    >>> from sparsemble.datasets import make_split_regression
    >>> X, y, _ = make_split_regression(random_state=0)
    >>> model = BestSplitRegressor(model_size=4, max_sharing=1).fit(X, y)
    >>> len(model.used_features_)
    20
    """

    family: str = "gaussian"
    fit_intercept: bool = True
    robust: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class BestSplitRegressorCV(_BestSplitCV, EnsembleRegressor):
    """Best split selection, with size, sharing and shrinkage chosen by cross-validation.

    Scaling and imputation are learnt inside each fold. ``search="gradient"``, with nothing else set, is the
    published algorithm: no shrinkage, the published grid, and the least cross-validated error.

    Parameters
    ----------
    n_models : int, default=5
        The number G of models.
    model_size : int or sequence of int, default=None
        The sizes t to try. None gives sizes from 1 to half the rows: up to 30 at first, and more while the
        largest is the best and there are at least 150 rows.
    max_sharing : int or sequence of int, default=None
        The sharing limits u to try. None gives 1, and 0.2, 0.4 and 1 times `n_models`.
    shrinkage : float or sequence of float, default=None
        The ridge penalties to try. None gives five values from 0.001 to 8, and then 1e-5, 1e-7 and 1e-9
        as far as they clearly lower the error.
    search : {"swap", "gradient", "marginal"}, default="swap"
        As in `BestSplitRegressor`. With the last two, the automatic grid is the published one: sizes of
        0.3, 0.4 and 0.5 of the rows, every sharing limit, and no shrinkage.
    rule : {"guarded", "min"}, default=None
        "min" takes the grid point with the least error. "guarded" takes the one that predicts most like a
        consensus of the good ones, which is steadier with few rows. None is "guarded" for the swap search,
        and otherwise "min". The guarded swap search also clips a new value of a heavy-tailed column, with a
        warning, where it lies further outside the training range than that range is wide.
    cv : int, splitter or iterable of splits, default=5
        A number gives shuffled folds, which keep the `groups` of `fit` whole.
    family, fit_intercept, always_include, whole_factors, transforms, gaps, treatment
        As in `BestSplitRegressor`.
    robust : bool, default=False
        As in `BestSplitRegressor`. The settings are then tuned on the rows that remain.
    n_jobs : int, default=None
        The number of workers for the folds. It does not change the result.
    random_state : int, Generator or RandomState, default=None
        The seed of the shuffled folds.

    Attributes
    ----------
    model_size_, max_sharing_ : int
        The chosen limits.
    shrinkage_ : float
        The chosen penalty.
    slope_ : float
        What the guarded rule multiplied the shrunk ensemble by, on the evidence of the held-out rows. At 0
        the ensemble predicts the mean.
    cv_results_ : dict of ndarray
        For each grid point, `param_model_size`, `param_max_sharing`, `param_shrinkage`, `slope`,
        `mean_error` (infinite if a fold was too small for it) and `standard_error`. The chosen point's error
        is optimistic; use `sparsemble.assess` to estimate the error on new rows.
    best_index_ : int
        The chosen grid point.
    preprocessing_ : list of str
        For a spectrum, the `transforms` that were chosen, if none were given. ``transforms="none"`` keeps the
        spectra as they are.

    See Also
    --------
    BestSplitRegressor : The objective, and the attributes of the fitted ensemble.

    Examples
    --------
    >>> from sparsemble import BestSplitRegressorCV
    >>> from sparsemble.datasets import make_split_regression
    >>> X, y, _ = make_split_regression(n_test=100, random_state=0)
    >>> model = BestSplitRegressorCV(random_state=0).fit(X[:50], y[:50])
    >>> model.score(X[50:], y[50:]) > 0.5
    True
    """

    family: str = "gaussian"
    fit_intercept: bool = True
    robust: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class BestSplitClassifier(_BestSplit, EnsembleClassifier):
    """Best split selection for a response of two or more labels.

    Each model minimises ``mean log loss + shrinkage |b|^2 / 8`` under the limits of `BestSplitRegressor`,
    and the models are averaged on the logit scale. With three or more labels the models are multinomial,
    and a variable enters a model for all the classes at once.

    Parameters
    ----------
    n_models, model_size, max_sharing, shrinkage, slope, search, fit_intercept, always_include
        As in `BestSplitRegressor`.
    whole_factors, transforms, gaps, treatment
        Likewise.
    family : {"auto", "ordinal"}, default="auto"
        "ordinal" fits proportional odds to classes whose labels are numbers. An ordered pandas categorical
        gets them in any case. `strata`, in `fit`, gives two classes a conditional logistic regression.
    positive : label, default=None
        Which of two classes the coefficients, the summary and the reports describe. None is ``classes_[1]``.
    robust : bool, default=False
        As in `BestSplitRegressor`. The rows that are left out are those whose labels look wrong.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. With more than two, `coef_` has a row for each.

    See Also
    --------
    BestSplitRegressor : The other attributes.
    """

    family: str = "auto"
    positive: Hashable = None
    fit_intercept: bool = True
    robust: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class BestSplitClassifierCV(_BestSplitCV, EnsembleClassifier):
    """`BestSplitClassifier`, tuned for log loss on stratified folds.

    Parameters
    ----------
    n_models, model_size, max_sharing, shrinkage, search, rule, cv
        As in `BestSplitRegressorCV`.
    fit_intercept, always_include, whole_factors, transforms, gaps, treatment, n_jobs, random_state
        Likewise.
    family, positive, robust
        As in `BestSplitClassifier`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. With more than two, `coef_` has a row for each.

    See Also
    --------
    BestSplitRegressorCV : The other attributes.
    """

    family: str = "auto"
    positive: Hashable = None
    fit_intercept: bool = True
    robust: bool = False


class BestSplitSurvival(_BestSplit, EnsembleSurvival):
    """Best split selection of Cox models, for a censored time.

    Each model maximises its partial likelihood, with Efron's treatment of ties and a ridge penalty, under
    the limits of `BestSplitRegressor`. y is a record array of event and time, as in scikit-survival, or a
    data frame with the columns `event` and `time`. An event is 1 or true, and a censored time 0 or false.

    Parameters
    ----------
    n_models, model_size, max_sharing, shrinkage, slope, search, always_include, whole_factors
        As in `BestSplitRegressor`. The only search is "swap".
    transforms, gaps, treatment
        Likewise.

    Attributes
    ----------
    coef_ : ndarray of shape (n_columns,)
        The log hazard ratio for one unit of each column, in the averaged model.

    See Also
    --------
    BestSplitRegressor : The other attributes.
    """


class BestSplitSurvivalCV(_BestSplitCV, EnsembleSurvival):
    """`BestSplitSurvival`, tuned for the partial likelihood of folds that share out the events.

    Parameters
    ----------
    n_models, model_size, max_sharing, shrinkage, search, rule, cv, always_include, n_jobs, random_state
        As in `BestSplitRegressorCV`. The only search is "swap".
    whole_factors, transforms, gaps, treatment
        Likewise.

    See Also
    --------
    BestSplitRegressorCV : The attributes.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from sparsemble import BestSplitSurvivalCV
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(80, 30))
    >>> time = rng.exponential(np.exp(-2 * X[:, 0]))
    >>> y = pd.DataFrame({"event": time < 2, "time": np.minimum(time, 2)})
    >>> model = BestSplitSurvivalCV(random_state=0).fit(X, y)
    >>> model.predict_survival(X[:3], [0.5, 1.0]).shape
    (3, 2)
    """
