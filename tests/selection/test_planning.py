import math

import numpy as np
import pytest

from sparsemble.exceptions import SettingError
from sparsemble.selection import plan_n_subsets, plan_subset_size, risk_of_few_draws, risk_of_few_rows


def test_the_risk_of_few_rows_matches_simulated_gaps(rng):
    complete_rows = (rng.random((20_000, 30, 6)) > 0.2).all(axis=2).sum(axis=1)
    assert risk_of_few_rows(30, 6, 0.2) == pytest.approx(np.mean(complete_rows < 6), abs=0.01)
    assert risk_of_few_rows(30, 6, 0.2, min_rows=9) == pytest.approx(np.mean(complete_rows < 9), abs=0.01)


def test_the_risk_of_few_draws_is_the_union_of_binomial_tails():
    tail = sum(math.comb(300, count) * 0.1**count * 0.9 ** (300 - count) for count in range(15))
    assert risk_of_few_draws(50, 5, 300, min_draws=15) == pytest.approx(50 * tail)


def test_chernoff_bounds_have_the_published_form_and_exceed_the_exact_risks():
    rows = risk_of_few_rows(200, 10, 0.2, method="chernoff")
    assert rows == pytest.approx(math.exp(-((1 - 10 / (200 * 0.8**10)) ** 2) * 0.8**10 * 200 / 2))
    assert rows > risk_of_few_rows(200, 10, 0.2)
    draws = risk_of_few_draws(100, 6, 3000, method="chernoff")
    assert draws == pytest.approx(100 * math.exp(-((1 - 100 * 100 / (3000 * 6)) ** 2) * 3000 * 6 / 200))
    assert draws > risk_of_few_draws(100, 6, 3000)


def test_chernoff_bounds_are_refused_outside_their_ranges():
    with pytest.raises(SettingError, match="expected number of complete rows"):
        risk_of_few_rows(200, 20, 0.2, method="chernoff")
    with pytest.raises(SettingError, match="expected number of draws"):
        risk_of_few_draws(100, 6, 1000, method="chernoff")


def test_certain_outcomes():
    assert risk_of_few_rows(10, 10, 0) == 0
    assert risk_of_few_rows(10, 11, 0) == risk_of_few_rows(10, 1, 1) == 1
    assert plan_n_subsets(4, 4) == 100
    assert plan_subset_size(10, 1) == 1
    assert plan_subset_size(8, 0) == 7


@pytest.mark.parametrize("n_features", [11, 300, 20_000])
def test_the_planned_number_of_subsets_is_the_least_that_is_safe(n_features):
    count = plan_n_subsets(n_features, 10)
    assert risk_of_few_draws(n_features, 10, count) <= 0.05 < risk_of_few_draws(n_features, 10, count - 1)


def test_the_planned_size_is_the_largest_that_is_safe():
    size = plan_subset_size(200, 0.2, rows_per_variable=2, max_size=50)
    safe, unsafe = (risk_of_few_rows(200, k, 0.2, min_rows=2 * k + 1) for k in (size, size + 1))
    assert safe <= 0.05 < unsafe
