import numpy as np
import pandas as pd
import pytest

from sparsemble.checking import check_table
from sparsemble.exceptions import DataError

EVENT = np.arange(60) % 3 == 2


@pytest.mark.parametrize(
    ("response", "family", "lack"),
    [
        (np.where(EVENT, "ill", "well"), "auto", "all 'well'"),
        (EVENT * np.arange(60), "poisson", "every count 0"),
        (pd.DataFrame({"event": EVENT, "time": np.linspace(1, 9, 60)}), "auto", "no event"),
    ],
)
@pytest.mark.parametrize("as_text", [True, False])
def test_a_level_with_no_event(X, only, response, family, lack, as_text):
    X["site"] = np.where(X.index < 2, "rare", "usual") if as_text else X.index < 2
    finding = only("separation", X, response, family=family)
    assert finding.rows == (0, 1)
    assert f"(2 rows, {lack})" in finding.problem


def test_almost_empty_columns(X, y, only):
    X.loc[5:, "x8"], X.loc[10:, "x9"] = np.nan, np.nan
    finding = only("almost empty", X, y)
    assert (finding.level, finding.columns) == ("note", ("x8",))


def test_round_off(X, y, rng, only):
    parts = rng.dirichlet(np.ones(9), 60).astype(np.float32)
    X["total"], X["stamp"], X["one"] = parts.sum(axis=1), 1.7e9 + rng.uniform(0, 100, 60), 1.0
    assert only("round-off", X, y).columns == ("total",)


def test_classes_that_are_coded_as_numbers(X, rng, only):
    codes = rng.integers(1, 5, 60)
    assert "--family multinomial" in only("kind of response", X, codes).command_remedy
    assert check_table(X, codes, family="multinomial") == []


def test_a_skewed_response(X, y, only):
    amounts = np.exp(y / 2)
    assert "logarithm, or add --family gamma" in only("kind of response", X, amounts).command_remedy
    assert check_table(X, amounts, family="gamma") == []


def test_warnings_come_before_notes(X, y):
    X.loc[5:, "x8"], X["copy"] = np.nan, y
    assert [finding.level for finding in check_table(X, y)] == ["warning", "note"]


@pytest.mark.parametrize("n_rows", [1, 2, 3, 25])
def test_degenerate_tables(n_rows):
    X = pd.DataFrame({"empty": np.nan, "same": 1.0, "inf": np.inf, "text": None, "word": "a"}, range(n_rows))
    for columns in (X.columns, ["text"], ["empty"], []):
        assert check_table(X[columns], np.arange(n_rows) / 2, family="gaussian") == []


def test_bad_arguments(X):
    with pytest.raises(DataError, match="groups"):
        check_table(X, groups=[1, 2])
    with pytest.raises(DataError, match="no rows"):
        check_table(X[:0])
