import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from outcomes import outcome

from sparsemble import BestSplitSurvival, validate
from sparsemble._losses import Rows
from sparsemble._outcomes import read_response, read_response_like
from sparsemble._outcomes.ranks import concordance, cumulative_incidence
from sparsemble._outcomes.survival import Cox
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning


@pytest.fixture
def data(rng):
    X = rng.normal(size=(70, 5))
    return X, outcome("cox", X, rng)


@pytest.mark.parametrize("n", [1, 2, 7, 16, 61])
@pytest.mark.parametrize("n_strata", [1, 3])
def test_concordance_agrees_with_counting_every_pair(n, n_strata, rng):
    strata = rng.integers(0, n_strata, n)
    events, times, weights, risks = (rng.integers(0, top, n) * 1.0 for top in (2, 6, 4, 9))
    first = (events[:, None] > 0) & ((times[:, None] < times) | ((times[:, None] == times) & (events == 0)))
    pairs = np.outer(weights, weights) * first * (strata[:, None] == strata)
    expected = (
        (pairs * (1 + np.sign(risks[:, None] - risks)) / 2).sum() / pairs.sum() if pairs.any() else np.nan
    )
    rows = Rows(values=times, events=events, weights=weights, strata=strata)
    assert concordance(rows, risks) == pytest.approx(expected, nan_ok=True)


def test_kaplan_meier_is_that_of_statsmodels(data, rng):
    y, weights = data[1], rng.integers(1, 4, 70) * 1.0
    peer = sm.SurvfuncRight(y["time"], y["event"], freq_weights=weights)
    rows = read_response(y, 70, frequency_weight=weights)
    assert_allclose(cumulative_incidence(rows, 1), (peer.surv_times, 1 - peer.surv_prob), atol=1e-12)


def test_the_held_out_error_is_the_partial_likelihood_and_never_negative(data, rng):
    X, y = data
    response, peer = read_response(y, 70), sm.PHReg(y["time"], X, status=y["event"], ties="efron")
    coefs = np.vstack([np.zeros(5), 3 * rng.normal(size=5)])
    errors = response.loss.errors((coefs @ X.T)[:, np.newaxis])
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


@pytest.mark.parametrize(
    "name",
    [
        *(
            "censored",
            "Censor",
            "cens",
            "CNSR",
            "PFSCNSR",
            "os_cens",
            "isCensored",
            "OS.censoring",
            "censuré",
        ),
        *("alive", "Is Alive", "stillalive", "living", "Survived", "survivor", "event_free", "RelapseFree"),
        *("no_event", "not dead", "nonevent"),
    ],
)
def test_a_name_that_says_no_event_needs_its_code(name, data):
    y = data[1]
    flipped = pd.DataFrame({name: ~y["event"], "time": y["time"]})
    for given in (flipped, flipped.astype(float)):
        with pytest.raises(DataError, match="--positive 0"):
            read_response(given, 70)
        assert_allclose(read_response(given, 70, positive="0").observed, y.astype(float))


@pytest.mark.parametrize(
    "name",
    [
        *("status", "died", "OS", "vital_status", "survival_status", "Disease Free Status", "uncensored"),
        *(
            "not_censored",
            "relapse_free_survival_event",
            "census_death",
            "licensed",
            "nodal_relapse",
            "e.tdm",
        ),
    ],
)
def test_an_ordinary_name_is_the_event(name, data):
    y = data[1].astype(float)
    assert_allclose(read_response(y.rename(columns={"event": name}), 70).observed, y)


def test_scikit_survivals_fields_are_events(data):
    y = data[1]
    for names in (["cens", "time"], ["censor", "time"], ["censor_d", "time_d"]):
        records = y.set_axis(names, axis="columns").to_records(index=False)
        assert_allclose(read_response(records, 70).observed, y.astype(float))
    with pytest.raises(DataError, match="could mark either"):
        read_response(y.rename(columns={"event": "censored"}).to_records(index=False), 70)


def coded(y, name, event, censored):
    return pd.DataFrame({name: np.where(y["event"], event, censored), "time": y["time"]})


@pytest.mark.parametrize(
    ("training", "later", "is_settled"),
    [
        (("status", "D", "A"), ("state", "d", "a"), True),
        (("status", 2, 1), ("state", 2.0, 1.0), True),
        (("CNSR", 0, 1), ("cnsr", False, True), True),
        (("cens", 1, 0), ("cens", 1, 0), True),
        (("event", 0, 1), ("event", 0, 1), True),
        (("died", 1, 0), ("dead", True, False), True),
        (("status", "D", "A"), ("event", 1, 0), True),
        (("status", "D", "A"), ("status", "E", "D"), False),
        (("status", 2, 1), ("status", 1, 0), False),
        (("status", 1, 0), ("status", 2, 1), False),
        (("alive", 0, 1), ("died", 1, 0), False),
        (("alive", 0, 1), ("event", 1, 0), False),
        (("died", 1, 0), ("alive", 0, 1), False),
    ],
)
def test_later_events_are_held_to_the_coding_of_training(training, later, is_settled, data):
    y = data[1]
    family = read_response(coded(y, *training), 70, positive=training[1]).outcome
    if not is_settled:
        with pytest.raises(DataError, match="--positive"):
            read_response_like(family, coded(y, *later), 70)
    found = read_response_like(family, coded(y, *later), 70, positive=None if is_settled else later[1])
    assert_allclose(found.observed, y.astype(float))


def test_a_cohort_of_one_code_is_censored_only_if_that_code_is_known(data):
    y = data[1]
    family = read_response(coded(y, "status", "D", "A"), 70, positive="D").outcome
    assert not read_response_like(family, coded(y, "status", "A", "A"), 70).events.any()
    with pytest.raises(DataError, match="never saw: 'dead'"):
        read_response_like(family, coded(y, "status", "dead", "dead"), 70)


def test_a_model_that_kept_only_the_events_code_allows_one_other(data):
    y, family = data[1], Cox(event_label="D")
    assert_allclose(read_response_like(family, coded(y, "status", "D", "A"), 70).observed, y.astype(float))
    with pytest.raises(DataError, match="never saw"):
        read_response_like(family, coded(y, "status", "E", "A"), 70)


@pytest.mark.parametrize("factor", [30.4, 12, 1 / 12, 1 / 365])
def test_times_in_another_unit_need_their_scale(factor, data):
    X, y = data
    model, other = BestSplitSurvival().fit(X, y), y.assign(time=y["time"] * factor)
    with pytest.raises(DataError, match=r"another unit.*time_scale="):
        validate(model, X, other)
    found = validate(model, X, other, time_scale=1 / factor, horizon=0.75).to_frame()
    assert_allclose(found["risk"], 1 - model.predict_survival(X, [0.75])[:, 0])
    assert_allclose(found["time"], y["time"])
    assert_allclose(validate(model, X, other, time_scale=1).to_frame()["time"], other["time"])


def test_a_short_follow_up_is_not_another_unit(rng):
    X = rng.normal(size=(300, 3))
    y = outcome("cox", X, rng, strength=0.5)
    end = y["time"].max() / 10
    short = pd.DataFrame({"event": y["event"] & (y["time"] <= end), "time": y["time"].clip(upper=end)})
    assert validate(BestSplitSurvival().fit(X, y), X, short).to_frame()["time"].max() == end
