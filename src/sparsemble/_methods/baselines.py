"""The usual methods as estimators, which read the same tables and tune on the same folds as the ensembles.

The linear ones are paths of models. scikit-learn's own `LassoCV` and its kin would scale outside their
folds, and split groups.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from sparsemble._design.ensemble import LinearEnsemble, LinearModels
from sparsemble._design.pipeline import Pipeline
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._design.scaling import standardise
from sparsemble._estimator.inputs import as_frame, as_matrix, as_table, encode_training_table
from sparsemble._outcomes import Response
from sparsemble._solvers.best_split.subsets import SubsetProblem
from sparsemble._solvers.elastic_net import ROUGH, SplitNet, alpha_grid
from sparsemble._solvers.forward import ForwardSearch, with_fixed_columns
from sparsemble._solvers.newton import newton_fit_all
from sparsemble._solvers.preprocessing import with_each_preprocessing
from sparsemble._solvers.ridge import ridge_fits
from sparsemble._typing import Floats, RandomState, TableLike
from sparsemble._validation.folds import Path
from sparsemble.linear_model._base import EnsembleEstimator

_N_ALPHAS, _ALPHA_DEPTH = 30, 1e-3
# Least squares can afford this, and on spectra a rougher fit would handicap the peer.
_TOLERANCE = 1e-8
_RIDGE_PENALTIES = np.geomspace(1e3, 1e-6, 19)
_MAX_COMPONENTS = 20
# Beside the first component's, a smaller variance is rounding error.
_LEAST_VARIANCE = 1e-13
_MAX_STEPS = 50
# More trees, or a larger budget, do not lower the error on real tables.
_N_TREES, _FEWEST_TREES = 150, 100
# The most trees x rows x columns tried at a split. A forest that would exceed it has fewer trees, and then
# tries fewer columns.
_FOREST_BUDGET = 1_500_000
# XGBoost's time goes to its histograms, one for each column at each node.
_LARGEST_BOOSTED, _MOST_BOOSTED_COLUMNS, _MOST_BINS = 100_000, 250, 32
# Up to here, trying every split is quicker still.
_MOST_ROWS_FOR_EXACT = 150


def null_path(problem: Problem) -> LinearModels:
    """Return the one model that uses no variable."""
    intercepts = problem.response.loss.null_scores()[np.newaxis]
    return LinearModels.from_dense(np.zeros((*intercepts.shape, 0)), intercepts)


def elastic_net_path(l1_ratio: float, problem: Problem) -> LinearModels:
    """Return elastic nets, down from the alpha that empties the model."""
    alphas = alpha_grid(problem, l1_ratio, _N_ALPHAS, _ALPHA_DEPTH)
    tolerance = _TOLERANCE if problem.objective.is_quadratic else ROUGH
    return SplitNet(problem, 1, l1_ratio).path([(alpha, 0.0) for alpha in alphas], tolerance)


def ridge_path(problem: Problem) -> LinearModels:
    """Return ridge fits, down from a penalty that all but empties the model."""
    if problem.objective.is_quadratic:
        X, y = problem.least_squares
        return LinearModels.from_dense(ridge_fits(X, y[np.newaxis], len(y) * _RIDGE_PENALTIES)[:, 0], 0.0)
    components, axes = _principal_components(problem.dense)
    design = np.column_stack([np.ones(len(components)), components])
    is_penalised = (np.arange(design.shape[1]) > 0) * max(problem.objective.unit, 1)
    fits: list[Floats] = []
    for penalty in _RIDGE_PENALTIES:
        fits.append(
            newton_fit_all(design, problem.objective, penalty * is_penalised, fits[-1] if fits else None)
        )
    coefs = np.array(fits)
    return LinearModels.from_dense(coefs[..., 1:] @ axes, coefs[..., 0])


def _principal_components(X: Floats) -> tuple[Floats, Floats]:
    """Return the rows on those axes along which they vary, and the axes as rows.

    Ridge and PLS fits lie in the span of the rows, which has few dimensions when the table is wide.
    """
    is_wide = X.shape[1] > len(X)
    squares, vectors = np.linalg.eigh(X @ X.T if is_wide else X.T @ X)
    is_kept = squares > _LEAST_VARIANCE * squares[-1]
    axes = (vectors[:, is_kept] / np.sqrt(squares[is_kept])).T @ X if is_wide else vectors[:, is_kept].T
    return X @ axes.T, axes * X.any(axis=0)


def pls_path(problem: Problem) -> LinearModels:
    """Return the fits on none, one and more of scikit-learn's partial least squares components."""
    X, axes = _principal_components(problem.dense)
    rotations = np.empty((len(axes), 0))
    rows = problem.weighted(
        np.column_stack([X, SubsetProblem(problem).null_residuals[0] / problem.response.shares])
    )
    if problem.response.is_weighted:
        # PLSRegression takes no weights, and would centre the rows again. With their mirror image it cannot.
        rows = np.vstack([rows, -rows])
    if n_components := min(_MAX_COMPONENTS, len(axes)):
        rotations = PLSRegression(n_components, scale=False).fit(rows[:, :-1], rows[:, -1]).x_rotations_
        spreads = (rows[:, :-1] @ rotations).std(axis=0)
        rotations = rotations[:, spreads > 0] / spreads[spreads > 0]
    search = ForwardSearch(np.column_stack([np.ones(len(X)), X @ rotations]), problem.response, 1)
    coefs = _nested_fits(search, list(range(1, rotations.shape[1] + 1)), _MAX_COMPONENTS)
    return LinearModels.from_dense(coefs[:, 1:] @ rotations.T @ axes, coefs[:, 0])


def stepwise_path(problem: Problem) -> LinearModels:
    """Return the fits after none, one and more steps of forward selection."""
    n_rows, n_columns = problem.X.shape
    design = with_fixed_columns(problem, np.arange(n_rows), np.arange(n_columns))
    search = ForwardSearch(design, problem.response, 1)
    order = [column for column, _ in islice(search.steps(), min(_MAX_STEPS, problem.response.size // 2))]
    coefs = _nested_fits(search, order, _MAX_STEPS)
    return LinearModels.from_dense(coefs[:, 1:], coefs[:, 0])


def _nested_fits(search: ForwardSearch, order: list[int], longest: int) -> Floats:
    """Return the fits on the first 0 to `longest` columns of `order`, the last repeated if it runs out."""
    fits = [search.fit([])]
    for size in range(1, longest + 1):
        fits.append(search.fit(order[:size], fits[-1]) if size <= len(order) else fits[-1])
    return np.array(fits)


class TunedPath(EnsembleEstimator):
    """The model of a path that has the least cross-validated error, for any family."""

    n_models, always_include, cv, n_jobs = 1, None, 5, None

    def __init__(
        self,
        path: Path,
        random_state: RandomState = None,
        transforms: Any = None,
        gaps: Any = "auto",
        treatment: Any = None,
    ) -> None:
        self.path, self.transforms, self.gaps, self.treatment = path, transforms, gaps, treatment
        self.random_state = random_state

    def _tune(self, data: TrainingData) -> None:
        is_single = self.path is null_path
        self.best_index_ = 0 if is_single else int(self._folds(data).score(self.path).mean_errors.argmin())

    def _solve(self, problem: Problem) -> LinearEnsemble:
        return LinearEnsemble.equally_weighted(self.path(problem).take([self.best_index_]))


class TunedPreprocessing(TunedPath):
    """The same, after whichever preprocessing of a spectrum gives the path its least error."""

    def _fit_data(self, data: TrainingData) -> None:
        if self.transforms is None and len(options := with_each_preprocessing(data)) > 1:
            errors = [self._folds(one.preprocessed()).score(self.path).mean_errors.min() for one in options]
            data = options[int(np.argmin(errors))]
        super()._fit_data(data)


class OnTable(BaseEstimator):
    """Gives a foreign estimator the design matrix of a table. It handles the gaps itself.

    Trees work in single precision, with fixed tolerances, so columns and response are brought near size 1.
    An estimator that `is_limited` does less on a large table.
    """

    def __init__(self, estimator: BaseEstimator, transforms: Any = None, is_limited: bool = True) -> None:
        self.estimator, self.transforms, self.is_limited = estimator, transforms, is_limited

    def fit(self, X: TableLike, y: NDArray[Any], sample_weight: ArrayLike | None = None) -> Self:
        """Fit a copy of the estimator."""
        self.encoding_, design = encode_training_table(as_table(X), np.arange(len(y)))
        pipeline, rows = Pipeline.read(self.transforms, self.encoding_), np.arange(len(y))
        self.pipeline_, design = pipeline.learn(design[:, :], np.ones(len(y)), rows)
        self.estimator_ = clone(self.estimator)
        if self.is_limited:
            self.estimator_.set_params(**_within_budget(self.estimator_.get_params(), *design.shape))
        self._x_units, self._y_unit = _units(design[:, :]), 1.0
        if is_classifier(self.estimator):
            # XGBoost takes only the codes 0, 1, 2 and so on, and a fold may lack one.
            self.classes_, y = np.unique(y, return_inverse=True)
        else:
            self._y_unit = _units(y[:, np.newaxis])[0]
        self.estimator_.fit(design[:, :] / self._x_units, y / self._y_unit, sample_weight=sample_weight)
        return self

    def predict(self, X: TableLike) -> Floats:
        """Return the estimator's predictions."""
        return self.estimator_.predict(self._design(X)).astype(np.float64) * self._y_unit

    def predict_proba(self, X: TableLike) -> Floats:
        """Return the estimator's probabilities."""
        return self.estimator_.predict_proba(self._design(X))

    def predict_models(self, X: TableLike) -> Floats:
        """Return the predictions of a regression forest's trees; of anything else, no column."""
        design = self._design(X).astype(np.float32)
        if not isinstance(self.estimator_, RandomForestRegressor):
            return np.empty((len(design), 0))
        return np.column_stack([tree.predict(design) for tree in self.estimator_]) * self._y_unit

    @property
    def used_features_(self) -> list[str]:
        """The variables that some tree splits on."""
        used = self.encoding_.owners[np.flatnonzero(np.nan_to_num(self.estimator_.feature_importances_))]
        return [self.encoding_.names[j] for j in np.unique(used)]

    def _design(self, X: TableLike) -> Floats:
        frame = as_frame(X)
        design = as_matrix(X) if frame is None else self.encoding_.encode(frame)
        return self.pipeline_.apply(design) / self._x_units


def _within_budget(settings: dict[str, Any], n_rows: int, n_columns: int) -> dict[str, Any]:
    """Return the settings that must change to keep trees quick on a table of this size."""
    if "max_bin" in settings:
        is_large = n_rows * n_columns > _LARGEST_BOOSTED
        splits = {"tree_method": "exact"} if n_rows <= _MOST_ROWS_FOR_EXACT else {"max_bin": _MOST_BINS}
        return splits | {"colsample_bytree": min(_MOST_BOOSTED_COLUMNS / n_columns, 1.0)} if is_large else {}
    rule, n_trees = settings["max_features"], settings["n_estimators"]
    tried = max(math.isqrt(n_columns) if rule == "sqrt" else int(rule * n_columns), 1)
    n_trees = min(n_trees, max(_FOREST_BUDGET // (n_rows * tried), _FEWEST_TREES))
    least = min(tried, math.isqrt(n_columns))
    return {
        "n_estimators": n_trees,
        "max_features": min(tried, max(_FOREST_BUDGET // (n_rows * n_trees), least)),
    }


def _units(X: Floats) -> Floats:
    """Return a power of 2 near each column's spread. Dividing by it rounds nothing."""
    return np.ldexp(1.0, np.frexp(standardise(X)[1].scale)[1])


def random_forest(response: Response) -> OnTable:
    """Return a forest with the usual settings of its task."""
    if response.outcome.labels is None:
        return OnTable(RandomForestRegressor(_N_TREES, max_features=1 / 3, min_samples_split=6))
    return OnTable(RandomForestClassifier(_N_TREES))


def extra_trees(response: Response) -> OnTable:
    """Return extremely randomised trees, with scikit-learn's settings for its task."""
    return OnTable(
        (ExtraTreesRegressor if response.outcome.labels is None else ExtraTreesClassifier)(_N_TREES)
    )


def xgboost(response: Response) -> OnTable:
    """Return XGBoost with its own defaults."""
    from xgboost import XGBClassifier, XGBRegressor

    return OnTable((XGBRegressor if response.outcome.labels is None else XGBClassifier)(n_jobs=1))


def _tuned(path: Path, kind: type[TunedPath] = TunedPath) -> Callable[[Response], TunedPath]:
    return lambda response: kind(path)


stepwise = _tuned(stepwise_path)
lasso = _tuned(partial(elastic_net_path, 1.0))
elastic_net = _tuned(partial(elastic_net_path, 0.75))
ridge = _tuned(ridge_path)
pls = _tuned(pls_path, TunedPreprocessing)
null_model = _tuned(null_path)
