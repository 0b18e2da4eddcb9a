import numpy as np
import pytest

from sparsemble.checking import check_table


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
