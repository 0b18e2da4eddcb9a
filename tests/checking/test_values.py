import re

import numpy as np
import pandas as pd
import pytest

from sparsemble import BestSplitRegressor
from sparsemble._settings import match_names
from sparsemble.checking import check_table
from sparsemble.exceptions import DataError

EVENT = np.arange(60) % 3 == 2


@pytest.mark.parametrize("code", ["-999", "-99", "9999", "-9999", "-999.9", "888", "-32768", "1e+30"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_code_is_named_with_its_column_rows_and_flag(X, y, only, code, dtype):
    X.loc[[3, 9, 40], "x7"] = float(code)
    finding = only("missing code", X.astype(dtype), y)
    assert (finding.columns, finding.rows) == (("x7",), (3, 9, 40))
    assert f"--na {code}." in finding.command_remedy


@pytest.mark.parametrize(
    ("values", "code"),
    [((0, 1, 2), 9), ((0, 1, 2), -9), ((1, 2, 3, 4, 5), 99), (range(20, 80), -1), (range(0, 90_000), -99)],
)
def test_a_code_that_is_small_beside_its_column(X, y, rng, only, values, code):
    X["x7"] = rng.choice(values, 60)
    X.loc[[3, 9], "x7"] = code
    assert only("missing code", X, y).problem.startswith(f"{code} ")


def test_two_codes_do_not_hide_each_other(X):
    X.loc[3, "x7"], X.loc[4, "x7"] = -999, -888
    assert [finding.rows for finding in check_table(X)] == [(3,), (4,)]


def test_a_code_in_the_response(X, rng, only):
    status = rng.choice([1, 2, -9], 60, p=[0.45, 0.45, 0.1])
    assert only("missing code", X, status).columns == ("y",)


def test_values_that_only_look_like_codes(X, y, rng):
    X["age"], X["vote"] = np.linspace(40, 99, 60).round()[rng.permutation(60)], rng.choice([-1, 0, 1, 2], 60)
    X["price"] = np.append(rng.uniform(100, 950, 59).round(), 999)
    assert check_table(X, y) == []


@pytest.mark.parametrize("value", [1700, 1.7, -170])
def test_a_slip_of_the_hand_in_a_column_that_no_model_needs(X, y, rng, only, value):
    X["height"] = rng.normal(170, 7, 60)
    X.loc[11, "height"] = value
    X.index = [f"s{row}" for row in X.index]
    finding = only("gross cell", X, y)
    assert (finding.columns, finding.rows) == (("height",), ("s11",))
    assert f"{value} in row 's11'" in finding.problem


def test_several_gross_cells_and_one_in_the_response(X, y, only):
    X.loc[[1, 2], "x3"], y[5] = [250, 260], 4000
    finding = only("gross cell", X, y)
    assert (finding.columns, finding.rows) == (("outcome", "x3"), (1, 2, 5))


def test_one_gross_cell_is_found_in_a_wide_table(rng, only):
    X = rng.normal(size=(60, 5000))
    X[7, 4321] = 55
    assert only("gross cell", X).columns == ("x4321",)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, size: rng.normal(size=size),
        lambda rng, size: rng.lognormal(size=size),
        lambda rng, size: rng.standard_t(5, size=size),
        lambda rng, size: rng.negative_binomial(0.2, 0.3, size=size),
        lambda rng, size: rng.binomial(2, 0.05, size=size),
    ],
)
def test_clean_wide_tables_are_quiet(rng, draw):
    assert check_table(draw(rng, (80, 3000)), rng.normal(size=80)) == []


def intensities(rng, n_rows, n_columns):
    """Return logged intensities with the lowest fifth as 0, and a response that the first three decide."""
    levels = rng.normal(size=(n_rows, n_columns))
    X = pd.DataFrame(np.where(levels < -0.85, 0, 25 + levels)).add_prefix("p")
    return X, levels[:, :3].sum(axis=1) + 0.3 * rng.normal(size=n_rows)


def test_zeros_that_mean_too_low_keep_their_signal_under_the_advice(rng, only):
    X, y = intensities(rng, 400, 12)
    X["smoker"] = rng.integers(0, 2, 400)
    finding = only("zeros", X[:100], y[:100])
    assert set(finding.columns) == set(X) - {"smoker"}
    (step,) = re.findall(r"transforms=\['(.*?)'\]", finding.remedy)

    def score(X, transforms=None):
        model = BestSplitRegressor(n_models=1, model_size=3, transforms=transforms).fit(X[:100], y[:100])
        return model.score(X[100:], y[100:])

    assert score(X, [step]) > 0.85 > 0.7 > score(X)
    assert score(X.replace(0, np.nan)) > 0.85


def test_hundreds_of_columns_are_named_briefly_and_no_others_with_them(rng, only):
    X, y = intensities(rng, 60, 600)
    X.columns = [f"{'OPQ'[j % 3]}{j * 37:05d}" for j in range(598)] + ["1,7-dimethyl urate", "NAD[H]=x"]
    X = X.assign(Pregnant=rng.integers(0, 2, 60), Packs=rng.poisson(1, 60))
    finding = only("zeros", X, pd.Series(y, name="Outcome"))
    (patterns,) = re.findall(r"--na '(.*)=0'", finding.command_remedy)
    names = [*X, "Outcome"]
    assert {names[j] for part in patterns.split(",") for j in match_names(part, names)} == set(
        X.columns[:600]
    )
    assert len(patterns) < 100


def test_zeros_of_the_response_are_never_made_gaps(X, y, only):
    y = (y + 200).mask(y.index == 4, 0)
    assert "--na" not in only("gross cell", X, y).command_remedy


def test_a_code_is_limited_to_its_columns_if_it_is_a_value_elsewhere(X, y, rng, only):
    X["grade"], X["age"] = rng.integers(1, 6, 60), rng.permutation(np.arange(42, 102))
    X.loc[[3, 9], "grade"] = 99
    assert "--na grade=99." in only("missing code", X, y).command_remedy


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


def test_only_the_fullest_columns_of_a_large_compact_matrix_are_checked(monkeypatch, rng):
    monkeypatch.setattr("sparsemble.checking._check._MOST_COMPACT_CELLS", 80)
    cells = rng.normal(size=(40, 3)) * (np.arange(40)[:, np.newaxis] < [40, 30, 20])
    cells[0] = -999
    X = pd.DataFrame(cells, columns=list("abc"))
    code, size = check_table(X.astype(pd.SparseDtype(float, 0)))
    assert code.columns == ("a", "b")
    assert "only 2 of its columns" in str(size)
    assert [finding.columns for finding in check_table(X)] == [("a", "b", "c")]
