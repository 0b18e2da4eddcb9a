import numpy as np
import pandas as pd
import pytest

from sparsemble.checking import check_table

SUBJECTS = np.repeat(np.arange(20), 3)


@pytest.mark.parametrize("name", ["patient_id", "Subject", "mouse", "donorID"])
@pytest.mark.parametrize("values", [SUBJECTS + 101, [f"P{k}" for k in SUBJECTS]])
def test_a_repeated_identifier_asks_for_groups(X, y, only, name, values):
    assert f"--groups {name}" in only("repeated subjects", X.assign(**{name: values}), y).command_remedy


def test_subjects_under_any_name_show_in_their_responses(X, y, rng, only):
    X["who"] = [f"P{k}" for k in SUBJECTS]
    assert check_table(X, y) == []
    assert only("repeated subjects", X, rng.normal(size=20)[SUBJECTS] + 0.05 * y).columns == ("who",)


def test_a_named_index_that_repeats(X, y, only):
    assert only("repeated subjects", X.set_index(pd.Index(SUBJECTS, name="who")), y).columns == ("who",)


def test_a_few_sites_are_a_factor(X, y):
    assert check_table(X.assign(site_id=np.arange(60) % 4), y) == []


def test_duplicated_rows_are_paired_even_if_their_identifiers_differ(X, y, only):
    X.loc[50], y[50], X.loc[[7, 50], "x3"] = X.loc[7], y[7], np.nan
    X["label"] = [f"s{row}" for row in range(60)]
    assert only("duplicated rows", X, y).rows == (7, 50)
    assert check_table(X, y, groups=np.where(X.index == 50, 7, X.index)) == []


def test_rows_that_differ_only_in_a_late_column_are_no_duplicates(rng):
    X = rng.normal(size=(30, 400))
    X[1, :-1] = X[0, :-1]
    assert check_table(X) == []


def test_few_discrete_columns_repeat_by_chance(rng):
    assert check_table(rng.integers(0, 2, size=(200, 8)), rng.integers(0, 2, 200)) == []


@pytest.mark.parametrize("noise", [0, 0.15])
def test_replicates_without_an_identifier(X, rng, only, noise):
    X, y = X.to_numpy()[SUBJECTS] + noise * rng.normal(size=(60, 20)), rng.normal(size=60)
    assert len(only("replicates", X, y).rows) > 40
    assert check_table(X, y, groups=SUBJECTS) == []


@pytest.fixture
def scans(spectra, rng):
    """Three scans of each sample, whose baselines differ by more than the samples do."""
    amounts = rng.uniform(1, 2, size=(20, 4))[SUBJECTS]
    return spectra(amounts, noise=0.02) + rng.normal(size=(60, 1)), amounts[:, 0].round(3)


def test_replicate_spectra_show_through_their_scatter(scans, only):
    assert len(only("replicates", *scans).rows) == 60
    assert check_table(*scans, groups=SUBJECTS) == []
    assert "do not keep them together" in only("replicates", *scans, groups=np.arange(60) % 12).problem


@pytest.mark.parametrize("cups", [SUBJECTS + 1, [f"c{k}" for k in SUBJECTS]])
def test_the_column_that_holds_the_replicates_is_advised(scans, only, cups):
    X, y = scans[0].assign(scan_id=np.arange(60) % 12), scans[1]
    only("replicates", X, y)
    assert only("repeated subjects", X.assign(cup=cups), y).columns == ("cup",)
    assert only("repeated subjects", X.assign(cup=cups, donor=SUBJECTS // 2), y).columns == ("donor",)
