import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from outcomes import best_split, outcome
from scipy import sparse
from sklearn.pipeline import make_pipeline

import sparsemble
from sparsemble import BestSplitRegressor, ConditionedSubsetSelector, StepwiseSelector
from sparsemble._estimator import compact
from sparsemble.exceptions import DataError, SparsembleWarning

NAMES = {
    "count": range(4),
    "integers": [900, 902, 904, 906],
    "floats": [1.5, 2.5, 3.5, 4.5],
    "numpy text": pd.Index(list(np.array(list("abcd"))), dtype=object),
    "tuples": pd.MultiIndex.from_product([["rna", "protein"], [1, 2]]),
    "mixed": ["age", 2, ("a", 1), 4.5],
}


@pytest.fixture
def table(rng):
    X = rng.normal(size=(40, 4))
    return X, 2 * X[:, 0] - X[:, 1] + 0.1 * rng.normal(size=40)


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("kind", [BestSplitRegressor, StepwiseSelector])
@pytest.mark.filterwarnings("error")
def test_columns_are_matched_by_names_of_any_type(table, tmp_path, names, kind):
    X, y = table
    frame, expected = pd.DataFrame(X, columns=NAMES[names]), kind().fit(X, y).predict(X)
    model = kind().fit(frame, y)
    sparsemble.save_model(model, tmp_path / "model.json")
    for fitted in (model, sparsemble.load_model(tmp_path / "model.json")):
        np.testing.assert_allclose(fitted.predict(frame.iloc[:, ::-1]), expected)
    with pytest.raises(DataError, match="lacks"):
        model.predict(frame.iloc[:, 1:])


def test_a_frame_without_names_still_goes_by_position(table):
    X, y = table
    model = BestSplitRegressor().fit(pd.DataFrame(X), y)
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_allclose(model.predict(pd.DataFrame(X, columns=list("abcd"))), model.predict(X))


def test_names_that_read_alike_are_refused(table):
    with pytest.raises(DataError, match="share a name: '1'"):
        BestSplitRegressor().fit(pd.DataFrame(table[0], columns=[1, "1", 2, 3]), table[1])


@pytest.mark.parametrize(
    "work",
    [
        BestSplitRegressor().fit,
        StepwiseSelector().fit,
        sparsemble.check_table,
        lambda X, y: sparsemble.assess(BestSplitRegressor(), X, y),
    ],
)
def test_indexes_in_different_orders_get_a_warning(table, work):
    X, y = pd.DataFrame(table[0]), pd.Series(table[1])
    with pytest.warns(SparsembleWarning, match=r"y\.loc\[X\.index\]"):
        work(X, y.sort_values())
    with warnings.catch_warnings(action="error"):
        work(X, y.set_axis(y.index + 100))


@pytest.mark.parametrize("kind", [BestSplitRegressor, StepwiseSelector])
@pytest.mark.parametrize("dtype", [float, int])
def test_a_masked_cell_is_a_gap(table, kind, dtype):
    X, y = (100 * table[0]).astype(dtype), table[1]
    X[:3, 0] = -9999
    masked, gaps = np.ma.masked_equal(X, -9999), np.where(X == -9999, np.nan, X)
    np.testing.assert_allclose(kind().fit(masked, y).predict(masked), kind().fit(gaps, y).predict(gaps))


def test_a_frame_that_cannot_be_converted_says_what_to_install(table):
    class Polars:
        columns = ("a",)

        def to_pandas(self):
            raise ModuleNotFoundError("No module named 'pyarrow'")

    with pytest.raises(DataError, match="pip install pyarrow"):
        BestSplitRegressor().fit(Polars(), table[1])


def test_effects_are_in_standard_deviations_without_an_intercept(table):
    X = table[0][:, :1] + 50
    model = BestSplitRegressor(n_models=1, fit_intercept=False).fit(X, 3 * X[:, 0])
    assert model.summary()["effect"].tolist() == pytest.approx([1])


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("library", ["polars", "pyarrow", "pandas on arrow"])
def test_a_factor_of_digits_stays_one_in_any_frame_and_through_a_selector(rng, library, output):
    codes = rng.integers(4, size=80)
    frame = pd.DataFrame(rng.normal(size=(80, 3)), columns=list("abc"))
    frame["ward"] = pd.Categorical(np.array(["1", "2", "3", "4"])[codes])
    frame.loc[0, "ward"] = np.nan
    y = np.array([0, 5, -5, 1])[codes] + frame["a"].to_numpy()
    other = pa.Table.from_pandas(frame)
    if library == "polars":
        other = pytest.importorskip("polars").from_arrow(other)
    elif library == "pandas on arrow":
        other = other.to_pandas(types_mapper=pd.ArrowDtype)
    model = make_pipeline(StepwiseSelector(), BestSplitRegressor()).set_output(transform=output)
    np.testing.assert_allclose(model.fit(other, y).predict(other), model.fit(frame, y).predict(frame))
    assert model.score(other[1:], y[1:]) > 0.95


@pytest.mark.filterwarnings("ignore:This table is too large to copy")
@pytest.mark.parametrize("size", ["small", "large", "too large to copy"])
@pytest.mark.parametrize("store", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize(
    "model", [BestSplitRegressor(), ConditionedSubsetSelector(n_passes=20, random_state=0)]
)
def test_minus_127_among_int8_genotypes_is_a_gap(rng, monkeypatch, model, store, size):
    if size != "small":
        monkeypatch.setattr(compact, "_LEAST_CELLS", 0)
    if size == "too large to copy":
        monkeypatch.setattr(compact, "_MOST_CELLS_TO_IMPUTE", 0)
    G, is_missing = rng.binomial(2, 0.3, (80, 8)), rng.random((80, 8)) < 0.05
    y = G[:, 0] - G[:, 1] + 0.1 * rng.normal(size=80)
    coded = store(np.where(is_missing, -127, G).astype(np.int8))
    gaps = store(np.where(is_missing, np.nan, G).astype(np.float32))
    np.testing.assert_allclose(
        model.fit(coded, y).predict(coded), model.fit(gaps, y).predict(gaps), atol=1e-8
    )


@pytest.mark.parametrize("store", [np.asarray, pd.DataFrame])
def test_minus_127_among_other_measurements_is_a_number(rng, store):
    X = rng.integers(-127, 128, (40, 4), dtype=np.int8)
    X[:3, 0] = -127
    model = BestSplitRegressor().fit(store(X), 2.0 * X[:, 0])
    np.testing.assert_allclose(model.predict(store(X[:3])), -254, rtol=1e-5)


def test_an_exposure_in_another_order_gets_the_warning_of_fit(rng):
    X, years = pd.DataFrame(rng.normal(size=(50, 3))), pd.Series(rng.uniform(1, 9, 50))
    y = rng.poisson(years * np.exp(X[0]))
    model, shuffled = BestSplitRegressor(family="poisson").fit(X, y, exposure=years), years.sort_values()
    for work in (model.predict, model.predict_models, lambda X, **given: model.score(X, y, **given)):
        with pytest.warns(SparsembleWarning, match=r"exposure\.loc\[X\.index\]"):
            work(X, exposure=shuffled)
        with warnings.catch_warnings(action="error"):
            np.testing.assert_allclose(work(X, exposure=shuffled.loc[X.index]), work(X, exposure=years))


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
@pytest.mark.parametrize("name", ["y", "sample_weight"])
def test_so_do_a_response_and_weights_in_score(rng, table, family, name):
    X, y = pd.DataFrame(table[0]), outcome(family, table[0], rng)
    given = {"y": y if family == "cox" else pd.Series(y), "sample_weight": pd.Series(rng.uniform(1, 2, 40))}
    model = best_split(family, tuned=False).fit(X, y)
    with pytest.warns(SparsembleWarning, match=rf"{name}\.loc\[X\.index\]"):
        model.score(X, **given | {name: given[name][::-1]})
