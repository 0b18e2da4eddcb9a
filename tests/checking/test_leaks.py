import numpy as np
import pandas as pd
import pytest

from sparsemble.checking import check_table


@pytest.mark.parametrize(
    "copy",
    [
        lambda y: y,
        lambda y: (32 - 1.8 * y).round(1),
        lambda y: 1.3**y,
        lambda y: y.where(y.index % 3 > 0),
        lambda y: y > 1,
        lambda y: pd.qcut(y, 3, labels=["low", "middle", "high"]),
    ],
)
def test_a_copy_of_a_numeric_response(X, y, only, copy):
    assert only("response copy", X.assign(twin=copy(y)), y).command_remedy == "Add --drop twin."


def test_copies_of_labels_and_the_number_they_were_cut_from(X, y):
    labels = np.where(y > 0, "ill", "well")
    X = X.assign(score=y, code=(y > 0) + 1, text=np.where(y > 0, np.where(X["x9"] > 0, "I", "II"), "none"))
    (finding,) = [finding for finding in check_table(X, labels) if finding.rule == "response copy"]
    assert set(finding.columns) == {"score", "code", "text"}


def test_a_copy_among_thousands(rng, only):
    X = rng.normal(size=(40, 5000))
    assert only("response copy", X, 3 * X[:, 777]).columns == ("x777",)


def test_a_strong_predictor_is_no_leak(X, rng):
    assert check_table(X, X["x0"] + 0.1 * rng.normal(size=60)) == []


def test_a_marker_may_part_two_small_classes(X):
    assert check_table(X[:16], X["x0"][:16] > X["x0"][:16].median()) == []


@pytest.mark.parametrize("as_labels", [False, True])
def test_a_counter_matters_only_if_the_order_follows_the_response(X, y, only, as_labels):
    X["Tube"], y = np.arange(101, 161), (y > 0 if as_labels else y)
    assert check_table(X, y) == []
    assert only("counter", X, np.sort(y)).columns == ("Tube",)


def test_the_identifiers_of_plink(X, y, only):
    X = X.assign(FID=np.arange(60), IID=np.arange(60) * 7)
    assert only("identifier", X, y).columns == ("FID", "IID")


@pytest.mark.parametrize(
    ("event", "time"), [("event", "time"), ("OS_STATUS", "OS_MONTHS"), ("y", "follow_up")]
)
def test_follow_up_time_beside_an_event(X, y, rng, only, event, time):
    X[time] = rng.uniform(1, 9, 60)
    finding = only("kind of response", X, (y > 0).rename(event))
    assert (finding.level, finding.columns) == ("warning", (time,))


def test_an_event_beside_a_time(X, y, rng, only):
    X["status"] = rng.integers(0, 2, 60)
    assert only("kind of response", X, (y + 20).rename("survival_time")).columns == ("status",)


@pytest.fixture
def cohort(rng):
    """Markers, survival, and the time to a relapse or else to the end of follow-up."""
    X = pd.DataFrame(rng.lognormal(2, 1, size=(150, 6))).add_prefix("x")
    death, end, relapse = rng.exponential([200, 1, 1] / np.c_[X["x0"], np.full((150, 2), 0.02)]).T
    time = np.minimum(death, end).round(2) + 0.01
    return X, pd.DataFrame({"event": death < end, "time": time}), np.minimum(relapse.round(2), time)


@pytest.mark.parametrize("unit", [1, 30.44, 1 / 12])
@pytest.mark.parametrize("status", ["free_status", "Recurred"])
def test_another_endpoint_and_its_event(cohort, rng, unit, status):
    X, y, earlier = cohort
    assert check_table(X, y) == []
    X["free_time"], X["sex"] = pd.Series(earlier * unit).round(3).mask(X.index < 15), rng.integers(0, 2, 150)
    X[status] = np.where(y["event"] | (earlier < y["time"]), "1:Recurred", "0:Free")
    findings = [finding for finding in check_table(X, y) if finding.rule != "separation"]
    assert [(finding.rule, finding.columns) for finding in findings] == [
        ("other endpoint", ("free_time", status))
    ]


def test_a_later_endpoint(cohort, only):
    X, y, earlier = cohort
    assert only("other endpoint", X.assign(os=y["time"]), y.assign(time=earlier)).columns == ("os",)


def test_a_time_of_entry_is_settled_by_counting_from_it(cohort, rng, only):
    X, y, _ = cohort
    X["tstart"] = rng.uniform(0, 60, 150) * (rng.random(150) < 0.6)
    assert only("other endpoint", X, y.assign(time=y["time"] + X["tstart"])).columns == ("tstart",)
    assert check_table(X, y) == []


@pytest.mark.parametrize("rate", [lambda r: r.round(2), lambda r: (1e5 * r).round(), np.log1p])
def test_a_count_over_its_exposure(X, rng, only, rate):
    years = rng.uniform(1, 20, 60).round(1)
    cases = rng.poisson(years * np.exp(X["x0"] / 2))
    assert check_table(X, cases, family="poisson", exposure=years) == []
    X["rate"] = rate(cases / years)
    assert only("response copy", X, cases, family="poisson", exposure=years).columns == ("rate",)


def test_a_rate_and_its_exposure_both_among_the_predictors(X, rng, only):
    X["years"] = rng.uniform(1, 20, 60).round(1)
    cases = rng.poisson(X["years"] * np.exp(X["x0"] / 2))
    X["rate"] = (1000 * cases / X["years"]).round(1)
    assert only("response copy", X, cases, family="poisson").columns == ("years", "rate")


def test_other_analytes_beside_a_spectrum_but_not_a_covariate(spectra, rng, only):
    amounts = rng.uniform(1, 3, size=(60, 3))
    X = spectra(amounts, width=0.4).assign(fat=10 * amounts[:, 1], age=rng.uniform(20, 70, 60))
    X.insert(0, "water", (20 * amounts[:, 2]).round(1))
    assert only("other analyte", X, amounts[:, 0]).columns == ("water", "fat")
    assert check_table(X.drop(columns=["water", "fat"]), amounts[:, 0]) == []


@pytest.mark.parametrize("n_parts", [1, 2, 3])
@pytest.mark.parametrize("width", [0.03, 0.3])
def test_clean_spectra_are_quiet_yet_a_copy_beside_them_is_found(spectra, rng, only, n_parts, width):
    amounts = rng.uniform(1, 3, size=(60, n_parts))
    X, y = spectra(amounts, width=width), amounts[:, 0]
    assert check_table(X, y) == check_table(X, y > 2) == []
    assert only("response copy", X.assign(percent=100 * y), y).columns == ("percent",)
