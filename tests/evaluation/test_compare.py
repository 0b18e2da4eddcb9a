import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict, cross_val_score

from sparsemble import SplitElasticNetCV, StepwiseSplitRegressor, assess, compare
from sparsemble._design.problem import TrainingData
from sparsemble._methods import METHODS, baselines
from sparsemble._outcomes import read_response
from sparsemble.datasets import make_split_regression
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning


@pytest.fixture
def data():
    return make_split_regression(48, 10, active_share=0.5, snr=8, random_state=0)[:2]


@pytest.fixture
def small_ensembles(monkeypatch):
    monkeypatch.setattr(baselines, "_N_TREES", 20)


def by_method(comparison):
    return comparison.table.set_index("method")


@pytest.mark.usefixtures("small_ensembles")
@pytest.mark.parametrize("binary", [False, True])
def test_every_method_learns_from_a_table_with_gaps_and_factors(data, rng, binary):
    X, y = data
    table = pd.DataFrame(np.where(rng.random(X.shape) < 0.03, np.nan, X)).add_prefix("v")
    table = table.assign(site=rng.choice(["a", "b", "c"], len(y)), constant=1.0)
    result = compare(table, np.where(y > 0, "yes", "no") if binary else y, cv=2, n_repeats=1, random_state=0)
    rows = by_method(result)
    assert set(rows.index) == set(METHODS) - {"panel"} - ({"stepwise-split"} if binary else set())
    assert (rows["failure"] == "").all()
    assert rows["error"].is_monotonic_increasing
    assert rows["error"].median() < 0.8 * rows.loc["mean", "error"]
    assert rows["variables"].drop("mean").between(1, 11).all()
    assert rows.loc["mean", "variables"] == 0
    assert rows.loc["random-glm", "model_error"] > rows.loc["random-glm", "error"]
    assert np.isnan(rows.loc["lasso", "model_error"])


@pytest.mark.usefixtures("small_ensembles")
def test_on_a_permuted_response_nothing_clearly_beats_the_mean(rng):
    X, y, _ = make_split_regression(48, 80, active_share=0.5, snr=8, random_state=0)
    assert by_method(compare(X, y, methods=["ridge"], n_repeats=1, random_state=0)).loc["ridge", "beats_mean"]
    rows = by_method(compare(X, rng.permutation(y), cv=3, n_repeats=1, random_state=0))
    assert not rows["beats_mean"].any()
    assert rows["error"].min() > 0.85 * rows.loc["mean", "error"]


def test_a_steady_but_negligible_gain_does_not_beat_the_mean(data):
    rows = by_method(compare(*data, methods={"timid": Ridge(alpha=1e6)}, random_state=0))
    assert rows.loc["mean", "difference"] > 2 * rows.loc["mean", "difference_standard_error"]
    assert not rows.loc["timid", "beats_mean"]


def test_figures_agree_with_scikit_learns_cross_validation(data):
    X, y = data
    methods = {"plain": LinearRegression(), "shrunk": Ridge(alpha=500)}
    result = compare(X, y, methods=methods, cv=KFold(4))
    plain, shrunk = ((y - cross_val_predict(model, X, y, cv=4)) ** 2 for model in methods.values())
    by_fold = shrunk.reshape(4, -1).mean(axis=1)
    np.testing.assert_allclose(result.errors["shrunk"], by_fold)
    expected = {
        "error": shrunk.mean(),
        "spread": by_fold.std(ddof=1),
        "standard_error": pd.Series(shrunk).sem() * np.sqrt(1.5),
        "difference": (shrunk - plain).mean(),
        "difference_standard_error": pd.Series(shrunk - plain).sem() * np.sqrt(1.5),
    }
    assert by_method(result).loc["shrunk", list(expected)].to_dict() == pytest.approx(expected)


def test_two_classes_are_scored_by_log_loss(data):
    X, y = data[0], data[1] > 0
    result = compare(X, y, methods={"logistic": LogisticRegression()}, cv=StratifiedKFold(4))
    expected = -cross_val_score(LogisticRegression(), X, y, cv=4, scoring="neg_log_loss")
    np.testing.assert_allclose(result.errors["logistic"], expected)
    assert compare(X, y, methods=["mean"], family="gaussian").classes is None


def test_no_subject_straddles_an_outer_or_inner_fold(rng):
    X, y = np.repeat(rng.normal(size=(24, 60)), 3, axis=0), np.repeat(rng.normal(size=24), 3)
    settings = {"methods": ["ridge", "lasso"], "n_repeats": 1, "random_state": 0}
    assert by_method(compare(X, y, **settings))["beats_mean"].drop("mean").all()
    grouped = by_method(compare(X, y, groups=np.arange(72) // 3, **settings))
    assert not grouped["beats_mean"].any()
    # Inner folds that split a subject would reward the lasso that interpolates, with 18 variables or more.
    assert grouped.loc["lasso", "variables"] < 12


class Broken(RegressorMixin, BaseEstimator):
    def __init__(self, prediction=None):
        self.prediction = prediction

    def fit(self, X, y):
        if self.prediction is None:
            raise MemoryError("no room\nand more words")
        return self

    def predict(self, X):
        return np.full(len(X), self.prediction)


def test_a_method_that_fails_is_reported_and_the_rest_go_on(data):
    with pytest.warns(SparsembleWarning, match="failed"):
        result = compare(*data, methods={"broken": Broken(), "lost": Broken(np.nan), "ridge": "ridge"}, cv=2)
    assert result.table["method"].tolist() == ["ridge", "mean", "broken", "lost"]
    assert result.table["error"].isna().tolist() == [False, False, True, True]
    assert by_method(result).loc["broken", "failure"] == "MemoryError: no room"
    assert result.errors.shape == (6, 4)


@pytest.mark.usefixtures("small_ensembles")
@pytest.mark.parametrize("unit", [2.0**-40, 2.0**200])
def test_units_do_not_handicap_the_trees(data, unit):
    X, y = data
    settings = {"methods": ["random-forest", "xgboost"], "cv": 2, "n_repeats": 1, "random_state": 0}
    scaled = compare(X * unit, y * unit, **settings).errors / unit**2
    pd.testing.assert_frame_equal(scaled, compare(X, y, **settings).errors)


def test_a_class_of_two_leaves_inner_folds_with_one_class_and_no_method_fails(data):
    methods = ["ridge", "pls", "stepwise", "lasso"]
    result = compare(data[0], np.arange(48) < 2, methods=methods, n_repeats=1, random_state=0)
    assert np.isfinite(result.errors).all(axis=None)


def test_neither_workers_nor_other_methods_change_a_result(data):
    alone = compare(*data, methods=["lasso"], cv=2, random_state=1)
    together = compare(*data, methods=["pls", "lasso"], cv=2, n_jobs=2, random_state=1)
    pd.testing.assert_series_equal(alone.errors["lasso"], together.errors["lasso"])


def test_bad_input_is_refused_before_any_method_runs(data):
    X, y = data
    with pytest.raises(DataError, match="infinite"):
        compare(np.where(X > 2, np.inf, X), y)
    with pytest.raises(DataError, match="same response"):
        compare(X, y == y.max())
    with pytest.raises(SettingError, match=r"pls cannot learn .* These methods can: best-split"):
        compare(X, np.resize(["a", "b", "c"], len(y)), methods=["pls"])
    with pytest.raises(SettingError, match="Did you mean 'lasso'"):
        compare(X, y, methods=["laso"])
    with pytest.raises(SettingError, match="baseline"):
        compare(X, y, methods={"mean": Ridge()})
    with pytest.raises(SettingError, match="n_repeats"):
        compare(X, y, cv=KFold(2), n_repeats=2)


def test_the_baselines_paths_hold_the_standard_fits(data):
    X, y = zscore(data[0]), zscore(data[1])
    nothing = np.empty(0, dtype=int)
    problem = TrainingData(X, read_response(y, len(y)), True, nothing).standardised()
    alpha = np.abs(y @ X).max() / len(y) * 1e-3 ** (9 / 29)
    penalty = len(y) * baselines._RIDGE_PENALTIES[7]
    forward = StepwiseSplitRegressor(n_models=1, stop="size", model_size=3, final_fit="least_squares")
    for path, cell, peer in [
        (baselines.elastic_net_path(1.0, problem), 9, Lasso(alpha)),
        (baselines.ridge_path(problem), 7, Ridge(penalty)),
        (baselines.pls_path(problem), 2, PLSRegression(2)),
        (baselines.stepwise_path(problem), 3, forward),
    ]:
        np.testing.assert_allclose(path.dense(10)[cell, 0], peer.fit(X, y).coef_.ravel(), atol=1e-3)
    labels = TrainingData(X, read_response(y > 0, len(y)), True, nothing).standardised()
    logistic = LogisticRegression(C=1 / penalty).fit(X, y > 0)
    np.testing.assert_allclose(baselines.ridge_path(labels).dense(10)[7, 0], logistic.coef_[0], atol=5e-3)


def test_a_named_method_has_the_error_that_assess_gives_it_under_the_same_seed(rng):
    X = rng.standard_normal((40, 8))
    y = X[:, 0] + rng.standard_normal(40)
    settings = {"cv": 3, "n_repeats": 1, "random_state": 3}
    errors = compare(X, y, methods=["split-lasso"], **settings).table.set_index("method")["error"]
    alone = assess(SplitElasticNetCV(l1_ratio=1.0, random_state=3), X, y, **settings)
    assert errors["split-lasso"] == pytest.approx(alone.error, rel=1e-12)
