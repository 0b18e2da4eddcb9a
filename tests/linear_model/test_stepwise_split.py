import numpy as np
import pytest
from reference.stepwise_split import stepwise_split
from scipy import integrate, optimize, stats
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

from sparsemble import StepwiseSplitRegressor
from sparsemble._design.scaling import standardise
from sparsemble._solvers.stepwise_split import log_p_value, stepwise_lasso_start
from sparsemble.datasets import make_split_regression
from sparsemble.exceptions import SettingError


@pytest.fixture
def data():
    return make_split_regression(40, 24, active_share=0.5, random_state=1)[:2]


def supports(model):
    return [np.flatnonzero(coefs).tolist() for coefs in model.model_coefs_]


def test_one_model_is_plain_forward_selection(data):
    X, y = data
    every_row = [(np.arange(len(y)), np.arange(len(y)))]
    forward = SequentialFeatureSelector(LinearRegression(), n_features_to_select=4, cv=every_row).fit(X, y)
    model = StepwiseSplitRegressor(n_models=1, stop="size", model_size=4, final_fit="least_squares").fit(X, y)
    assert supports(model) == [forward.get_support(indices=True).tolist()]
    expected = LinearRegression().fit(forward.transform(X), y).predict(forward.transform(X))
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "admits"),
    [
        ({}, lambda figures: figures["p_value"] < 0.05),
        ({"threshold": 0.3}, lambda figures: figures["p_value"] < 0.3),
        ({"stop": "partial_r2"}, lambda figures: figures["partial_r2"] > 0.1),
        ({"stop": "r2", "threshold": 0.02}, lambda figures: figures["r2"] > 0.02),
        ({"stop": "adjusted_r2"}, lambda figures: figures["adjusted_r2"] > 0),
        ({"stop": "adjusted_r2", "threshold": 0.02}, lambda figures: figures["adjusted_r2"] > 0.02),
        ({"stop": "size", "model_size": 5}, lambda figures: figures["size"] < 5),
    ],
)
def test_every_stop_agrees_with_refitting_each_candidate(data, settings, admits):
    model = StepwiseSplitRegressor(n_models=3, final_fit="least_squares", **settings).fit(*data)
    assert supports(model) == [sorted(columns) for columns in stepwise_split(*data, 3, admits)]


def test_models_stop_short_of_saturation(rng):
    model = StepwiseSplitRegressor(n_models=2, stop="size", model_size=50, final_fit="least_squares")
    model.fit(rng.normal(size=(6, 12)), rng.normal(size=6))
    assert [len(columns) for columns in supports(model)] == [4, 4]


@pytest.mark.parametrize(("partial_r2", "df"), [(0.01, 30), (0.9, 5), (0.2, 5000), (0.5, 5000), (0.99, 900)])
def test_log_p_value_holds_where_the_p_value_underflows(partial_r2, df):
    law = stats.beta(0.5, df / 2)
    height = law.logpdf(partial_r2)
    area, _ = integrate.quad(lambda x: np.exp(law.logpdf(x) - height), partial_r2, 1)
    assert log_p_value(partial_r2, df) == pytest.approx(height + np.log(area), rel=1e-5)


@pytest.mark.parametrize("weights", ["inverse_error", "stacking"])
def test_weights_come_from_out_of_fold_predictions(data, weights):
    X, y = data
    model = StepwiseSplitRegressor(n_models=3, final_fit="least_squares", weights=weights, cv=KFold(4))
    held_out = [cross_val_predict(LinearRegression(), X[:, s], y, cv=4) for s in supports(model.fit(X, y))]
    residuals = y - np.array(held_out)
    expected = 1 / (residuals**2).sum(axis=1)
    if weights == "stacking":
        expected = optimize.minimize(
            lambda w: np.mean((w @ residuals) ** 2),
            np.full(3, 1 / 3),
            bounds=[(0, 1)] * 3,
            constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
            tol=1e-12,
        ).x
    np.testing.assert_allclose(model.model_weights_, expected / expected.sum(), atol=1e-5)


@pytest.mark.parametrize(("final_fit", "l1_ratio"), [("lasso", 1.0), ("elastic_net", 0.75)])
def test_each_final_fit_is_an_elastic_net_on_its_own_variables(data, final_fit, l1_ratio):
    X, y = standardise(data[0])[0], stats.zscore(data[1])
    model = StepwiseSplitRegressor(n_models=2, final_fit=final_fit, random_state=0).fit(X, y)
    for coefs in model.model_coefs_:
        used = coefs != 0
        products = X[:, used].T @ (y - X @ coefs) / len(y)
        alphas = products / (l1_ratio * np.sign(coefs[used]) + (1 - l1_ratio) * coefs[used])
        assert alphas.min() > 0
        assert np.ptp(alphas) < 2e-3


def test_the_published_start_is_disjoint_and_within_the_stepwise_models(data):
    X, y = standardise(data[0])[0], stats.zscore(data[1])
    start = stepwise_lasso_start(X, y, np.ones(len(y)), 3).dense(X.shape[1])[:, 0]
    for coefs, columns in zip(start, stepwise_split(X, y, 3, lambda f: f["p_value"] < 0.05), strict=True):
        assert set() < set(np.flatnonzero(coefs)) <= set(columns)


@pytest.mark.parametrize(
    "settings",
    [
        {"stop": "aic"},
        {"stop": "size"},
        {"stop": "size", "model_size": 2, "threshold": 0.1},
        {"threshold": 5},
        {"model_size": 0},
        {"final_fit": "ridge"},
        {"weights": None},
    ],
)
def test_impossible_settings_are_named(data, settings):
    with pytest.raises(SettingError, match=next(iter(settings))):
        StepwiseSplitRegressor(**settings).fit(*data)
