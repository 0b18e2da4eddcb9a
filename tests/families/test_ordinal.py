"""Ordered classes, against statsmodels and through every feature."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import somersd
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.miscmodels.ordinal_model import OrderedModel

import sparsemble as sp
from sparsemble._losses import Rows
from sparsemble._losses.ordinal import ProportionalOddsLoss
from sparsemble.exceptions import DataError
from sparsemble.report import fit_report, selection_report
from sparsemble.report._validation_page import validation_report

# They sort otherwise as text.
GRADES = ["none", "mild", "severe", "fatal"]
SMALL = {"n_models": 2, "model_size": [2, 4], "shrinkage": [0.03, 1.0], "cv": 3, "random_state": 0}


def graded(rng, n=150, p=8):
    X = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("v")
    codes = np.searchsorted([-1.5, 0, 2], 2 * X["v0"] - X["v1"] + rng.logistic(size=n))
    return X, pd.Series(pd.Categorical.from_codes(codes, GRADES, ordered=True), name="grade")


def test_the_profile_loss_has_its_gradient_and_a_curvature_that_bounds_it(rng):
    rows = Rows(values=2.0 * rng.integers(5, size=30), weights=rng.integers(0, 3, 30) * 1.0)
    loss, scores = ProportionalOddsLoss(rows), 2 * rng.normal(size=(1, 1, 30))
    nudges = 1e-5 * np.eye(30)[:, np.newaxis]
    here, up, down = (loss.evaluate(scores + step) for step in (0, nudges, -nudges))
    assert_allclose(here.gradient.ravel(), (up.value - down.value) / 2e-5, atol=1e-8)
    hessian = (up.gradient - down.gradient)[:, 0] / 2e-5
    assert np.linalg.eigvalsh(np.diag(here.curvature[0]) - hessian).min() > -1e-7
    assert_allclose(loss.errors(scores) @ rows.shares, here.value)
    assert abs(loss.evaluate(1e4 * scores).gradient.sum()) < 1e-6


@pytest.mark.parametrize(
    "model",
    [sp.BestSplitClassifier(n_models=1, model_size=4), sp.SplitLogisticRegression(n_models=1, alpha=0)],
)
def test_an_unpenalised_fit_is_that_of_statsmodels(model, rng):
    X, y = graded(rng, p=4)
    peer = OrderedModel(y, X, distr="logit").fit(method="newton", disp=False)
    model.fit(X, y)
    assert_allclose(model.coef_, peer.params[:4], atol=1e-4)
    cut_points = peer.model.transform_threshold_params(peer.params)[1:-1]
    assert_allclose(model.cut_points_ - model.intercept_, cut_points, atol=1e-4)
    assert_allclose(model.predict_proba(X), peer.predict(X).to_numpy()[:, np.argsort(GRADES)], atol=1e-4)
    assert_array_equal(model.classes_[model.decision_function(X).argmax(axis=1)], model.predict(X))


def test_numbers_and_their_text_are_in_numeric_order(rng):
    X, y = graded(rng)
    expected, numbers = sp.BestSplitClassifier().fit(X, y).coef_, np.array([2, 8, 10, 12])[y.cat.codes]
    for labels in (numbers, numbers.astype(str), pd.Categorical(numbers.astype(str))):
        assert_allclose(sp.BestSplitClassifier(family="ordinal").fit(X, labels).coef_, expected)


def test_an_order_that_cannot_be_told_is_refused_with_the_way_to_give_it(rng):
    X, y = graded(rng)
    with pytest.raises(DataError, match=r"--levels.*ordered=True"):
        sp.BestSplitClassifier(family="ordinal").fit(X, y.astype(str))


def test_two_ordered_classes_are_logistic_in_the_higher(rng):
    X, y = graded(rng)
    two = pd.Categorical(np.where(y > "mild", "high", "low"), ["low", "high"], ordered=True)
    assert sp.BestSplitClassifier(family="ordinal", model_size=1).fit(X, two).coef_[0] > 1


@pytest.mark.parametrize(
    "model",
    [
        sp.BestSplitClassifierCV(**SMALL),
        sp.BestSplitClassifierCV(robust=True, **SMALL),
        sp.BlendedClassifier(cv=3, random_state=0),
        sp.ConditionedSubsetSelector(random_state=0),
    ],
    ids=["best split", "robust", "blend", "selector"],
)
def test_a_model_predicts_saves_validates_and_reports(model, rng, tmp_path):
    (X, y), (new, truth) = graded(rng), graded(rng, 1000)
    X = X.mask(rng.random(X.shape) < 0.03)
    sp.save_model(model.fit(X, y), tmp_path / "model.json")
    loaded = sp.load_model(tmp_path / "model.json")
    assert_array_equal(probabilities := loaded.predict_proba(new), model.predict_proba(new))
    score = (2 * new["v0"] - new["v1"]).to_numpy()[:, np.newaxis]
    best = np.diff(expit(np.array([-np.inf, -1.5, 0, 2, np.inf]) - score))
    validation = sp.validate(loaded, new, truth.astype(str))
    assert validation.error == pytest.approx(log_loss(truth.astype(str), probabilities))
    assert validation.error < 1.08 * log_loss(truth.cat.codes, best)
    expected = probabilities @ [GRADES.index(label) for label in loaded.classes_]
    assert validation.concordance == pytest.approx((somersd(truth.cat.codes, expected).statistic + 1) / 2)
    assert "severe or higher" in validation_report(validation)
    page = selection_report(loaded, y) if hasattr(model, "get_support") else fit_report(loaded, X, y)
    assert "proportional odds" in page


def test_held_out_errors_use_the_cut_points_of_each_folds_training_rows(rng):
    X, y = graded(rng)
    model, halves = sp.BestSplitClassifier(model_size=2), np.arange(150).reshape(2, -1)
    found = sp.assess(model, X, y, cv=[halves, halves[::-1]])
    each = [
        log_loss(
            y.iloc[test].astype(str), model.fit(X.iloc[train], y.iloc[train]).predict_proba(X.iloc[test])
        )
        for train, test in (halves, halves[::-1])
    ]
    assert found.error == pytest.approx(np.mean(each))
    in_pipeline = sp.assess(make_pipeline(StandardScaler(), model), X, y, cv=[halves, halves[::-1]])
    assert in_pipeline.error == pytest.approx(found.error, rel=1e-4)
    assert "cut point" in fit_report(model.fit(X, y), X, y, assessment=found)


def test_a_class_that_a_fold_lacks_is_not_impossible(rng):
    X, y = graded(rng, 60)
    y[y == "mild"] = "none"
    y[0] = "mild"
    found = sp.assess(sp.BestSplitClassifierCV(**SMALL), X, y, random_state=0)
    assert found.predictions[0, 1] > 1e-5
    assert found.error < found.baseline_error


def test_methods_that_ignore_the_order_are_compared_on_the_same_error(rng):
    X, y = graded(rng, 120)
    table = sp.compare(
        X,
        y,
        methods=["lasso", "random-forest"],
        cv=3,
        n_repeats=1,
        random_state=0,
    ).table
    assert table["failure"].eq("").all()
    assert table["method"].tolist()[-2:] == ["random-forest", "mean"]
