import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.covariance import oas
from sklearn.linear_model import LassoCV, lars_path
from sklearn.model_selection import KFold

from sparsemble import KnockoffSelector, LassoSelector, StepwiseSelector
from sparsemble._kernels.lasso_path import cross_validated_lasso, entry_penalties
from sparsemble._solvers.selection import knockoffs
from sparsemble.datasets import make_sparse_regression
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning


def unit_columns(X):
    X = X - X.mean(axis=0)
    return X / np.linalg.norm(X, axis=0)


def correlated(rng, n, p):
    return rng.normal(size=(n, p)) + rng.normal(size=(n, 2)) @ rng.normal(size=(2, p))


def kernel_lasso(X, y):
    rows = np.column_stack([np.ones(len(y)), X, y])
    moments = np.array([[rows[test].T @ rows[test] for _, test in KFold(5).split(rows)]])
    selected = np.zeros((1, X.shape[1]), dtype=bool)
    cross_validated_lasso(moments, moments.sum(axis=1), 1, selected)
    return selected[0]


@pytest.mark.parametrize(("n", "p"), [(53, 6), (30, 10), (20, 24)])
def test_the_compiled_lasso_agrees_with_scikit_learn(rng, n, p):
    for _ in range(8):
        X = correlated(rng, n, p) + 1
        y = X[:, :3] @ rng.normal(scale=0.5, size=3) + rng.normal(size=n)
        expected = LassoCV(cv=KFold(5), tol=1e-9, max_iter=10**6).fit(X, y).coef_
        np.testing.assert_array_equal(kernel_lasso(X, y), np.abs(expected) > 1e-9)


def test_the_compiled_lasso_takes_one_of_two_copies(rng):
    X = rng.normal(size=(50, 3))[:, [0, 0, 1, 2]]
    assert kernel_lasso(X, X[:, 0] + 0.3 * rng.normal(size=50))[:2].sum() == 1


def lars_entries(X, y):
    penalties, _, coefs = lars_path(X, y, method="lasso")
    return len(y) * penalties[(coefs != 0).argmax(axis=1) - 1]


def test_entry_penalties_agree_with_scikit_learn(rng):
    for _ in range(20):
        rows = unit_columns(correlated(rng, 20, 13))
        entries = np.zeros((1, 12))
        entry_penalties((rows.T @ rows)[np.newaxis], entries)
        np.testing.assert_allclose(entries[0], lars_entries(rows[:, :-1], rows[:, -1]), atol=1e-4)


def explicit_knockoffs(X, rng):
    n, p = X.shape
    (keep,), (noise,) = knockoffs.fixed_x_factors(*np.linalg.eigh((X.T @ X)[np.newaxis]))
    basis, upper = np.linalg.qr(np.column_stack([np.ones(n), X, rng.normal(size=(n, p))]))
    return X @ keep + (basis * np.sign(np.diag(upper)))[:, p + 1 :] @ noise


def test_fixed_x_knockoffs_satisfy_their_identities(rng):
    X = unit_columns(correlated(rng, 17, 8))
    copies, gram = explicit_knockoffs(X, rng), X.T @ X
    gap = 0.999 * min(1, 2 * np.linalg.eigvalsh(gram)[0])
    np.testing.assert_allclose(copies.T @ copies, gram, atol=1e-12)
    np.testing.assert_allclose(X.T @ copies, gram - gap * np.eye(8), atol=1e-12)
    np.testing.assert_allclose(copies.sum(axis=0), 0, atol=1e-12)


def test_knockoffs_never_formed_enter_as_explicit_ones_do(rng):
    rows = unit_columns(correlated(rng, 9, 4))
    X, y = rows[:, :-1], rows[:, -1]
    explicit = np.array([lars_entries(np.hstack([X, explicit_knockoffs(X, rng)]), y) for _ in range(500)])
    moments = np.tile(rows.T @ rows, (5000, 1, 1))
    spectra = np.linalg.eigh(moments[:, :-1, :-1])
    implicit = knockoffs.fixed_x_entries(moments, *spectra, np.full(5000, 5.0), rng)
    assert ks_2samp(explicit.round(6), implicit.round(6)).pvalue.min() > 0.002


@pytest.mark.parametrize(("n", "p"), [(8, 12), (12, 8)])
def test_model_x_knockoffs_have_the_conditional_law_of_the_shrunk_gaussian(rng, n, p):
    X = unit_columns(correlated(rng, n, p)) * np.sqrt(n)
    covariance = oas(X)[0]
    gap, precision = 0.999 * min(1, 2 * np.linalg.eigvalsh(covariance)[0]), np.linalg.inv(covariance)
    noise = np.vstack([knockoffs.gaussian_knockoffs(X, rng) - X + gap * X @ precision for _ in range(2000)])
    np.testing.assert_allclose(noise.reshape(-1, n, p).mean(axis=0), 0, atol=0.1)
    np.testing.assert_allclose(np.cov(noise.T), 2 * gap * np.eye(p) - gap**2 * precision, atol=0.04)


@pytest.mark.parametrize(("fdr", "offset"), [(0.1, 0), (0.3, 0), (0.3, 1), (0.5, 1)])
def test_the_filter_follows_its_definition_even_with_ties(rng, fdr, offset):
    statistics = rng.integers(-3, 7, size=(200, 12)).astype(float)
    for row, selected in zip(statistics, knockoffs.knockoff_filter(statistics, fdr, offset), strict=True):
        allowed = [t for t in abs(row[row != 0]) if (offset + sum(row <= -t)) / max(1, sum(row >= t)) <= fdr]
        np.testing.assert_array_equal(selected, row >= min(allowed, default=np.inf))


def test_knockoffs_of_collinear_columns_are_model_x():
    X, y, coef = make_sparse_regression(200, 20, snr=8, random_state=0)
    with pytest.warns(SparsembleWarning, match="no bound here: offset is 0"):
        selector = KnockoffSelector(offset=0, random_state=0).fit(np.hstack([X, X[:, coef == 0][:, :1]]), y)
    assert selector.construction_ == "model-X"
    assert selector.support_[:-1][coef != 0].all()


def plain_stepwise(blocks, y, cost):
    def criterion(model):
        X = np.hstack([np.ones((len(y), 1)), *(blocks[j] for j in model)])
        rss = np.sum((y - X @ np.linalg.lstsq(X, y)[0]) ** 2)
        return len(y) * np.log(rss) + cost * np.linalg.matrix_rank(X)

    model = set()
    while criterion(best := min((model ^ {j} for j in range(len(blocks))), key=criterion)) < criterion(model):
        model = best
    return sorted(model)


@pytest.mark.parametrize(("criterion", "cost"), [("aic", 2), ("bic", np.log(60))])
def test_stepwise_agrees_with_a_plain_search(rng, criterion, cost):
    for _ in range(6):
        table = pd.DataFrame(correlated(rng, 60, 8)).add_prefix("v").assign(site=rng.choice(list("abc"), 60))
        # The first variable to enter is this sum, which must leave again.
        table["sum"] = table["v0"] + table["v1"] + 0.5 * rng.normal(size=60)
        y = (table["v0"] + table["v1"] + 0.4 * (table["site"] == "a") + 0.4 * rng.normal(size=60)).to_numpy()
        blocks = [pd.get_dummies(table[[name]]).to_numpy(dtype=float) for name in table]
        selected = StepwiseSelector(criterion=criterion).fit(table, y).get_support(indices=True)
        assert selected.tolist() == plain_stepwise(blocks, y, cost)


def test_stepwise_stops_well_short_of_saturation_and_refuses_a_very_wide_table(rng):
    X, y = rng.normal(size=(20, 5001)), rng.normal(size=20)
    assert StepwiseSelector(criterion="aic").fit(X[:, :200], y).support_.sum() == 10
    with pytest.raises(DataError, match="5,000 columns"):
        StepwiseSelector().fit(X, y)


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (KnockoffSelector(fdr=0), "fdr"),
        (KnockoffSelector(offset=2), "offset"),
        (LassoSelector(cv=1), "cv"),
        (StepwiseSelector(criterion="cp"), "criterion"),
    ],
)
def test_impossible_settings_are_named(rng, selector, message):
    with pytest.raises(SettingError, match=message):
        selector.fit(rng.normal(size=(30, 6)), rng.normal(size=30))
