"""Matched sets and stratified Cox models, against brute force and statsmodels, and through every feature."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from statsmodels.discrete.conditional_models import ConditionalLogit

import sparsemble as sp
from sparsemble._losses import Rows
from sparsemble._losses.conditional_logistic import ConditionalLogisticLoss
from sparsemble._losses.cox import CoxLoss
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning
from sparsemble.report import fit_report, selection_report
from sparsemble.report._validation_page import validation_report

SMALL = {"n_models": 2, "model_size": [2, 4], "shrinkage": [0.03, 1.0], "cv": 3, "random_state": 0}


def matched(rng, n_sets=80, p=10, effect=1.5, sizes=(2, 3, 5)):
    """One case in each set, always first. A batch shifts whole sets, and v9 tells only their size."""
    sets = np.repeat(np.arange(n_sets), rng.choice(sizes, n_sets))
    X = rng.normal(size=(len(sets), p))
    for rows in np.split(np.arange(len(sets)), np.flatnonzero(np.diff(sets)) + 1):
        case = rng.choice(rows, p=softmax(effect * (X[rows, 0] - X[rows, 1])))
        X[[rows[0], case]] = X[[case, rows[0]]]
    X += 3 * rng.normal(size=(n_sets, p))[sets]
    X[:, -1] += 2 * np.bincount(sets)[sets]
    y = pd.Series(np.diff(sets, prepend=-1), name="case")
    return pd.DataFrame(X).add_prefix("v"), y, pd.Series(sets, name="set")


def sites(rng, n=200, p=6, n_sites=4):
    """Sites that differ in their hazard, and with it in v5."""
    X, site = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("v"), np.arange(n) % n_sites
    X.iloc[:, -1] += 2 * (site % 4)
    time, end = rng.exponential(np.exp(-X["v0"] - site % 4 + 1.5)), rng.exponential(4, n)
    y = pd.DataFrame({"event": time < end, "time": np.minimum(time, end).round(2)})
    return X, y, pd.Series([f"s{k}" for k in site], name="site")


@pytest.mark.parametrize("spread", [0, 1, 300])
def test_the_conditional_loss_is_that_of_enumeration(spread, rng):
    sets, y, scores = rng.integers(6, size=40), rng.integers(2, size=40), spread * rng.normal(size=40)
    y[sets == 0] = 1
    weights, value, gradient = rng.uniform(1, 2, 6), 0.0, np.zeros(40)
    for k, weight in enumerate(weights / weights[sets].sum()):
        rows = np.flatnonzero(sets == k)
        choices = np.array([np.isin(range(40), chosen) for chosen in combinations(rows, y[rows].sum())])
        value += weight * (logsumexp(choices @ scores) - scores[rows] @ y[rows])
        gradient += weight * (softmax(choices @ scores) @ choices - y * (sets == k))
    loss = ConditionalLogisticLoss(rows := Rows(values=y * 1.0, weights=weights[sets], strata=sets))
    found = loss.evaluate(scores[np.newaxis, np.newaxis])
    assert_allclose([found.value[0], loss.errors(scores[np.newaxis]) @ rows.shares], value)
    assert_allclose(found.gradient[0, 0], gradient, atol=1e-12)


def test_the_stratified_partial_likelihood_is_the_sum_over_strata_however_far_apart(rng):
    strata, scores = rng.integers(4, size=50), rng.normal(size=(2, 1, 50))
    rows = Rows(
        values=rng.integers(9, size=50) * 1.0, events=rng.integers(2, size=50) * 1.0, weights=np.ones(50)
    )
    whole = CoxLoss(Rows(**vars(rows) | {"strata": strata})).evaluate(scores + 60 * (strata == 0))
    values = 0
    for part in (np.flatnonzero(strata == k) for k in range(4)):
        own = CoxLoss(rows.take(part)).evaluate(scores[..., part])
        assert_allclose(whole.gradient[..., part] * 50, own.gradient * len(part), atol=1e-10)
        values += own.value * len(part)
    assert_allclose(whole.value * 50, values)


@pytest.mark.parametrize("n_sets", [40, 3])
@pytest.mark.parametrize(
    "model",
    [sp.BestSplitClassifier(n_models=1, model_size=4), sp.SplitLogisticRegression(n_models=1, alpha=0)],
)
def test_an_unpenalised_fit_to_any_numbers_of_cases_is_that_of_statsmodels(model, n_sets, rng):
    sets = np.arange(240) % n_sets
    X = rng.normal(size=(240, 4)) + 2 * rng.normal(size=(n_sets, 4))[sets]
    y = (
        X[:, 0] - X[:, 1] - pd.Series(X[:, 0] - X[:, 1]).groupby(sets).transform("mean")
        > rng.logistic(size=240)
    ) * 1
    y[:n_sets], y[n_sets : 2 * n_sets] = 1, 0
    peer = ConditionalLogit(y, X, groups=sets).fit(method="newton", disp=False)
    assert_allclose(model.fit(X, y, strata=sets).coef_, peer.params, atol=1e-4)


def test_an_unpenalised_stratified_cox_fit_and_its_baselines_are_those_of_statsmodels(rng):
    X, y, site = sites(rng, p=4)
    model = sp.BestSplitSurvival(n_models=1, model_size=4).fit(X, y, strata=site)
    peer = sm.PHReg(y["time"], X, status=y["event"], strata=site, ties="efron").fit()
    assert_allclose(model.coef_, peer.params, atol=1e-5)
    hazards = np.exp(model.predict(X))
    for label, own in y.groupby(site):
        ends = own["time"][own["event"] & (own["time"] <= 1)]
        baseline = sum(1 / hazards[own.index][own["time"] >= end].sum() for end in ends)
        found = model.predict_survival(X[:5], 1, strata=[label] * 5)[:, 0]
        assert_allclose(found, np.exp(-baseline * hazards[:5]), atol=1e-12)


def test_a_risk_needs_a_stratum_that_the_model_knows(rng, tmp_path):
    X, y, site = sites(rng)
    sp.save_model(sp.BestSplitSurvival().fit(X, y, strata=site), tmp_path / "model.json")
    model = sp.load_model(tmp_path / "model.json")
    with pytest.raises(SettingError, match="needs the rows' strata"):
        model.predict_survival(X, 1)
    with pytest.raises(DataError, match="no baseline hazard for the strata 'new'"):
        model.predict_survival(X[:1], 1, strata=["new"])
    known, new = (sp.validate(model, X.assign(site=site + suffix), y) for suffix in ("", " elsewhere"))
    assert known.concordance == new.concordance == model.score(X, y, strata=site)
    assert "brier" in set(known.metrics["metric"]) - set(new.metrics["metric"])


@pytest.mark.parametrize(
    "model",
    [
        sp.BestSplitClassifierCV(**SMALL),
        sp.BlendedClassifier(cv=3, random_state=0),
        sp.ConditionedSubsetSelector(random_state=0),
    ],
    ids=["best split", "blend", "selector"],
)
def test_a_model_of_matched_sets_scores_new_ones(model, rng, tmp_path):
    (X, y, sets), (new, truth, new_sets) = matched(rng, 120), matched(rng, 400, sizes=[2])
    sp.save_model(model.fit(X, y, strata=sets), tmp_path / "model.json")
    loaded = sp.load_model(tmp_path / "model.json")
    assert_array_equal(scores := loaded.predict(new), model.predict(new))
    validation = sp.validate(loaded, new.assign(set=new_sets), truth)
    assert validation.concordance == pytest.approx(np.mean(scores[::2] > scores[1::2]))
    assert validation.concordance > 0.8
    assert "Cases against their controls" in validation_report(validation)
    page = (
        selection_report(loaded, y)
        if hasattr(model, "get_support")
        else fit_report(loaded, X, y, strata=sets)
    )
    assert "conditional logistic" in page


@pytest.mark.parametrize("sizes", [[2], [2, 3, 6]])
@pytest.mark.parametrize(
    "selector",
    [
        sp.ConditionedSubsetSelector(random_state=0),
        sp.RandomSubsetSelector(subset_size=5, n_subsets=60, random_state=0),
        sp.KnockoffSelector(offset=1, fdr=0.5, n_draws=3, random_state=0),
        sp.StepwiseSelector(),
        sp.LassoSelector(random_state=0),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_selectors_compare_rows_only_within_their_sets(selector, sizes, rng):
    X, y, sets = matched(rng, 150, sizes=sizes)
    chosen = selector.fit(X, y, strata=sets).get_support()
    assert chosen[:2].all()
    assert_allclose(selector.coef_[:2], [1.5, -1.5], atol=0.75)
    # What is the same throughout a set can change nothing.
    shifted = X + rng.normal(size=(150, 10))[sets]
    assert_array_equal(selector.fit(shifted, y, strata=sets).get_support(), chosen)


def test_pairs_are_not_counted_twice_so_noise_is_seldom_selected(rng):
    tables = (matched(rng, 60, 30, effect=0, sizes=[2]) for _ in range(20))
    # BIC admits a column of noise 4% of the time, and would admit 12% of them among the rows themselves.
    assert (
        np.mean([sp.StepwiseSelector().fit(X, y, strata=sets).get_support() for X, y, sets in tables]) < 0.08
    )


@pytest.mark.parametrize("n_sites", [4, 100])
def test_a_variable_that_only_tells_the_strata_apart_is_not_selected(n_sites, rng):
    X, y, site = sites(rng, 300, n_sites=n_sites)
    selector = sp.ConditionedSubsetSelector(random_state=0, n_permutations=2)
    assert selector.fit(X, y, strata=site).get_feature_names_out().tolist() == ["v0"]
    assert "v5" in selector.fit(X, y).get_feature_names_out()
    found = sp.assess(sp.BestSplitSurvivalCV(**SMALL), X, y, strata=site, cv=3, random_state=0)
    assert found.beats_baseline
    assert pd.Series(found.folds).groupby(site).nunique().max() == (3 if n_sites == 4 else 1)


def test_no_fold_divides_a_set_or_a_subject_that_is_in_two(rng):
    X, y, sets = matched(rng)
    subjects = np.arange(len(y))
    subjects[-10:] = subjects[:10]
    model = sp.BestSplitClassifierCV(**SMALL).fit(X.mask(rng.random(X.shape) < 0.02), y, strata=sets)
    found = sp.assess(model, X, y, strata=sets, groups=subjects, by=X["v3"] > 0, random_state=0)
    assert all(pd.Series(found.folds).groupby(units).nunique().max() == 1 for units in (sets, subjects))
    assert found.beats_baseline
    assert found.baseline_error == pytest.approx(np.log(np.bincount(sets)).sum() / len(y))
    assert "conditional log loss" in fit_report(model, X, y, strata=sets, assessment=found)


def test_stability_and_the_comparison_work_within_sets(rng):
    X, y, sets = matched(rng)
    model = sp.BestSplitClassifier(n_models=1, model_size=2, shrinkage=0.1)
    refits = sp.stability(model, X, y, strata=sets, n_subsamples=10, n_permutations=3, random_state=0)
    assert refits.shares[:2].min() > 0.8 > refits.permuted_shares[:, -1].mean()
    methods = ["lasso", "pls"]
    table = sp.compare(X, y, strata=sets, methods=methods, cv=3, n_repeats=1, random_state=0).table
    assert table["beats_mean"].tolist() == [True] * 2 + [False]


@pytest.mark.parametrize("model", [sp.BestSplitClassifier(), sp.ConditionedSubsetSelector(random_state=0)])
def test_a_set_with_no_case_or_no_control_is_left_out_and_counted(model, rng):
    X, y, sets = matched(rng)
    expected = model.fit(X[sets > 1], y[sets > 1], strata=sets[sets > 1]).coef_
    y[sets == 0], y[sets == 1] = 0, 1
    with pytest.warns(SparsembleWarning, match="Left out 2 matched sets of 80.*'0', '1'"):
        assert_allclose(model.fit(X, y, strata=sets).coef_, expected)


def test_what_has_no_meaning_in_matched_sets_is_refused(rng):
    X, y, sets = matched(rng, 20)
    model = sp.BestSplitClassifier().fit(X, y, strata=sets)
    for attempt, message in [
        (lambda: model.predict_proba(X), "no probabilities"),
        (lambda: model.score(X, y), "validate"),
        (lambda: sp.validate(model, X, y), "fitted with strata"),
        (lambda: sp.BestSplitClassifier().fit(X, y, strata=X.index), "No matched set has both"),
        (lambda: sp.BestSplitClassifier().fit(X, y, strata=sets, sample_weight=1 + y), "different weights"),
        (lambda: sp.BestSplitClassifier(robust=True).fit(X, y, strata=sets), "robust"),
        (lambda: sp.BestSplitRegressor().fit(X, X["v0"], strata=sets), "two classes and to censored"),
    ]:
        with pytest.raises((DataError, SettingError), match=message):
            attempt()
