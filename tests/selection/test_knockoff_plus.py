import numpy as np
import pandas as pd
import pytest
from outcomes import response_of

from sparsemble import KnockoffSelector
from sparsemble._design.encoding import Encoding
from sparsemble._design.problem import TrainingData
from sparsemble._outcomes import read_response
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._solvers.selection.knockoffs import FixedX, ModelX, e_value_filter, e_values
from sparsemble.exceptions import SparsembleWarning

pytestmark = pytest.mark.filterwarnings("error::sparsemble.exceptions.SparsembleWarning")


def fit(X, y, groups=None, **settings):
    return KnockoffSelector(**{"offset": 1, "fdr": 0.25, "n_draws": 3, "random_state": 0, **settings}).fit(
        X, y, groups
    )


def problem(rng, n, p, kind="numbers", gaps=0.0):
    """The first eight of p correlated columns matter."""
    X = rng.normal(size=(n, p)) + 0.6 * rng.normal(size=(n, 1))
    y, _ = response_of(kind, X[:, :8] @ np.resize([1.2, -1.2], 8), rng)
    return np.where(rng.random(X.shape) < gaps, np.nan, X), y


def design_of(X):
    encoding, response = (
        Encoding(tuple(map(str, range(X.shape[1])))),
        read_response(np.arange(len(X)), len(X)),
    )
    return SelectionDesign.build(TrainingData(X, response, True, np.empty(0, dtype=int), encoding=encoding))


@pytest.mark.parametrize(
    ("n", "p", "kind", "gaps", "construction"),
    [
        (70, 24, "numbers", 0, "fixed-X"),
        (70, 90, "numbers", 0, "model-X"),
        (100, 24, "numbers", 0.15, "model-X"),
        (160, 24, "labels", 0.15, "model-X"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*do not mimic")
def test_the_false_discovery_rate_holds(rng, n, p, kind, gaps, construction):
    # One draw is the hardest case: combining several is more cautious.
    fits = [fit(*problem(rng, n, p, kind, gaps), n_draws=1, random_state=seed) for seed in range(30)]
    supports = np.array([selector.support_ for selector in fits])
    assert np.mean([selector.construction_ == construction for selector in fits]) > 0.8
    assert 0.02 < np.mean(supports[:, 8:].sum(axis=1) / np.maximum(supports.sum(axis=1), 1)) <= 0.25
    assert supports[:, :8].mean() > 0.7
    assert "at most 0.25" in fits[0].guarantee_


def test_the_e_values_of_null_variables_sum_to_at_most_their_bound(rng):
    statistics = np.hstack([rng.normal(size=(4000, 30)), rng.normal(3, size=(4000, 30))])
    assert 0.6 * 60 < e_values(statistics, 0.2)[:30].sum() <= 60 * 1.03


def test_the_filter_of_e_values_follows_its_definition(rng):
    for values in rng.choice([0.0, 3, 5, 8, 20], size=(100, 12)):
        size = max((k for k in range(1, 13) if np.sum(values >= 12 / (0.3 * k)) >= k), default=0)
        np.testing.assert_array_equal(e_value_filter(values, 0.3), values * 0.3 * size >= 12)


def test_fixed_x_knockoffs_have_the_inner_products_of_their_columns(rng):
    X = problem(rng, 25, 12)[0]
    X[:, 1] = X[:, 0] + 0.01 * X[:, 1]
    design = design_of(X)
    columns, knockoffs = design.table.columns / 5, FixedX.of(design).draw(design, rng)[0] / 5
    np.testing.assert_allclose(knockoffs @ knockoffs.T, columns @ columns.T, atol=1e-8)
    gaps = (columns - knockoffs) @ columns.T
    np.testing.assert_allclose(gaps, np.diag(gaps.diagonal()), atol=1e-8)
    assert gaps.diagonal()[2:].min() > 0.05


def test_model_x_knockoffs_keep_the_values_the_gaps_and_the_correlations(rng):
    X = problem(rng, 3000, 8, gaps=0.15)[0]
    X[:, 0] = rng.random(3000) < 0.02
    design = design_of(X)
    columns, knockoffs = design.table.columns, ModelX.of(design).draw(design, rng)[0]
    np.testing.assert_array_equal(np.isnan(knockoffs), np.isnan(columns))
    np.testing.assert_array_equal(np.sort(knockoffs), np.sort(columns))
    both, others = pd.DataFrame(np.vstack([columns, knockoffs]).T).corr().to_numpy(), ~np.eye(8, dtype=bool)
    for block in (both[:8, 8:], both[8:, 8:]):
        np.testing.assert_allclose(block[others], both[:8, :8][others], atol=0.08)
    assert both.diagonal(8).max() < 0.6


@pytest.mark.parametrize("kind", ["times", "classes"])
def test_any_response_takes_factors_and_covariates(rng, kind):
    X, y = problem(rng, 200, 20, kind)
    table = pd.DataFrame(X).add_prefix("x").assign(site=rng.choice(list("abc"), 200))
    table["ward"] = pd.Categorical(rng.integers(30, size=200))
    selector = fit(table, y, always_include=["x0", "x19"], n_draws=2)
    assert selector.support_[[*range(8), 19]].all()
    assert selector.support_.sum() <= 12
    assert selector.e_values_[[0, 19]].tolist() == [0, 0]


def test_workers_change_nothing_and_seeds_little(rng):
    X, y = problem(rng, 80, 100)
    first = fit(X, y, n_draws=10)
    np.testing.assert_array_equal(fit(X, y, n_draws=10, n_jobs=2).e_values_, first.e_values_)
    assert np.sum(fit(X, y, n_draws=10, random_state=1).support_ != first.support_) <= 1


@pytest.mark.parametrize(
    ("n", "extra", "groups", "cause"),
    [
        (100, lambda X, rng: -3 * X[:, 15], None, "copies of one another: 'x15', 'x20'"),
        (35, lambda X, rng: X[:, 15], None, "copies of one another"),
        (100, lambda X, rng: X[:, 15] + X[:, 16], None, "sums of multiples"),
        (100, lambda X, rng: rng.normal(size=100), np.arange(100) // 2, "not independent"),
    ],
)
def test_a_lost_guarantee_is_never_silent(rng, n, extra, groups, cause):
    X, y = problem(rng, n, 20)
    with pytest.warns(SparsembleWarning, match=f"no bound here.*{cause}"):
        selector = fit(np.column_stack([X, extra(X, rng)]), y, groups, n_draws=1)
    assert "at most" not in selector.guarantee_


def test_knockoffs_that_miss_a_near_duplicate_are_reported(rng):
    X, y = problem(rng, 200, 500)
    X[:, 9] = X[:, 0] + 0.1 * rng.normal(size=200)
    with pytest.warns(SparsembleWarning, match="do not mimic.*'x[09]'"):
        fit(X, y, n_draws=1)
