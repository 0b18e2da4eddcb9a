"""Rows that come under observation late, and counting-process rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import sparsemble as sp
from sparsemble._losses import Rows
from sparsemble._outcomes import read_response
from sparsemble._outcomes.ranks import concordance, cumulative_incidence
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning
from sparsemble.report import fit_report


def cohort(rng, n=150, p=4, effect=1.0):
    """x0 raises the hazard. x1 only delays entry, and whoever has the event before that is never seen."""
    X = rng.normal(size=(8 * n, p))
    entry = np.maximum(0.5 + X[:, 1], 0).round(2)
    time, end = rng.exponential(np.exp(-effect * X[:, 0])), entry + rng.uniform(0.5, 3, len(X))
    y = pd.DataFrame({"event": time < end, "time": np.minimum(time, end).round(2) + 0.005, "entry": entry})
    seen = np.flatnonzero(y["time"] > entry)[:n]
    return X[seen], y.iloc[seen].reset_index(drop=True)


def unpenalised():
    return sp.BestSplitSurvival(n_models=1, model_size=4, shrinkage=0)


def split_at(X, y, time):
    """Return the same people, with each one who is at risk at a time in a row before it and one after."""
    cut = np.flatnonzero((y["entry"] < time) & (y["time"] > time))
    first, rest = y.iloc[cut].assign(event=False, time=time), y.copy()
    rest.loc[cut, "entry"] = time
    people = np.r_[cut, : len(y)]
    return X[people], pd.concat([first, rest], ignore_index=True), people


@pytest.mark.parametrize("n_strata", [1, 3])
def test_an_unpenalised_fit_is_that_of_statsmodels(n_strata, rng):
    (X, y), strata = cohort(rng), rng.integers(n_strata, size=150)
    peer = sm.PHReg(y["time"], X, y["event"], entry=y["entry"], strata=strata, ties="efron").fit()
    assert_allclose(unpenalised().fit(X, y, strata=strata).coef_, peer.params, atol=1e-5)


def test_the_loss_has_its_gradient_and_wild_scores_gain_nothing(rng):
    loss = read_response(cohort(rng, 30)[1], 30, sample_weight=rng.random(30)).loss
    scores, nudges = rng.normal(size=(1, 1, 30)), 1e-5 * np.eye(30)[:, np.newaxis]
    here, up, down = (loss.evaluate(scores + step) for step in (0, nudges, -nudges))
    assert_allclose(here.gradient.ravel(), (up.value - down.value) / 2e-5, atol=1e-8)
    hessian = (up.gradient - down.gradient)[:, 0] / 2e-5
    assert np.linalg.eigvalsh(np.diag(here.curvature[0]) - hessian).min() > -1e-8
    assert (loss.evaluate(100 * rng.normal(size=(200, 1, 30))).value > here.value).all()


def test_concordance_counts_only_those_at_risk(rng):
    events, entries, spans, weights, risks = (rng.integers(0, top, 60) * 1.0 for top in (2, 5, 4, 3, 9))
    times = entries + spans + 1
    outlasts = (times[:, None] < times) | ((times[:, None] == times) & (events == 0))
    pairs = np.outer(weights * events, weights) * outlasts * (entries < times[:, None])
    expected = (pairs * (1 + np.sign(risks[:, None] - risks)) / 2).sum() / pairs.sum()
    rows = Rows(values=times, events=events, entries=entries, weights=weights)
    assert concordance(rows, risks) == pytest.approx(expected)


def test_kaplan_meier_is_that_of_statsmodels(rng):
    y = cohort(rng)[1]
    peer = sm.SurvfuncRight(y["time"], y["event"], entry=y["entry"].to_numpy())
    found = cumulative_incidence(read_response(y, 150), 1)
    assert_allclose(found, (peer.surv_times, 1 - peer.surv_prob), atol=1e-12)


def test_splitting_rows_changes_neither_the_fit_nor_its_measures(rng):
    X, y = cohort(rng)
    pieces, spells, people = split_at(X, y, 0.8)
    whole, split = unpenalised().fit(X, y), unpenalised().fit(pieces, spells, people)
    assert_allclose(split.predict_risk(X, [0.5, 2]), whole.predict_risk(X, [0.5, 2]), atol=1e-5)
    names = ["concordance", "observed_risk", "predicted_risk", "auc", "brier", "time_at_risk"]
    first, second = (
        sp.validate(whole, *rows, horizon=1.2, groups=groups).metrics.set_index("metric")["value"][names]
        for rows, groups in [((X, y), None), ((pieces, spells), people)]
    )
    assert_allclose(first, second)


def test_risks_count_from_the_origin_or_from_an_entry(rng, tmp_path):
    (X, y), new = cohort(rng, 600), rng.normal(size=(200, 4))
    sp.save_model(unpenalised().fit(X, y), tmp_path / "model.json")
    model = sp.load_model(tmp_path / "model.json")
    truth = -np.expm1(-np.exp(new[:, 0]))
    assert np.abs(model.predict_risk(new, 1)[:, 0] - truth).mean() < 0.05
    before, after = model.predict_survival(new, [0.5, 1.5]).T
    assert_allclose(model.predict_survival(new, 1.5, entry=0.5)[:, 0], after / before)
    with pytest.raises(DataError, match="not before the horizon"):
        model.predict_risk(new, 1, entry=2)


def test_an_event_among_the_first_few_to_enter_gets_a_warning_whose_remedy_works(rng):
    X, y = cohort(rng, 400)
    y[["time", "entry"]] += 50
    y.loc[0] = True, 45.0, 40.0
    model, average = unpenalised().fit(X, y), np.zeros((1, 4))
    with pytest.warns(SparsembleWarning, match="Up to time 45"):
        model.predict_risk(average, 51)
    assert model.predict_risk(average, 51, entry=45)[0, 0] == pytest.approx(1 - np.exp(-1), abs=0.1)


def test_what_only_delays_entry_is_not_selected(rng):
    X, y = cohort(rng, 250, 20)
    selector = sp.ConditionedSubsetSelector(random_state=0, n_permutations=0)
    assert selector.fit(X, y).get_support(indices=True).tolist() == [0]
    assert selector.fit(X, y.drop(columns="entry")).get_support()[1]


def test_the_report_says_so(rng):
    X, y = cohort(rng)
    assessment = sp.assess(unpenalised(), X, y, cv=3, random_state=0)
    assert "from its time of entry" in fit_report(unpenalised().fit(X, y), X, y, assessment=assessment)


def test_a_row_with_no_time_at_risk_is_left_out_and_counted(rng):
    X, y = cohort(rng)
    expected = unpenalised().fit(X[1:], y[1:]).coef_
    y.loc[0, "entry"] = y.loc[0, "time"]
    with pytest.warns(SparsembleWarning, match="Left out 1 row"):
        assert_allclose(unpenalised().fit(X, y).coef_, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ([0, 3, 0, 0], r"after the exit \(3\) in data row 2"),
        ([0, -1, 0, 0], "negative"),
        ([0, np.nan, 0, 0], "entry is missing"),
        ([1, 2, 3, 4], "Every row enters"),
        ([0, 1, 2, 3], "No event has another row at risk"),
    ],
)
def test_impossible_entries_are_refused(entry, message):
    y = pd.DataFrame({"event": [0, 1, 1, 1], "time": [1, 2, 3, 4], "entry": entry})
    with pytest.raises(DataError, match=message):
        unpenalised().fit(np.eye(4), y)


def test_an_estimator_that_cannot_be_told_of_entry_is_refused(rng):
    from sklearn.linear_model import Ridge

    with pytest.raises(SettingError, match="late entry"):
        sp.assess(Ridge(), *cohort(rng))
