"""What must work for every kind of response, and for one that the package has never met."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from outcomes import FAMILIES, best_split, outcome, rows_of, split_net
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sparsemble
from sparsemble import assess, compare, load_model, save_model, stability
from sparsemble._losses import Terms
from sparsemble._losses.glm import DevianceLoss
from sparsemble._outcomes import OUTCOMES
from sparsemble._outcomes.numbers import Numbers
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning
from sparsemble.report import fit_report

every_family = pytest.mark.parametrize("family", FAMILIES)
SMALL = {"n_models": 2, "model_size": [2, 4], "shrinkage": [0.03, 1.0], "max_sharing": [1, 2], "cv": 3}


@pytest.fixture
def X(rng):
    return rng.normal(size=(90, 12))


@pytest.fixture
def table(X, rng):
    frame = pd.DataFrame(np.where(rng.random(X.shape) < 0.05, np.nan, X)).add_prefix("v")
    return frame.assign(site=rng.choice(["a", "b", "c"], len(X)))


@every_family
def test_a_table_with_gaps_factors_and_groups_goes_all_the_way(family, X, table, rng, tmp_path):
    y, groups = outcome(family, X, rng), np.arange(90) // 2
    model = best_split(family, always_include=["site"], **SMALL).fit(table, y, groups)
    assert model.summary().query("level == ''")["variable"].iloc[0] in ("v0", "v1", "v2")
    assert "site" in model.shared_features(2)

    assessment = assess(model, table, y, groups=groups, cv=3, random_state=0)
    assert assessment.error < 0.95 * assessment.baseline_error
    assert (assessment.folds[::2] == assessment.folds[1::2]).all()
    assert assess(model, table, y, groups=groups, cv=3, random_state=0, n_jobs=2).error == assessment.error

    save_model(model, tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    assert_array_equal(loaded.predict_models(table), model.predict_models(table))
    assert fit_report(loaded, table, y, assessment=assessment) == fit_report(
        model, table, y, assessment=assessment
    )


@every_family
def test_stability_and_the_comparison_find_the_signal(family, X, rng):
    y = outcome(family, X, rng, 1.5)
    model = best_split(family, tuned=False, n_models=1, model_size=1, shrinkage=0.1)
    assert stability(model, X, y, n_subsamples=10, n_permutations=1, random_state=0).shares[:3].sum() > 0.99
    rows = compare(X, y, family=family, methods=["ridge", "lasso"], cv=4, n_repeats=1, random_state=0).table
    assert rows["beats_mean"].tolist() == [True, True, False]


def whole_weights(rng, n):
    """Return weights, the rows that they stand for, and the same folds of both."""
    weights = rng.integers(0, 4, n)
    copies, folds = np.repeat(np.arange(n), weights), np.arange(n) % 3
    splits = [
        [(np.flatnonzero(f != k), np.flatnonzero(f == k)) for k in range(3)] for f in (folds, folds[copies])
    ]
    return weights, copies, splits


WEIGHTED = [
    *((family, best_split(family, n_models=2)) for family in FAMILIES),
    *((family, split_net(family, n_models=1, alpha=[0.03, 0.1])) for family in FAMILIES[:-1]),
    ("gaussian", sparsemble.StepwiseSplitRegressor(weights="stacking")),
    ("gaussian", sparsemble.RandomGLMRegressor(n_models=5, n_candidates=8, random_state=0)),
    ("binomial", sparsemble.RandomGLMClassifier(n_models=5, random_state=0)),
]


@pytest.mark.parametrize(("family", "model"), WEIGHTED, ids=lambda one: re.sub(r"(?s)\(.*", "", str(one)))
@pytest.mark.parametrize("width", [8, 330])
def test_frequency_weights_equal_repeated_rows(family, model, width, rng):
    X = rng.normal(size=(45, width)) + rng.normal(size=(45, 1))
    y = outcome(family, X, rng)
    X[rng.random(X.shape) < 0.05] = np.nan
    weights, copies, splits = whole_weights(rng, 45)
    folds = [{"cv": cv} if "cv" in model.get_params() else {} for cv in splits]
    weighted = model.set_params(**folds[0]).fit(X, y, frequency_weight=weights).predict_models(X)
    repeated = model.set_params(**folds[1]).fit(X[copies], rows_of(y, copies), copies).predict_models(X)
    assert_allclose(weighted, repeated, rtol=1e-4, atol=1e-5)


@every_family
def test_weights_reach_the_assessment(family, X, rng):
    y, (weights, copies, splits) = outcome(family, X, rng), whole_weights(rng, 90)
    model = best_split(family, tuned=False, model_size=3, shrinkage=0.3)
    weighted = assess(model, X, y, frequency_weight=weights, cv=splits[0])
    repeated = assess(model, X[copies], rows_of(y, copies), groups=copies, cv=splits[1])
    for name in ("error", "baseline_error", "standard_error", "accuracy", "concordance"):
        assert (getattr(weighted, name) or 0) == pytest.approx(getattr(repeated, name) or 0, rel=1e-5)
    assert "Rows were weighted" in fit_report(
        model.fit(X, y, frequency_weight=weights), X, y, frequency_weight=weights, assessment=weighted
    )


@every_family
def test_the_scale_of_sample_weights_changes_nothing(family, X, rng):
    y, weights, model = outcome(family, X, rng), rng.integers(1, 6, 90), best_split(family, **SMALL)
    assert_array_equal(model.fit(X, y, sample_weight=np.full(90, 20)).coef_, model.fit(X, y).coef_)
    expected = model.fit(X, y, sample_weight=weights).coef_
    for scale in (1000, 0.37):
        assert_allclose(model.fit(X, y, sample_weight=scale * weights).coef_, expected, atol=1e-7)


def test_sample_weights_share_out_the_rows_that_frequencies_count(X, rng):
    y, weights, copies = outcome("gaussian", X, rng), rng.random(90), rng.integers(0, 4, 90)
    model, rows = best_split("gaussian", tuned=False, shrinkage=0.3), np.repeat(np.arange(90), copies)
    expected = model.fit(X[rows], y[rows], sample_weight=weights[rows]).coef_
    assert_allclose(
        model.fit(X, y, sample_weight=weights, frequency_weight=copies).coef_, expected, atol=1e-9
    )


def test_a_row_without_weight_is_as_good_as_absent(table, X, rng):
    y, weights = outcome("gaussian", X, rng), np.where(np.arange(90) < 10, 0, rng.random(90))
    table.loc[0, ["site", "v0"]] = "elsewhere", 1e9
    expected = best_split("gaussian").fit(table[10:], y[10:], sample_weight=5 * weights[10:]).coef_
    assert_allclose(best_split("gaussian").fit(table, y, sample_weight=weights).coef_, expected, atol=1e-9)


def survival(events, times):
    return pd.DataFrame({"event": np.resize(events, 30), "time": np.resize(times, 30)})


@pytest.mark.parametrize(
    ("family", "y"),
    [
        ("cox", survival(np.arange(30) == 4, np.arange(30))),
        ("cox", survival([0, 1], 5.0)),
        ("cox", survival(1, 0.0)),
        ("cox", survival([1, 1, 0], np.arange(30))),
        ("multinomial", np.repeat(["a", "b", "c"], [15, 13, 2])),
        ("multinomial", np.repeat(["a", "b", "c"], [28, 1, 1])),
        ("poisson", (np.arange(30) == 4) * 7),
        ("poisson", np.full(30, 3)),
        ("poisson", np.round(10.0 ** np.linspace(-1, 12, 30))),
        ("gamma", 10.0 ** np.linspace(-20, 20, 30)),
    ],
)
def test_a_degenerate_response_gives_a_finite_result(family, y, rng):
    X = np.column_stack([np.arange(30), rng.normal(size=(30, 40))])
    model = best_split(family, **SMALL).fit(X, y)
    assessment = assess(model, X, y, cv=3, random_state=0)
    assert np.isfinite([assessment.error, *model.predict_models(X).ravel()]).all()
    assert "nan" not in re.findall(r"\w+", fit_report(model, X, y, assessment=assessment))


@pytest.mark.parametrize(
    ("family", "y", "by_row", "message"),
    [
        ("poisson", [0, 0, 0, 0], {}, "Every count is 0"),
        ("poisson", [0, -1, 2, 3], {}, r"negative \(-1\) in data row 2"),
        ("poisson", [0, 1, 2, 3], {"exposure": [1, 1, 0, 1]}, "exposure is not above 0"),
        ("gamma", [1, 0, 2, 3], {}, "not above 0"),
        ("gaussian", [0, 1, 2, 3], {"sample_weight": [0, 0, 0, 0]}, "zero in every row"),
        ("gaussian", [0, 1, 2, 3], {"sample_weight": [1, -1, 1, 1]}, "weight is negative"),
        ("gaussian", [0, 1, 2, 3], {"sample_weight": [1, np.nan, 1, 1]}, "weight is missing"),
        ("gaussian", [0, 1, 2, 3], {"sample_weight": [1, 1]}, "one for each row"),
        ("gaussian", [0, 1, 2, 3], {"exposure": [1, 1, 1, 1]}, "'poisson', 'gamma'"),
        ("gaussian", np.ones((4, 2)), {}, "BestSplitSurvivalCV"),
        ("gaussian", [0, 1, 2, 3], {"frequency_weight": [1, 1.5, 1, 1]}, "not a whole number"),
        ("gaussian", [0, 1, 2, 3], {"frequency_weight": [1, 1e13, 1, 1]}, "rows number over"),
        ("binomial", [0, 0, 1, 1], {"sample_weight": [1, 1, 0, 0]}, "Only one class"),
        ("multinomial", [0.5, 1, 2, 3], {}, "continuous"),
        ("weibull", [0, 1, 2, 3], {}, "give one of 'auto', "),
    ],
)
def test_an_impossible_response_gets_one_clear_error(family, y, by_row, message):
    with pytest.raises((DataError, SettingError), match=message):
        best_split(family).fit(np.eye(4), y, **by_row)


def test_weights_in_the_place_of_groups_are_noticed(X, rng):
    with pytest.warns(SparsembleWarning, match="look like weights"):
        best_split("gaussian", tuned=False).fit(X, X[:, 0], rng.random(90))


def test_an_exposure_is_needed_again_and_is_no_predictor(X, rng):
    years = rng.uniform(0.2, 9, 90)
    y = rng.poisson(3 * years)
    model = best_split("poisson", **SMALL).fit(X, y, exposure=years)
    assert_allclose(model.predict(X, exposure=years), years * model.predict(X, exposure=1))
    assert model.predict(X, exposure=1).mean() == pytest.approx(3, rel=0.1)
    for estimator in (model, make_pipeline(StandardScaler(), model)):
        assessment = assess(estimator, X, y, exposure=years, random_state=0)
        assert 0.7 < assessment.baseline_error < 1.4
        assert 0.7 < assessment.error < 1.6
    with pytest.raises(SettingError, match="1 for rates"):
        model.predict(X)


@pytest.mark.parametrize("make", [best_split, split_net])
def test_positive_turns_the_signs_and_leaves_scikit_learns_scores_alone(make, X, rng):
    y = outcome("binomial", X, rng)
    usual, turned = (make("binomial", tuned=False, positive=label).fit(X, y) for label in (None, "ill"))
    assert_allclose(turned.coef_, -usual.coef_, atol=1e-6)
    assert_allclose(turned.predict_models(X), 1 - usual.predict_models(X), atol=1e-6)
    assert log_loss(y, turned.predict_proba(X)) == pytest.approx(log_loss(y, usual.predict_proba(X)))
    assert roc_auc_score(y, turned.decision_function(X)) > 0.9
    for estimator in (turned, make_pipeline(StandardScaler(), turned)):
        assessment = assess(estimator, X, y, random_state=0)
        assert list(assessment.classes) == ["well", "ill"]
        assert assessment.accuracy > 0.7
    with pytest.raises(SettingError, match="one of the labels, 'ill', 'well'"):
        turned.set_params(positive="sick").fit(X, y)


def test_a_survival_model_works_in_scikit_learns_own_loops(X, rng):
    y = outcome("cox", X, rng).to_records(index=False)
    pipeline = make_pipeline(StandardScaler(), best_split("cox", **SMALL))
    assert cross_val_score(pipeline, X, y, cv=3).mean() > 0.6
    assert assess(pipeline, X, y, cv=3, random_state=0).concordance > 0.6


def test_the_published_searches_say_what_they_cannot_learn(X, rng):
    with pytest.raises(SettingError, match=r"this is a count. Give 'swap'"):
        best_split("poisson", search="gradient").fit(X, outcome("poisson", X, rng))


def test_a_new_family_needs_no_other_file(X, table, rng, tmp_path, request):
    request.addfinalizer(lambda: OUTCOMES.pop("log-cosh"))

    class LogCoshLoss(DevianceLoss):
        def row_terms(self, scores):
            residuals = scores - self.rows.values
            losses = np.logaddexp(residuals, -residuals) - np.log(2)
            return Terms(losses[..., 0, :], np.tanh(residuals), 1 - np.tanh(residuals[..., 0, :]) ** 2)

        def null_scores(self):
            return np.array([np.median(self.rows.values)])

    class LogCosh(Numbers):
        name, description, error_name = "log-cosh", "a number with heavy tails", "log-cosh error"

        def loss(self, response):
            return LogCoshLoss(response)

    y = 2 * X[:, 0] + rng.standard_t(2, 90)
    model = best_split("log-cosh", **SMALL).fit(table, y)
    assessment = assess(model, table, y, cv=3, random_state=0)
    save_model(model, tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    assert loaded.coef_[0] == pytest.approx(2, abs=0.6)
    assert assessment.beats_baseline
    assert "held-out log-cosh error" in fit_report(loaded, table, y, assessment=assessment)


def test_only_an_outcomes_own_files_know_which_kind_it_is():
    source = Path(sparsemble.__file__).parent
    kinds = {kind.__name__ for kind in OUTCOMES.values()}
    for package in ("report", "cli", "evaluation", "checking"):
        for path in set((source / package).glob("*.py")) - {source / "report" / "_presenters.py"}:
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Constant):
                    assert node.value not in OUTCOMES, path
                elif isinstance(node, ast.ImportFrom):
                    assert not kinds & {one.name for one in node.names}, path
