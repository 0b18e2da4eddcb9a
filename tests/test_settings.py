import numpy as np
import pandas as pd
import pytest

from sparsemble import BestSplitRegressor
from sparsemble._settings import match_names

NAMES = ["a*", "ab", "ac", "dose [mg]", "dose m", "x1", "x2", "x3"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("a*", ["a*"]),
        ("a?", ["a*", "ab", "ac"]),
        ("*[mg]", ["dose [mg]"]),
        ("x[13]", ["x1", "x3"]),
        ("X*", []),
    ],
)
def test_a_name_wins_over_a_pattern_and_brackets_are_text_if_they_can_be(pattern, expected):
    assert [NAMES[j] for j in match_names(pattern, NAMES)] == expected


def test_always_include_takes_patterns(rng):
    X = pd.DataFrame(rng.normal(size=(30, 8)), columns=NAMES)
    model = BestSplitRegressor(n_models=2, model_size=1, max_sharing=1, always_include="x*")
    np.testing.assert_array_equal(model.fit(X, X["ab"]).shared_features(2), ["x1", "x2", "x3"])
