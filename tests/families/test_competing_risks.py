"""Times that several causes can end."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.duration.survfunc import CumIncidenceRight

import sparsemble as sp
from sparsemble._outcomes import read_response
from sparsemble._outcomes.ranks import cumulative_incidence
from sparsemble.exceptions import DataError, SettingError
from sparsemble.report import fit_report, selection_report, validation_report


def rates(X):
    return np.exp([X[:, 0] - 1, X[:, 1], 0 * X[:, 0] - 2])


def cohort(rng, n=150, p=4):
    """x0 drives cause 1 and x1 cause 2. Cause 3 is rare."""
    X = rng.normal(size=(n, p))
    times = np.vstack([rng.uniform(0.5, 3, n), rng.exponential(1 / rates(X))]).round(2)
    return X, pd.DataFrame({"event": times.argmin(axis=0), "time": times.min(axis=0) + 0.01, "cause": 1})


def incidence(X, time):
    total = rates(X).sum(axis=0)
    return rates(X)[0] / total * -np.expm1(-time * total)


def unpenalised():
    return sp.BestSplitSurvival(n_models=1, model_size=4, shrinkage=0)


def test_an_unpenalised_fit_is_a_cox_model_of_each_cause(rng):
    X, y = cohort(rng)
    y["entry"], strata = y["time"] * rng.random(150) * (rng.random(150) < 0.5), rng.integers(2, size=150)
    for cause, coefs in enumerate(unpenalised().fit(X, y, strata=strata).coef_, 1):
        peer = sm.PHReg(y["time"], X, y["event"] == cause, entry=y["entry"], strata=strata, ties="efron")
        assert_allclose(coefs, peer.fit().params, atol=1e-4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
def test_the_observed_incidence_is_that_of_statsmodels(rng):
    X, y = cohort(rng)
    peer = CumIncidenceRight(y["time"].to_numpy(), y["event"].to_numpy())
    times, risks = cumulative_incidence(read_response(y, 150), 2)
    assert_allclose(risks, peer.cinc[1][np.searchsorted(peer.times, times)])
    values = sp.validate(unpenalised().fit(X, y), X, y, horizon=1).metrics.set_index("metric")["value"]
    assert values["observed_risk"] == pytest.approx(peer.cinc[0][peer.times <= 1][-1])


def test_with_no_censoring_the_measures_are_plain_counts(rng):
    X, y = cohort(rng)
    X, y = X[y["event"] > 0], y[y["event"] > 0].assign(censored=0)
    model = unpenalised().fit(X, y)
    values = sp.validate(model, X, y, horizon=0.7).metrics.set_index("metric")["value"]
    risks, cases, times = model.predict_risk(X, 0.7)[:, 0], y["event"].to_numpy() == 1, y["time"].to_numpy()
    assert values["brier"] == pytest.approx(np.mean((risks - (cases & (times <= 0.7))) ** 2))
    pairs = cases[:, None] & ((times[:, None] < times) | ~cases)
    assert values["concordance"] == pytest.approx((risks[:, None] > risks)[pairs].mean())


def test_the_risks_that_fits_report_for_each_cause_and_survival_sum_to_1(rng):
    (X, y), new = cohort(rng, p=10), 5 * rng.normal(size=(50, 10))
    model = sp.BestSplitSurvivalCV(n_models=2, cv=3, random_state=0)
    risks = [model.fit(X, y.assign(cause=cause)).predict_risk(new, [0, 0.3, 1.5]) for cause in (1, 2, 3)]
    assert_allclose(sum(risks) + model.predict_survival(new, [0, 0.3, 1.5]), 1)
    assert np.min(risks) >= 0


def test_risks_from_an_entry_are_conditional_on_no_event_before(rng):
    X, y = cohort(rng)
    model = unpenalised().fit(X, y)
    expected = np.diff(model.predict_risk(X, [0.3, 1])) / model.predict_survival(X, 0.3)
    assert_allclose(model.predict_risk(X, 1, entry=0.3), expected)


@pytest.mark.parametrize("kind", [sp.BestSplitSurvivalCV, sp.BlendedSurvival])
def test_a_model_predicts_saves_validates_and_reports(kind, rng, tmp_path):
    (X, y), (new, truth) = cohort(rng, 300, 8), cohort(rng, 500, 8)
    names = np.array(["alive", "relapse", "non-relapse death", "transplant"])
    y, truth = (one.assign(event=names[one["event"]], cause="relapse") for one in (y, truth))
    sp.save_model(kind(cv=3, random_state=0).fit(X, y), tmp_path / "model.json")
    model = sp.load_model(tmp_path / "model.json")
    assert np.abs(model.predict_risk(new, 1)[:, 0] - incidence(new, 1)).mean() < 0.06
    validation = sp.validate(model, new, truth.drop(columns="cause"))
    assert validation.concordance == pytest.approx(model.score(new, truth))
    assert validation.concordance > 0.7
    assert "Aalen" in validation_report(validation)
    assert "non-relapse death" in fit_report(model, X, y)
    with pytest.raises(DataError, match="never saw: 'other'"):
        sp.validate(model, new, truth.replace({"event": {"transplant": "other"}}))


def test_selection_is_for_the_causes_own_hazard(rng):
    X, y = cohort(rng, 300, 20)
    for cause, expected in [(1, [0]), (2, [1])]:
        selector = sp.ConditionedSubsetSelector(random_state=0, n_permutations=0)
        assert selector.fit(X, y.assign(cause=cause)).get_support(indices=True).tolist() == expected
    row = selector.summary().iloc[0]
    assert 0.5 < row["lower_95_2"] < row["coefficient_2"] < row["upper_95_2"] < 1.5
    assert "competing" in selection_report(selector, y.assign(cause=2))


def test_methods_are_compared(rng):
    X, y = cohort(rng)
    table = sp.compare(X, y, methods=["ridge", "lasso"], n_repeats=1, random_state=0).table.set_index(
        "method"
    )
    assert (table.loc[["ridge", "lasso"], "error"] < table.loc["mean", "error"]).all()


def test_one_cause_is_a_plain_cox_model(rng):
    X, y = cohort(rng)
    y = y.assign(event=np.where(y["event"] == 1, 2, 1), cause=2, censored=1)
    expected = unpenalised().fit(X, pd.DataFrame({"event": y["event"] == 2, "time": y["time"]}))
    assert_allclose(unpenalised().fit(X, y).predict_risk(X, 1), expected.predict_risk(X, 1))
    assert unpenalised().fit(X, y).score(X, y) == expected.score(X, y[["time"]].assign(event=y["event"] == 2))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"event": [0, 1, 2, 1]}, "competing events.*--cause"),
        ({"event": [0, 1, 2, 1], "cause": 3}, "No time ends in the cause '3'"),
        ({"event": [0, 1, 2, 1], "cause": 0}, "No time ends in the cause '0'"),
        ({"event": [0, 1, 2, 1], "cause": [0, 1, 2, 1]}, "one value in every row"),
        ({"event": [3, 1, 2, 1], "cause": 1}, "mark a censored time"),
        ({"event": ["lost", "alive, ill", "dead", "dead"], "cause": "dead"}, "mark a censored time"),
        ({"event": [3, 1, 2, 1], "cause": 1, "censored": 9}, "never '9'"),
        ({"event": [0, 1, 1, 1], "censored": 0}, "needs the cause"),
    ],
)
def test_doubtful_codes_are_refused(columns, message):
    with pytest.raises((DataError, SettingError), match=message):
        unpenalised().fit(np.eye(4), pd.DataFrame(columns).assign(time=[1, 2, 3, 4]))
