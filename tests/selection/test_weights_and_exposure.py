import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import sparsemble as sp

SELECTORS = [
    sp.ConditionedSubsetSelector(random_state=0),
    sp.StepwiseSelector(),
    sp.RandomSubsetSelector(selector="stepwise", random_state=0),
    sp.KnockoffSelector(fdr=0.5, n_draws=3, random_state=0),
]


@pytest.mark.parametrize("selector", SELECTORS, ids=lambda one: type(one).__name__)
def test_weights_choose_the_population(selector, rng):
    X, is_first = rng.normal(size=(400, 12)), np.arange(400) < 200
    y = np.where(is_first, X[:, :3].sum(axis=1), X[:, 3:6].sum(axis=1)) + rng.normal(size=400)
    support = selector.fit(X, y, sample_weight=np.where(is_first, 100.0, 1.0)).get_support()
    assert support[:3].all()
    assert support[3:6].sum() <= 1


def test_the_scale_of_the_weights_changes_nothing_and_the_coefficients_are_weighted(rng):
    X, weights = rng.normal(size=(300, 8)), rng.integers(1, 9, 300)
    y = 2 * X[:, 0] + rng.normal(size=300)
    first, second = (
        sp.ConditionedSubsetSelector(random_state=0).fit(X, y, sample_weight=k * weights) for k in (1, 500)
    )
    assert_allclose(first.selection_frequencies_, second.selection_frequencies_, atol=1e-8)
    assert first.coef_[0] == pytest.approx(
        sm.WLS(y, sm.add_constant(X[:, 0]), weights).fit().params[1], rel=0.01
    )


def test_uneven_weights_and_exposures_find_nothing_in_noise(rng):
    selector, found = sp.ConditionedSubsetSelector(family="poisson", n_passes=50, random_state=0), 0
    for _ in range(8):
        X, sizes = rng.normal(size=(150, 40)), rng.lognormal(size=150)
        X[:, 0] += 2 * np.log(sizes)
        found += selector.fit(X, rng.poisson(sizes), exposure=sizes).get_support().sum()
        found += selector.fit(X, rng.poisson(1, 150), sample_weight=sizes).get_support().sum()
    assert found <= 3


def test_the_rate_ratio_is_that_of_a_regression_with_the_offset(rng):
    X, years = rng.normal(size=(400, 10)), rng.lognormal(size=400)
    y = rng.poisson(years * np.exp(0.5 * X[:, 0]))
    selector = sp.ConditionedSubsetSelector(family="poisson", random_state=0).fit(X, y, exposure=years)
    peer = sm.GLM(y, sm.add_constant(X[:, 0]), sm.families.Poisson(), exposure=years).fit()
    assert list(selector.used_features_) == ["x0"]
    assert_allclose(selector.predict(X, exposure=years), peer.fittedvalues, rtol=0.1)
