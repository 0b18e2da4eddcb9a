import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from outcomes import outcome

from sparsemble import BestSplitSurvival
from sparsemble._families import read_response
from sparsemble._families.censoring import concordant_pairs, kaplan_meier
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning


@pytest.fixture
def data(rng):
    X = rng.normal(size=(70, 5))
    return X, outcome("cox", X, rng)


@pytest.mark.parametrize("n", [1, 2, 7, 16, 61])
def test_concordance_agrees_with_counting_every_pair(n, rng):
    events, times, weights, risks = (rng.integers(0, top, n) * 1.0 for top in (2, 6, 4, 9))
    first = (events[:, None] > 0) & ((times[:, None] < times) | ((times[:, None] == times) & (events == 0)))
    pairs = np.outer(weights, weights) * first
    expected = (pairs * (1 + np.sign(risks[:, None] - risks)) / 2).sum(), pairs.sum()
    assert concordant_pairs(events, times, weights, risks) == pytest.approx(expected)


def test_kaplan_meier_is_that_of_statsmodels(data, rng):
    y, weights = data[1], rng.integers(1, 4, 70) * 1.0
    peer = sm.SurvfuncRight(y["time"], y["event"], freq_weights=weights)
    assert_allclose(
        kaplan_meier(y["event"].to_numpy(), y["time"].to_numpy(), weights),
        (peer.surv_times, peer.surv_prob),
        atol=1e-12,
    )


def test_the_held_out_error_is_the_partial_likelihood_and_never_negative(data, rng):
    X, y = data
    response, peer = read_response(y, 70), sm.PHReg(y["time"], X, status=y["event"], ties="efron")
    coefs = np.vstack([np.zeros(5), 3 * rng.normal(size=5)])
    errors = response.family.errors(response, (coefs @ X.T)[:, np.newaxis])
    assert errors.min() >= 0
    assert np.diff(errors.sum(axis=1))[0] == pytest.approx(
        -2 * (peer.loglike(coefs[1]) - peer.loglike(coefs[0]))
    )


def test_curves_follow_breslows_estimate(data):
    X, y = data
    model, times = BestSplitSurvival(model_size=3).fit(X, y), np.array([0, 0.05, 0.5, 0.7, 2.0])
    hazards, event_times = np.exp(model.predict(X)), y["time"][y["event"]].to_numpy()
    steps = np.array([1 / hazards[y["time"] >= time].sum() for time in event_times])
    expected = np.exp(-np.outer(hazards, steps @ (event_times[:, None] <= times)))
    assert_allclose(model.predict_survival(X, times), expected)
    assert model.score(X, y) > 0.7
    with pytest.warns(SparsembleWarning, match="longest follow-up"):
        model.predict_survival(X, 1e6)
    with pytest.raises(SettingError, match="negative"):
        model.predict_survival(X, [-1])


def test_every_way_to_give_event_and_time_reads_alike(data):
    X, y = data
    expected = BestSplitSurvival().fit(X, y).coef_
    for given in (
        y.to_records(index=False),
        y.set_axis(["Status", "Survival_in_days"], axis="columns").to_records(index=False),
        y[["time", "event"]].astype(float),
        y.astype(float).set_axis(["dead", "months"], axis="columns"),
        y[["time", "event"]].to_numpy(float),
    ):
        assert_allclose(BestSplitSurvival().fit(X, given).coef_, expected)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.arange(4.0), "needs two columns"),
        (np.array([[0, 1], [1, 1], [1, 0], [1, 1]]), "needs two columns"),
        (pd.DataFrame({"event": [0, 1, 2, 1], "time": [1, 2, 3, 4]}), "has 3 values"),
        (pd.DataFrame({"status": [1, 2, 2, 1], "time": [1, 2, 3, 4]}), "has the values '1', '2'"),
        (pd.DataFrame({"event": [0, 1, 1, 1], "time": [1, -2, 3, 4]}), r"negative \(-2\) in data row 2"),
        (pd.DataFrame({"event": [0, 1, 1, 1], "time": [1, np.nan, 3, 4]}), "time is missing"),
        (pd.DataFrame({"event": [0, 0, 0, 0], "time": [1, 2, 3, 4]}), "No row has an event"),
        (pd.DataFrame({"event": [0, 1, 1, 1], "time": pd.date_range("2020", periods=4)}), "dates"),
        (pd.DataFrame({"censored": [0, 1, 1, 1], "time": [1, 2, 3, 4]}), "could mark either"),
    ],
)
def test_a_doubtful_response_is_refused(y, message):
    with pytest.raises(DataError, match=message):
        BestSplitSurvival().fit(np.eye(4), y)
