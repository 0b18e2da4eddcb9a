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
