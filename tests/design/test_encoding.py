import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sparsemble._design.encoding import Encoding
from sparsemble.exceptions import DataError, SparsembleWarning

NAN = np.nan


def learn(values, dtype=None):
    return Encoding.learn(pd.DataFrame({"v": pd.Series(values, dtype=dtype)}))


def test_each_kind_of_column_is_encoded():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3, 4], dtype="Int64"),
            "site": ["b", "a", None, "b"],
            "flag": [True, None, False, True],
            "grade": pd.Categorical([3, 1, 2, None]),
            "typed": ["1.5", "2", None, "-1"],
        }
    )
    encoding = Encoding.learn(frame)
    assert encoding.column_names == ["count", "site=a", "flag", "grade=3", "grade=1", "grade=2", "typed"]
    expected = [
        [1, 0, 1, 1, 0, 0, 1.5],
        [NAN, 1, NAN, 0, 1, 0, 2],
        [3, NAN, 0, 0, 0, 1, NAN],
        [4, 0, 1, NAN, NAN, NAN, -1],
    ]
    assert_array_equal(encoding.encode(frame), expected)


@pytest.mark.parametrize(
    ("levels", "later"),
    [
        (["01", "02"], [1, 2]),
        ([1, 2], [1.0, 2.0]),
        ([1, 2], ["1.0", "02"]),
        ([False, True], ["FALSE", "true"]),
        (["a", "\u00e9"], [" a", "e\u0301"]),
    ],
)
def test_a_level_is_recognised_in_another_spelling(levels, later):
    assert_array_equal(learn(levels, "category").encode(pd.DataFrame({"v": later})), [[0], [1]])


def test_a_spelling_that_fits_two_levels_is_unseen():
    with pytest.warns(SparsembleWarning, match="did not see.*'001'"):
        design = learn(["1", "01"], "category").encode(pd.DataFrame({"v": ["01", "1", "001"]}))
    assert_array_equal(design, [[1], [0], [NAN]])


@pytest.mark.parametrize(
    "values",
    [
        pd.date_range("2024-01-01", periods=4).repeat(2),
        pd.to_timedelta([1, 1, 2], unit="D"),
        ["2024-01-31", "2024-01-31", "2024-02-01"],
        ["31.01.2024", "31.01.2024", "01.02.2024"],
        ["s1", "s2", "s3"],
        [f"seen by nurse {i}" for i in [0, *range(20)]],
    ],
)
def test_dates_identifiers_and_free_text_are_set_aside(values):
    with pytest.warns(SparsembleWarning, match="is not a predictor"):
        assert learn(values).column_names == []


@pytest.mark.parametrize(
    "values", [[1.2, 3.4, "<0.05"], ["<0.05", "<0.05", "<0.05", "0.7"], ["1.2 mg", "3.1 mg", "2.2 mg"]]
)
def test_measurements_with_strays_never_become_a_factor(values):
    with pytest.raises(DataError, match=r"'v' holds numbers, but row \d holds"):
        learn(values, object)


def test_text_in_a_numeric_column_is_refused_only_where_it_is_needed():
    encoding, new = learn([1.0, 2.0]), pd.DataFrame({"v": ["high", "2"]})
    assert_array_equal(encoding.encode(new, needed=np.array([], dtype=int)), [[NAN], [2]])
    with pytest.raises(DataError, match="row 0 holds 'high'"):
        encoding.encode(new)


def test_limits_on_levels():
    assert len(learn(range(1000), "category").owners) == 1000
    with pytest.raises(DataError, match="1,001 levels"):
        learn(range(1001), "category")
    with pytest.raises(DataError, match="500,000,000 cells"):
        learn(np.arange(500_001) % 1000, "category")
