import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_classif, f_regression
from sklearn.linear_model import Lasso

from sparsemble import KnockoffSelector, RandomSubsetSelector
from sparsemble._solvers.selection.subsets import draw_subsets
from sparsemble.datasets import make_sparse_regression
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning

pytestmark = pytest.mark.filterwarnings("error::sparsemble.exceptions.SparsembleWarning")


def fit(X, y, **settings):
    return RandomSubsetSelector(random_state=0, **settings).fit(X, y)


@pytest.fixture
def problem():
    return make_sparse_regression(100, 20, n_active=2, snr=4, random_state=0)


@pytest.mark.parametrize(("n_variables", "size"), [(12, 4), (13, 5), (5, 5), (7, 1)])
def test_subsets_have_distinct_members_and_cover_the_variables_evenly(rng, n_variables, size):
    subsets = draw_subsets(np.arange(n_variables), size, 100, rng)
    assert subsets.shape == (100, size)
    assert all(len(set(subset)) == size for subset in subsets)
    assert np.bincount(subsets.ravel()).min() >= 100 // np.ceil(n_variables / size)


@pytest.mark.parametrize(
    ("base", "missing", "true", "false"),
    [("lasso", None, 7.54, 1.23), ("knockoff", None, 7.27, 1.80), ("lasso", "mcar", 7.13, 1.48)],
)
def test_the_published_counts_are_about_reproduced(base, missing, true, false):
    counts = []
    for seed in range(10):
        X, y, coef = make_sparse_regression(missing=missing, random_state=seed)
        support = fit(X, y, selector=base, subset_size=10 if missing else 6, n_subsets=1500).get_support()
        counts.append([support[coef != 0].sum(), support[coef == 0].sum()])
    found, wrong = np.mean(counts, axis=0)
    assert found == pytest.approx(true, abs=0.6)
    assert wrong == pytest.approx(false, abs=1.3)


def test_stand_ins_are_reported():
    X, y, _ = make_sparse_regression(correlation=0.4, random_state=0)
    with pytest.warns(SparsembleWarning, match="stand in"):
        assert fit(X, y).get_support().sum() > 50


@pytest.mark.filterwarnings("ignore:The selected variables are correlated")
def test_the_defaults_see_every_variable_of_a_wide_table():
    X, y, _ = make_sparse_regression(12, 20_000, random_state=0)
    with pytest.warns(SparsembleWarning, match="above noise"):
        selector = fit(X, y, selector="stepwise", threshold=0.999)
    assert selector.n_drawn_.min() >= 100
    assert selector.n_drawn_.sum() == selector.n_subsets_ * selector.subset_size_


def test_the_default_size_shrinks_with_gaps():
    X, y, _ = make_sparse_regression(60, 20, n_active=2, missing="mcar", random_state=0)
    selector = fit(X, y, selector="knockoff", missing="complete_case")
    assert selector.subset_size_ == 5
    assert selector.n_failed_ < 0.1 * selector.n_subsets_


def test_failed_subsets_are_counted_and_leave_the_denominator(problem):
    X, y, coef = problem
    first, second = np.flatnonzero(coef == 0)[:2]
    X[:50, first] = X[50:, second] = np.nan
    with pytest.warns(SparsembleWarning, match="could not be fitted"):
        selector = fit(X, y, missing="complete_case", n_subsets=400)
    assert selector.n_failed_ == selector.n_drawn_[first] - selector.n_fitted_[first] > 0
    np.testing.assert_array_equal(selector.selection_frequencies_, selector.n_selected_ / selector.n_fitted_)
    np.testing.assert_array_equal(selector.selection_frequencies_[coef != 0], 1)


def test_unseen_variables_are_reported(problem):
    with pytest.warns(SparsembleWarning, match="14 of the variables were in no subset"):
        fit(*problem[:2], subset_size=3, n_subsets=2)


@pytest.mark.parametrize(
    "base",
    [
        SelectKBest(f_regression, k=2),
        SelectFromModel(Lasso(alpha=0.3)),
        lambda X, y: np.abs(X.T @ y) / len(y) > 0.4,
        lambda X, y: np.flatnonzero(np.abs(X.T @ y) / len(y) > 0.4).tolist(),
    ],
)
def test_any_selector_or_function_can_be_plugged_in(problem, rng, base):
    X, y, coef = problem
    X[rng.random(X.shape) < 0.05] = np.nan
    np.testing.assert_array_equal(fit(X, y, selector=base, n_subsets=60).get_support(), coef != 0)


def test_a_plugged_classifier_gets_classes_and_the_forced_columns(problem):
    X, y, coef = problem
    forced = int(np.flatnonzero(coef == 0)[0])
    selector = fit(X, y > 0, selector=SelectKBest(f_classif, k=2), n_subsets=60, always_include=[forced])
    assert set(selector.get_support(indices=True)) == {forced, *np.flatnonzero(coef)}


def test_a_random_plugged_selector_is_seeded(problem):
    base = SelectFromModel(ExtraTreesRegressor(n_estimators=1, max_features=1))
    first, second = (fit(*problem[:2], selector=base, n_subsets=10).n_selected_ for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_a_selector_that_always_fails_gives_its_reason(problem):
    def broken(X, y):
        raise ValueError("needs positive data")

    with pytest.raises(DataError, match="needs positive data"):
        fit(*problem[:2], selector=broken, n_subsets=8)


@pytest.mark.parametrize("answer", [[0, 1, 1, 0], [0.5], [4], [-1], [True], None])
def test_an_ambiguous_answer_is_refused(problem, answer):
    with pytest.raises(SettingError, match="boolean for each column"):
        fit(*problem[:2], selector=lambda X, y: answer, subset_size=4, n_subsets=8)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"selector": KnockoffSelector(offset=1), "subset_size": 6}, "at least 10 variables"),
        ({"selector": KnockoffSelector(offset=1, fdr=0.01)}, "at least 100 variables"),
        ({"selector": "knockoff", "subset_size": 20}, "needs 41 rows"),
        ({"selector": "ridge"}, "'lasso'"),
        ({"selector": Lasso()}, "SelectFromModel"),
        ({"selector": SelectKBest}, "selector object"),
        ({"missing": "drop"}, "complete_case"),
        ({"n_subsets": 0}, "n_subsets"),
        ({"subset_size": 2.5}, "subset_size"),
    ],
)
def test_hopeless_settings_are_refused_before_any_subset(problem, monkeypatch, settings, message):
    monkeypatch.delattr("sparsemble.selection._random_subset.draw_subsets")
    with pytest.raises(SettingError, match=message):
        fit(problem[0][:40], problem[1][:40], **settings)


def test_complete_cases_that_cannot_exist_are_refused_before_any_subset(monkeypatch):
    X, y, _ = make_sparse_regression(50, 60, missing="mcar", missing_rate=0.4, random_state=0)
    monkeypatch.delattr("sparsemble.selection._random_subset.draw_subsets")
    with pytest.raises(SettingError, match="complete rows"):
        fit(X, y, missing="complete_case", subset_size=55)


def test_complete_cases_report_the_rows_that_they_used(problem):
    X, y, _ = problem
    X[:30, 0] = X[20:45, 1] = np.nan
    selector = fit(X[:, :4], y, missing="complete_case", subset_size=1, always_include=[1])
    np.testing.assert_array_equal(selector.n_rows_used_, [55, 0, 75, 75])
    assert selector.summary().set_index("variable")["rows_used"]["x0"] == 55


def test_repeated_rows_are_not_taken_for_evidence(rng):
    subjects = np.repeat(np.arange(30), 4)
    rows = rng.normal(size=(30, 61))[subjects] + 0.3 * rng.normal(size=(120, 61))
    selector = RandomSubsetSelector(random_state=0)
    with pytest.warns(SparsembleWarning, match="stand in"):
        assert selector.fit(rows[:, 1:], rows[:, 0]).get_support().sum() > 5
    assert selector.fit(rows[:, 1:], rows[:, 0], subjects).get_support().sum() <= 1
