import numpy as np
import pytest
from scipy.special import expit
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression

import sparsemble as sp
from sparsemble.exceptions import DataError
from sparsemble.report._evidence import verdict_sentences, verdict_warnings


def labelled(rng, strength, n=70):
    X = rng.normal(size=(n, 3))
    return X, rng.random(n) < expit(strength * X[:, 0])


def said(assessment):
    return " ".join([*verdict_warnings(assessment._evidence), *verdict_sentences(assessment._evidence)])


def test_a_fair_classifier_is_mostly_recognised_and_noise_seldom(rng):
    model = sp.BestSplitClassifier(n_models=1, model_size=1)
    fair, noise = ([sp.assess(model, *labelled(rng, s), random_state=0) for _ in range(25)] for s in (1.5, 0))
    assert sum(one.beats_baseline for one in fair) >= 20
    assert sum(one.beats_baseline for one in noise) <= 1
    assert not any("no better" in said(one) for one in fair)


def test_no_better_is_kept_for_a_gain_that_is_ruled_out(rng):
    X = rng.normal(size=(40, 3))
    assert "is no better than the mean" in said(sp.assess(DummyRegressor(), X, X[:, 0], random_state=0))
    unsure = sp.assess(LogisticRegression(), *labelled(np.random.default_rng(3), 0.3, 30), random_state=0)
    assert "is not shown to be better than" in said(unsure)


def test_an_interval_reaches_further_towards_what_more_rows_would_give(rng):
    X = rng.normal(size=(60, 40))
    found = sp.assess(sp.BestSplitRegressor(), X, X[:, :8].sum(axis=1), random_state=0).metrics
    _, value, lower, upper = found.set_index("metric", drop=False).loc["rmse"]
    assert value / lower > 1.2 * upper / value


def test_predictive_values_follow_bayes_rule(rng):
    found = sp.assess(LogisticRegression(), *labelled(rng, 2, 200), prevalence=0.02, random_state=0)
    values = found.metrics.set_index("metric")["value"]
    true, false = 0.02 * values["sensitivity"], 0.98 * (1 - values["specificity"])
    assert values["ppv"] == pytest.approx(true / (true + false))
    assert values["npv"] == pytest.approx((0.98 - false) / (1 - true - false))


@pytest.mark.parametrize("family", ["gaussian", "gamma", "poisson", "lognormal"])
def test_prediction_intervals_follow_the_noise_and_stop_at_zero(family, rng, tmp_path):
    X = rng.normal(size=(4400, 3))
    means = np.exp(2.5 + 0.6 * X[:, 0])
    y = rng.poisson(means) if family == "poisson" else means * rng.gamma(4, 1 / 4, 4400)
    model = sp.BestSplitRegressor(n_models=1, model_size=1, family=family).fit(X[:400], y[:400])
    found = sp.assess(model, X[:400], y[:400], n_repeats=2, random_state=0)
    sp.save_model(model.calibrate(found.residuals[found.repeats == 0]), tmp_path / "model.json")
    lower, upper = sp.load_model(tmp_path / "model.json").predict_interval(X[400:]).T
    covers = (lower <= y[400:]) & (y[400:] <= upper)
    assert all(0.84 < covers[third].mean() < 0.96 for third in np.array_split(np.argsort(X[400:, 0]), 3))
    assert lower.min() >= 0


def test_the_residuals_of_counts_need_their_predictions(rng):
    X, y = rng.normal(size=(60, 2)), rng.poisson(3, 60)
    model = sp.BestSplitRegressor(family="poisson").fit(X, y)
    with pytest.raises(DataError, match="Give the predictions too"):
        model.calibrate(y - model.predict(X))
    assert model.calibrate(y - model.predict(X), model.predict(X)).predict_interval(X).shape == (60, 2)
