import warnings

import numpy as np
import pandas as pd
import pytest

import sparsemble
from sparsemble import BestSplitRegressor, StepwiseSelector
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
