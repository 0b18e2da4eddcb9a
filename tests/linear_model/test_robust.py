import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import sparsemble
from sparsemble import BestSplitClassifierCV, BestSplitRegressor, BestSplitRegressorCV
from sparsemble.exceptions import SettingError, SparsembleWarning

BAD = np.arange(3, 60, 7)


@pytest.fixture
def table(rng):
    X = rng.normal(size=(60, 20))
    return X, X[:, :3] @ [2, -1.5, 1] + 0.5 * rng.normal(size=60)


def robust(**settings):
    return BestSplitRegressorCV(robust=True, random_state=0, **settings)


def test_clean_rows_give_the_plain_fit(table):
    model = robust().fit(*table)
    assert (len(model.trimmed_rows_), len(model.unusual_rows_), len(model.wrong_cells_)) == (0, 0, 0)
    np.testing.assert_array_equal(model.coef_, BestSplitRegressorCV(random_state=0).fit(*table).coef_)


@pytest.mark.parametrize("fault", ["responses", "mild responses", "rows"])
def test_bad_rows_give_the_fit_without_them(table, rng, fault):
    X, y = table
    y[BAD] += 6 * (-1) ** BAD if fault == "mild responses" else 25
    if fault == "rows":
        X[BAD] += 5 * rng.choice([-1, 1], 20)
    model = robust().fit(X, y)
    left_out = model.trimmed_rows_
    assert set(BAD) <= set(left_out)
    assert len(left_out) <= len(BAD) + 2
    expected = BestSplitRegressorCV(random_state=0).fit(np.delete(X, left_out, 0), np.delete(y, left_out))
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-8)


def test_extreme_rows_that_are_the_signal_stay(rng):
    injury = np.where(np.arange(60) % 6 == 0, rng.uniform(6, 12, 60), 0)
    X = rng.normal(size=(60, 200))
    X[:, :30] += injury[:, np.newaxis]
    model = robust().fit(X, injury + 0.3 * rng.normal(size=60))
    assert len(model.trimmed_rows_) == 0
    assert len(model.wrong_cells_) <= 3


def test_rows_with_a_foreign_peak_are_named_and_kept(rng):
    grid, amounts = np.linspace(0, 1, 120), rng.normal(size=(50, 2))
    X = amounts @ [np.sin(3 * grid), np.cos(5 * grid)] + 0.02 * rng.normal(size=(50, 120))
    X[:6, 85:] += rng.uniform(6, 9, (6, 1))
    model = robust().fit(X, amounts[:, 0] + 0.1 * rng.normal(size=50))
    assert model.unusual_rows_[:6].tolist() == list(range(6))
    assert len(model.unusual_rows_) <= 7
    assert len(model.wrong_cells_) == 0


def test_codes_in_the_strongest_variable_become_gaps(table):
    X, y = table
    X[[4, 9, 30], 0] = -999
    model = robust().fit(X, y)
    assert model.wrong_cells_.tolist() == [[4, 0], [9, 0], [30, 0]]
    np.testing.assert_allclose(model.coef_[:3], [2, -1.5, 1], atol=0.25)


def test_a_cell_within_its_range_that_its_neighbours_contradict(rng):
    level = np.linspace(-2, 2, 60)
    X = level[:, np.newaxis] + 0.1 * rng.normal(size=(60, 12))
    X[2, 5] = 1.9
    assert robust().fit(X, level + 0.1 * rng.normal(size=60)).wrong_cells_.tolist() == [[2, 5]]


def test_a_wrong_cell_does_not_drag_down_its_twin(table, rng):
    X, y = table
    X[:, 4] = X[:, 3] + 0.05 * rng.normal(size=60)
    X[8, 3] = 12
    assert robust().fit(X[:, :6], y).wrong_cells_.tolist() == [[8, 3]]


def test_a_wrong_cell_in_a_new_row_is_a_gap_also_after_saving(table, tmp_path):
    X, y = table
    fitted = robust().fit(X, y)
    sparsemble.save_model(fitted, tmp_path / "model.json")
    wrong, gap = X[:3].copy(), X[:3].copy()
    wrong[1, 0], gap[1, 0] = -999, np.nan
    for model in (fitted, sparsemble.load_model(tmp_path / "model.json")):
        with pytest.warns(SparsembleWarning, match="-999 in data row 2 of 'x0'"):
            np.testing.assert_allclose(model.predict(wrong), fitted.predict(gap))


def test_gaps_factors_weights_and_groups(table, rng):
    X, y = table
    X[rng.random(X.shape) < 0.05 * (np.arange(20) > 2)] = np.nan
    frame = pd.DataFrame(X).add_prefix("x").assign(site=np.where(np.arange(60) % 20, "usual", "rare"))
    y[BAD] += 25
    weights = np.where(np.arange(60) < 5, 0, 2)
    model = robust().fit(frame, y, groups=np.arange(60) // 2, sample_weight=weights)
    np.testing.assert_array_equal(model.trimmed_rows_, BAD[1:])
    assert len(model.wrong_cells_) == 0


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_counts_and_amounts(rng, family):
    X = rng.normal(size=(100, 10))
    means = np.exp(2.5 + 0.5 * X[:, 0])
    y = rng.poisson(means) if family == "poisson" else means * rng.gamma(20, 1 / 20, 100)
    y[BAD] *= 30
    model = robust(family=family).fit(X, y)
    assert set(BAD) <= set(model.trimmed_rows_)
    assert model.coef_[0] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_wrong_labels_are_left_out(rng, n_classes):
    y = np.arange(400) % n_classes
    X = rng.normal(size=(400, 30)) + 2.5 * (np.arange(30) // 4 == y[:, np.newaxis])
    y[:6] = (y[:6] + 1) % n_classes
    models = [BestSplitClassifierCV(robust=on, random_state=0).fit(X[:90], y[:90]) for on in (True, False)]
    np.testing.assert_array_equal(models[0].trimmed_rows_, np.arange(6))
    trimmed, plain = (log_loss(y[90:], model.predict_proba(X[90:])) for model in models)
    assert trimmed < 0.7 * plain


def test_a_rare_class_that_differs_everywhere_is_no_outlier(rng):
    y = np.arange(60) < 10
    X = rng.normal(size=(60, 40)) + 6 * y[:, np.newaxis]
    model = BestSplitClassifierCV(robust=True, random_state=0).fit(X, y)
    assert (len(model.trimmed_rows_), len(model.wrong_cells_), model.score(X, y)) == (0, 0, 1)


def test_a_rare_class_without_signal_is_not_trimmed_away(rng):
    X, y = rng.normal(size=(80, 30)), np.arange(80) < 8
    assert len(BestSplitClassifierCV(robust=True, random_state=0).fit(X, y).trimmed_rows_) <= 1


def test_units_and_workers_change_nothing(table):
    X, y = table
    X[4, 0], y[BAD] = 40, y[BAD] + 25
    first, second = robust().fit(X, y), robust(n_jobs=2).fit(X * 1e3 + 7, y / 50)
    np.testing.assert_array_equal(first.trimmed_rows_, second.trimmed_rows_)
    np.testing.assert_array_equal(first.wrong_cells_, second.wrong_cells_)
    np.testing.assert_allclose(first.coef_, second.coef_ * 5e4, atol=1e-6)


@pytest.mark.parametrize("n_rows", [3, 10, 30])
@pytest.mark.parametrize("slope", [0, 2])
def test_exact_and_tiny_tables(rng, n_rows, slope):
    X = np.column_stack([rng.normal(size=n_rows), np.ones(n_rows)])
    model = BestSplitRegressor(robust=True, n_models=1, model_size=1).fit(X, slope * X[:, 0])
    np.testing.assert_allclose(model.coef_, [slope, 0], atol=1e-8)
    assert len(model.trimmed_rows_) == 0


def test_robust_is_a_flag(table):
    with pytest.raises(SettingError, match="robust is 'yes'"):
        BestSplitRegressor(robust="yes").fit(*table)


@pytest.mark.parametrize("floor", [0, 2.5])
@pytest.mark.parametrize("share", [0.6, 0.78, 0.88])
def test_rows_above_a_value_that_most_share_are_kept_unless_gross(rng, share, floor):
    X = rng.normal(size=(150, 8))
    score = 2 * X[:, 0] + X[:, 1] + 0.5 * rng.normal(size=150)
    y = floor + np.maximum(score - np.quantile(score, share), 0)
    y[0] = 200
    trimmed = BestSplitRegressorCV(robust=True, random_state=0).fit(X, y).trimmed_rows_
    assert 0 in trimmed
    assert len(trimmed) <= 3
