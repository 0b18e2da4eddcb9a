"""Recognising spectra, and the views' slopes and curves against their own predictions."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from sparsemble._design.additive import AdditiveModels, Views, term_gains, view_steps
from sparsemble._design.spectra import find_spectrum
from sparsemble._design.transforms import ContinuedQuantile, Quantile


@pytest.fixture
def smooth(rng):
    return 5 + gaussian_filter1d(rng.normal(size=(50, 90)), 5, axis=1)


def spectrum_of(X):
    return find_spectrum(X, np.ones(len(X))).tolist()


def test_a_spectrum_is_found_between_other_columns_despite_gaps_and_a_noisy_band(smooth, rng):
    smooth[:, 40:46] += rng.normal(size=(50, 6))
    X = np.hstack([rng.normal(size=(50, 3)), smooth, rng.normal(size=(50, 30))])
    assert spectrum_of(X) == list(range(3, 93))
    assert len(spectrum_of(np.where(rng.random(X.shape) < 0.15, np.nan, X))) > 80


def test_other_correlated_columns_are_no_spectrum(smooth, rng):
    assert spectrum_of(rng.permutation(smooth, axis=1)) == []
    assert spectrum_of(smooth * rng.lognormal(sigma=2, size=90)) == []
    assert spectrum_of(np.repeat(rng.integers(0, 3, (50, 3)), 30, axis=1).astype(float)) == []
    assert spectrum_of(smooth[:, :15]) == []


def random_model(names, X, rng):
    columns, shares = np.arange(X.shape[1]), np.full(len(X), 1 / len(X))
    asked = Views.of(view_steps({"values": columns} | dict.fromkeys(names, columns[2:])), columns.astype(str))
    views, terms = asked.learn(X, np.ones(len(X)), np.arange(len(X)))
    coefs = rng.normal(size=(1, 2, terms.shape[1]))
    return AdditiveModels.of(columns, views, coefs, np.zeros((1, 2)), term_gains(views, X, terms, shares))


def test_derivatives_fold_back_into_slopes_on_the_spectrum(smooth, rng):
    model = random_model(["derivative", "second derivative"], smooth, rng)
    np.testing.assert_allclose(model.scores(smooth)[0], model.coefs[0] @ smooth.T, atol=1e-9)


def test_slopes_under_snv_hold_for_a_change_that_keeps_level_and_spread(smooth, rng):
    smooth[:, 2:] /= smooth[:, 2:].std(axis=1, keepdims=True) * 3
    model, moved = random_model(["snv", "snv derivative"], smooth, rng), smooth.copy()
    moved[:, [20, 24]] = smooth[:, [24, 20]]
    change = model.scores(moved)[0] - model.scores(smooth)[0]
    np.testing.assert_allclose(change, model.coefs[0] @ (moved - smooth).T, atol=1e-9)


def test_contributions_add_up_to_the_scores_and_slopes_are_their_regressions(rng):
    X = rng.lognormal(size=(50, 6))
    model = random_model(["quantiles", "bends"], X, rng)
    parts = model.contributions(X, model.views.apply(X))
    np.testing.assert_allclose(parts.sum(axis=2), model.scores(X)[0])
    np.testing.assert_allclose(
        model.coefs[0, 1], [np.polyfit(X[:, j], parts[1, :, j], 1)[0] for j in range(6)]
    )


def test_beyond_its_range_a_normal_columns_quantile_goes_on_and_a_skewed_ones_does_not(rng):
    X, view = np.column_stack([rng.normal(size=400), rng.lognormal(size=400)]), ContinuedQuantile()
    learnt = view.learn(X, np.ones(400))
    np.testing.assert_array_equal(view.apply(X, learnt), Quantile().apply(X, learnt))
    near, far, further = view.apply(X.max(axis=0) + np.array([[1], [1e3], [1e6]]), learnt)
    assert near[0] - 1 == pytest.approx(np.polyfit(X[:, 0], view.apply(X, learnt)[:, 0], 1)[0], rel=0.2)
    assert near[1] == 1
    np.testing.assert_array_equal(far, further)
