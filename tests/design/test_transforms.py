"""Each transformation against its textbook formula, and with gaps."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean, rankdata, zscore

from sparsemble._design.encoding import Encoding
from sparsemble._design.pipeline import OFFERED, Pipeline
from sparsemble._design.spectra import wavelength_order
from sparsemble.exceptions import SettingError

every_transform = pytest.mark.parametrize("name", OFFERED)


@pytest.fixture
def X(rng):
    """Smooth positive rows, each with a level and a gain of its own."""
    peak = np.exp(-(np.linspace(-2, 2, 41) ** 2))
    return rng.uniform(1, 2, (33, 1)) + rng.uniform(1, 2, (33, 1)) * peak + rng.normal(0, 1e-3, (33, 41))


def learnt(setting, X, weights=None):
    encoding = Encoding(tuple(f"x{j}" for j in range(X.shape[1])))
    weights = np.ones(len(X)) if weights is None else weights
    return Pipeline.read(setting, encoding).learn(X, weights, np.arange(len(X)))


def transformed(setting, X):
    return learnt(setting, X)[1]


def test_textbook_formulas(X):
    totals = X.sum(axis=1, keepdims=True)
    lines = [np.polyfit(X.mean(axis=0), row, 1) for row in X]
    expected = {
        "log": np.log(X),
        "clr": np.log(X / gmean(X, axis=1, keepdims=True)),
        "log-cpm": np.log2((X + 0.5) / (totals + 1) * 1e6),
        "snv": zscore(X, axis=1, ddof=1),
        "msc": [(row - level) / gain for row, (gain, level) in zip(X, lines, strict=True)],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(transformed(name, X), values, atol=1e-10, err_msg=name)


def test_derivatives_of_a_parabola_are_exact_to_its_ends():
    x = np.arange(30.0)
    X = np.array([3 * x**2 - x, x**2])
    np.testing.assert_allclose(transformed("derivative:7", X), [6 * x - 1, 2 * x], atol=1e-9)
    np.testing.assert_allclose(transformed("second-derivative", X), [[6] * 30, [2] * 30], atol=1e-9)


def test_quantiles_follow_the_ranks_and_are_flat_beyond_the_range(rng):
    X = np.column_stack([rng.lognormal(size=400), rng.random(400) < 0.25])
    transformation, quantiles = learnt("quantile", X)
    np.testing.assert_allclose(quantiles, rankdata(X, axis=0) / len(X), atol=1 / 16)
    beyond = transformation.apply(np.array([[-5.0, -5.0], [1e9, 1e9]]), np.arange(2))
    np.testing.assert_array_equal(beyond, [[0, 0], [1, 1]])


def test_a_zero_is_logged_as_half_the_least_positive_value():
    np.testing.assert_allclose(transformed("log", np.array([[0.0], [4], [9]])), np.log([[2], [4], [9]]))


@every_transform
def test_a_gap_stays_a_gap_and_barely_moves_its_neighbours(name, X, rng):
    gaps = rng.random(X.shape) < 0.1
    transformation, whole = learnt(name, X)
    gappy = transformation.apply(np.where(gaps, np.nan, X), np.arange(X.shape[1]))
    np.testing.assert_array_equal(np.isnan(gappy), gaps)
    assert np.nanmean(np.abs(gappy - whole)) < 0.02 * whole.std()


@every_transform
def test_empty_flat_and_zero_rows_and_columns_give_no_infinity(name, X):
    X[0], X[1], X[2], X[:, 5] = 0.0, 7.0, np.nan, np.nan
    np.testing.assert_array_equal(np.isfinite(transformed(name, X)), ~np.isnan(X))


@every_transform
def test_a_weight_counts_copies(name, X, rng):
    counts = rng.integers(1, 4, len(X))
    X[3, 4] = np.nan
    weighted = np.repeat(learnt(name, X, counts.astype(float))[1], counts, axis=0)
    np.testing.assert_allclose(weighted, transformed(name, np.repeat(X, counts, axis=0)), atol=1e-10)


def test_patterns_choose_numeric_columns_and_steps_nest():
    table = pd.DataFrame({"a1": [1.0, 2], "a2": [2.0, 1], "a3": ["u", "v"], "b, c": [1.0, 3]})
    encoding = Encoding.learn(table.astype({"a3": "category"}))
    steps = Pipeline.read(["a*=clr", "a1, a2=quantile", "b, c=log"], encoding)
    names = ["quantile(clr(a1))", "quantile(clr(a2))", "a3=v", "log(b, c)"]
    assert steps.term_names() == names


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("svn", "'svn', which is not known"),
        ("y*=log", "matches no numeric predictor"),
        ("x1=snv", "needs at least 3"),
        ("log:5", "it has none"),
        ("derivative:4", "an odd number from 3 to 41"),
        ({"x1": "log"}, "give text"),
    ],
)
def test_a_bad_setting_says_what_to_give(setting, message, X):
    with pytest.raises(SettingError, match=message):
        learnt(setting, X)


@pytest.mark.parametrize("form", ["{}", "nm{}", "X{}.5", "{},25 nm", "{} cm-1", "{} (cm^-1)", "scan2_{}"])
def test_wavelengths_are_put_in_numeric_order_and_other_columns_stay(form, rng):
    names = [form.format(number) for number in range(400, 4400, 20)]
    for given in (sorted(names), rng.permutation(names).tolist(), names[50:] + names[:50]):
        table = np.array(["age", *given, "pc1"])
        assert table[wavelength_order(table.tolist())].tolist() == ["age", *names, "pc1"]


@pytest.mark.parametrize("numbers", [range(1100, 900, -2), [*range(400, 1000, 4), *range(951, 1700, 6)]])
def test_falling_wavelengths_and_overlapping_detectors_keep_their_order(numbers):
    assert wavelength_order(list(map(str, numbers))).tolist() == list(range(len(numbers)))
