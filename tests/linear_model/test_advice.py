"""Whoever follows the advice of an estimator's message gets the right result, and no further message."""

import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse
from scipy.stats import binom
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

import sparsemble as sp
from sparsemble._estimator import compact, inputs
from sparsemble.cli import main
from sparsemble.exceptions import SparsembleError, SparsembleWarning
from sparsemble.selection import risk_of_few_rows

pytestmark = pytest.mark.filterwarnings("error::sparsemble.exceptions.SparsembleWarning")

Fixed, Tuned = sp.BestSplitRegressor, sp.BestSplitRegressorCV
Conditioned, Subsets = sp.ConditionedSubsetSelector, sp.RandomSubsetSelector


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.uniform(5, 9, (60, 8))).add_prefix("g")


@pytest.fixture
def y(X, rng):
    return 2 * X["g0"] - X["g1"] + rng.normal(0, 0.1, len(X))


def advises(text):
    return pytest.raises((SparsembleError, SparsembleWarning), match=re.escape(text))


def assert_right(model, X, y):
    assert r2_score(y, model.predict(X)) > 0.9


def seeded(kind, **settings):
    return kind(**settings, **{"random_state": 0} if "random_state" in kind().get_params() else {})


@pytest.mark.parametrize(
    ("kind", "settings", "advice", "change"),
    [
        (Fixed, {"transforms": {"g0": "log"}}, "give text such as", {"transforms": "g*=log"}),
        (Fixed, {"transforms": "lgo"}, "'log'", {"transforms": "log"}),
        (Fixed, {"transforms": "g7=clr"}, "Give it more", {"transforms": "g6,g7=clr"}),
        (Fixed, {"transforms": "log:3"}, "Leave that out", {"transforms": "log"}),
        (Fixed, {"transforms": "g[3-7]=derivative:4"}, "from 3 to 5", {"transforms": "g[3-7]=derivative:5"}),
        (Fixed, {"always_include": ["G0"]}, "'g0'", {"always_include": ["g0"]}),
        (Fixed, {"always_include": [8]}, "positions from 0 to 7", {"always_include": [7]}),
        (Fixed, {"max_sharing": 9}, "from 1 to 5", {"max_sharing": 5}),
        (Fixed, {"n_models": 1000, "model_size": 8}, "Lower either", {"n_models": 5}),
        (Fixed, {"family": "gamma", "search": "gradient"}, "Give 'swap'", {"search": "swap"}),
        (Tuned, {"cv": []}, "Give a number of folds", {"cv": 3}),
        (Tuned, {"cv": [(range(8), range(8, 60))], "model_size": 8}, "leave it out", {"model_size": None}),
        (sp.StepwiseSplitRegressor, {"stop": "size", "n_models": 1}, "give model_size", {"model_size": 2}),
        (Conditioned, {"threshold": 1}, "give 'cv'", {"threshold": "cv"}),
        (Conditioned, {"threshold": "cv", "fdr": 0.1}, "Keep one", {"threshold": 0.4}),
        (Conditioned, {"family": "gamma", "likelihood": "normal"}, "at 'auto'", {"likelihood": "auto"}),
        (Subsets, {"selector": "ridge", "n_subsets": 50}, "one of 'lasso'", {"selector": "lasso"}),
        (Subsets, {"subset_size": 4, "n_subsets": 1}, "Use more subsets", {"n_subsets": 100}),
        (sp.KnockoffSelector, {"offset": 1, "fdr": 0.1}, "raise the rate", {"fdr": 0.5}),
    ],
)
def test_a_setting(kind, settings, advice, change, X, y):
    model = seeded(kind, **settings)
    with advises(advice):
        model.fit(X, y)
    assert_right(model.set_params(**change).fit(X, y), X, y)


@pytest.mark.parametrize(
    ("n_rows", "kind", "settings", "advice", "change"),
    [
        (8, Fixed, {"always_include": ["g*"]}, "Name fewer", {"always_include": ["g0"]}),
        (8, Fixed, {"model_size": 8, "max_sharing": 5}, "from 1 to 7", {"model_size": 7}),
        (
            16,
            Subsets,
            {"selector": "knockoff", "subset_size": 8, "n_subsets": 50},
            "or another selector",
            {"selector": "stepwise"},
        ),
    ],
)
def test_a_setting_that_needs_more_rows(n_rows, kind, settings, advice, change, X, y):
    model = seeded(kind, **settings)
    with advises(advice):
        model.fit(X[:n_rows], y[:n_rows])
    assert_right(model.set_params(**change).fit(X[:n_rows], y[:n_rows]), X, y)


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("patient_id", range(101, 113)),
        ("visit", pd.date_range("2020-01-01", periods=4)),
        ("dose", ["1", "2", "3", "unknown"]),
    ],
)
def test_a_column_is_kept_as_a_category(name, levels, X, y):
    codes = np.arange(len(X)) % len(levels)
    X[name], y = np.asarray(levels)[codes], y + 20 * (codes == 1)
    with advises(".astype('category')"):
        Fixed().fit(X, y)
    X[name] = X[name].astype("category")
    assert_right(Fixed(max_sharing=5).fit(X, y), X, y)


def test_a_transformation_gets_only_its_own_columns(X, y):
    X["change"] = X.pop("g7") - 7
    with advises("as in 'gene_*=log'"):
        Fixed(transforms="log").fit(X, y)
    assert_right(Fixed(transforms="g*=log").fit(X, y), X, y)


@pytest.mark.parametrize(
    ("n_levels", "search", "advice", "change"),
    [
        (3, "gradient", "needs the search 'swap'", {"search": "swap"}),
        (101, "swap", "let them enter one by one", {"whole_factors": False}),
    ],
)
def test_whole_factors(n_levels, search, advice, change, X, y):
    X, y = pd.concat([X, X], ignore_index=True), np.tile(y, 2)
    X["site"], model = pd.Categorical(np.arange(120) % n_levels), Fixed(whole_factors=True, search=search)
    with advises(advice):
        model.fit(X, y)
    assert_right(model.set_params(**change).fit(X, y), X, y)


def test_rows_are_paired_by_label(X, y):
    with advises("y.loc[X.index]"):
        Fixed().fit(X, y.sort_values())
    assert_right(Fixed().fit(X, y.sort_values().loc[X.index]), X, y)


def test_weights_are_passed_by_name(X, y, rng):
    weights, model = rng.uniform(0.1, 2, len(X)), Fixed(n_models=1, model_size=8)
    with advises("sample_weight="):
        model.fit(X, y, weights)
    expected = LinearRegression().fit(X, y, weights).coef_
    np.testing.assert_allclose(model.fit(X, y, sample_weight=weights).coef_, expected, atol=1e-6)


def test_a_polars_frame_is_converted_without_pyarrow(X, y, monkeypatch):
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(X.to_dict("list"))
    monkeypatch.setattr(polars.DataFrame, "to_pandas", lambda _: __import__("pyarrow_is_absent"))
    with advises("pandas.DataFrame(X.to_dict(as_series=False))"):
        Fixed().fit(frame, y)
    assert_right(Fixed().fit(pd.DataFrame(frame.to_dict(as_series=False)), y), X, y)


def test_a_large_sparse_matrix_is_kept_or_made_dense(X, y, monkeypatch):
    monkeypatch.setattr(inputs, "_MOST_CELLS_TO_MAKE_DENSE", 10)
    X = sparse.csr_array(X)
    with advises("pass X.toarray()"):
        Fixed(transforms="log").fit(X, y)
    assert_right(Fixed(transforms="log").fit(X.toarray(), y), X.toarray(), y)
    for kind in (Fixed, Conditioned):
        assert_right(seeded(kind).fit(X, y), X.toarray(), y)


def test_gaps_of_a_dense_array_are_estimated_from_other_columns(X, y, monkeypatch):
    monkeypatch.setattr(compact, "_MOST_CELLS_TO_IMPUTE", 0)
    gappy = X.assign(g0=X["g0"].mask(X.index < 20), g6=X["g0"], g7=X["g0"]).to_numpy()
    with advises("pass a dense array of float64"):
        Fixed().fit(sparse.csr_array(gappy), y)
    assert_right(Fixed().fit(gappy, y), gappy, y)


def test_an_exposure_is_given_or_left_out(X, rng):
    years, rates = rng.uniform(1, 9, len(X)), np.exp(X["g0"] - 3)
    counts, model = rng.poisson(years * rates), Fixed(family="poisson")
    with advises("or 1 for rates"):
        model.fit(X, counts, exposure=years).predict(X)
    assert r2_score(rates, model.predict(X, exposure=1)) > 0.9
    with advises("Leave it out"):
        model.fit(X, counts := rng.poisson(rates)).predict(X, exposure=years)
    assert_right(model, X, counts)


def test_selection_adjusts_for_the_logarithm_of_an_exposure(X, rng):
    X["log_years"] = rng.uniform(0, 2, len(X))
    counts = rng.poisson(np.exp(X["log_years"] + X["g0"] - 3))
    selector = seeded(Conditioned, family="poisson", always_include=["log_years"]).fit(X, counts)
    np.testing.assert_allclose(selector.coef_[[0, 8]], 1, atol=0.1)


def test_a_cell_that_is_right_needs_a_model_that_is_not_robust(X, y):
    new = X[:1].assign(g0=20.0)
    with advises("use a model that is not robust"):
        Fixed(robust=True, max_sharing=5).fit(X, y).predict(new)
    assert Fixed(max_sharing=5).fit(X, y).predict(new) == pytest.approx(40 - new["g1"], abs=1)


def test_a_long_tail_needs_the_logarithm(X, rng):
    X["g0"] = np.append(rng.lognormal(0, 1, len(X) - 1), 40)
    y, new = np.log(X["g0"]), X[:1].assign(g0=200.0)
    with advises("such as the logarithm"):
        seeded(Tuned).fit(X, y).predict(new)
    found = seeded(Tuned, transforms="log").fit(X, y).predict(new)
    assert found == pytest.approx(np.log(new["g0"]), abs=0.1)


def test_an_interval_needs_residuals_and_a_level_that_they_allow(X, y):
    model = Fixed().fit(X[:30], y[:30])
    with advises("model.calibrate(sparsemble.assess(model, X, y).residuals)"):
        model.predict_interval(X)
    model.calibrate(sp.assess(model, X[:30], y[:30], random_state=0).residuals)
    with advises("Ask for a level of") as told:
        model.predict_interval(X, 0.9999)
    level = float(re.search(r"a level of ([\d.]+)", str(told.value))[1])
    assert y[30:].between(*model.predict_interval(X[30:], level).T).mean() > 0.85


def test_another_threshold_needs_another_fit(X, y, tmp_path):
    selector = seeded(Conditioned).fit(X, y)
    sp.save_model(selector, tmp_path / "model.json")
    loaded = sp.load_model(tmp_path / "model.json")
    with advises("Set them back"):
        loaded.set_params(threshold=0.9).predict(X)
    assert_right(loaded.set_params(threshold=0.4), X, y)
    with advises("Call fit again"):
        selector.set_params(threshold="cv").predict(X)
    assert_right(selector.fit(X, y), X, y)


def test_several_classes_need_the_automatic_likelihood(X, y):
    classes, selector = (
        pd.qcut(y, 3, labels=list("abc")).astype(str),
        seeded(Conditioned, likelihood="normal"),
    )
    with advises("Use 'auto'"):
        selector.fit(X, classes)
    assert list(selector.set_params(likelihood="auto").fit(X, classes).used_features_) == ["g0", "g1"]


def test_chains_that_disagree_need_more_passes():
    X, y, _ = sp.datasets.make_sparse_regression(60, 200, correlation=0.6, snr=4, random_state=0)
    with advises("Run more than 5 passes"):
        seeded(Conditioned, n_passes=5).fit(X, y)
    assert seeded(Conditioned, n_passes=500).fit(X, y).monte_carlo_errors_.max() < 0.1


def test_conditioning_tells_stand_ins_apart():
    X, y, coef = sp.datasets.make_sparse_regression(200, 40, correlation=0.5, snr=20, random_state=0)
    with advises("Conditioned subset selection tells them apart"):
        seeded(Subsets, n_subsets=300).fit(X, y)
    np.testing.assert_array_equal(seeded(Conditioned).fit(X, y).get_support(), coef != 0)


def test_subsets_without_complete_rows_are_imputed(X, y):
    X[["g2", "g3"]] = X[["g2", "g3"]].where(np.eye(2, dtype=bool)[X.index % 2])
    selector = seeded(Subsets, missing="complete_case", subset_size=4, n_subsets=100, selector="stepwise")
    with advises("Smaller subsets fail less often"):
        selector.fit(X, y)
    assert selector.set_params(subset_size=2).fit(X, y).get_support()[0]


def test_a_built_in_selector_allows_for_groups(X, y):
    selector, groups = seeded(Subsets, selector=lambda X, y: [0], n_subsets=50), np.arange(len(X)) // 2
    with advises("The built-in ones allow for the groups"):
        selector.fit(X, y, groups)
    assert_right(selector.set_params(selector="lasso").fit(X, y, groups), X, y)


def test_knockoffs_regain_their_bound_without_copies(X, y):
    selector = seeded(sp.KnockoffSelector, offset=1, fdr=0.5, n_draws=1)
    with advises("Keep one of each"):
        selector.fit(X.assign(copy=X["g5"]), y)
    assert "at most" in selector.fit(X, y).guarantee_


def test_the_exact_risk_serves_where_chernoffs_bound_does_not():
    with advises("method='exact'"):
        risk_of_few_rows(50, 5, 0.2, min_rows=30, method="chernoff")
    assert risk_of_few_rows(50, 5, 0.2, min_rows=30, method="exact") == pytest.approx(
        binom.cdf(29, 50, 0.8**5)
    )


@pytest.mark.parametrize(
    ("flags", "advice", "followed"),
    [
        ("--method blend --model-size 2", "change --method", "--method best-split --model-size 2"),
        ("--max-sharing 9", "--max-sharing is 9, but --n-models is 5", "--max-sharing 5"),
        ("--transform g7=clr", "--transform gives 'clr' 1 numeric column", "--transform g6,g7=clr"),
    ],
)
def test_a_flag(flags, advice, followed, X, y, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(y=y).to_csv("data.csv", index=False)
    command = "fit data.csv --target y --no-assess --out run"
    assert advice in " ".join(CliRunner().invoke(main, f"{command} {flags}").output.split())
    assert CliRunner().invoke(main, f"{command} {followed}").exit_code == 0
    assert_right(sp.load_model("run/model.json"), X, y)
