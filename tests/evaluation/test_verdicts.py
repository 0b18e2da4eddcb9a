"""When a gain is claimed: beside covariates, across sites, without a block, and for any seed."""

import numpy as np
import pandas as pd
import pytest
from outcomes import FAMILIES, best_split, outcome
from pages import ParsedPage
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict

from sparsemble import BestSplitRegressor, assess, compare
from sparsemble._design.pipeline import OFFERED
from sparsemble.exceptions import DataError, SettingError
from sparsemble.report import comparison_report, fit_report

FOLDS = KFold(4, shuffle=True, random_state=0)
SMALL = {"n_models": 1, "model_size": 1, "shrinkage": 0.1}


@pytest.fixture
def X(rng):
    return pd.DataFrame(
        rng.normal(size=(80, 9)), columns=["age", *(f"{b}_{j}" for b in "gp" for j in range(4))]
    )


def test_noise_beside_a_covariate_is_no_better_than_the_covariate(X, rng):
    y = 2 * X["age"] + rng.normal(size=80)
    model = BestSplitRegressor(**SMALL, always_include=["age"]).fit(X, y)
    result = assess(model, X, y, cv=FOLDS, random_state=0)
    assert (result.beats_baseline, result.beats_covariates) == (True, False)
    alone = np.mean((y - cross_val_predict(LinearRegression(), X[["age"]], y, cv=FOLDS)) ** 2)
    values = result.metrics.set_index("metric")["value"]
    assert values["covariates_error"] == pytest.approx(alone, rel=0.02)
    assert values["gain_over_covariates"] == pytest.approx(values["covariates_error"] - result.error)
    page = ParsedPage(fit_report(model, X, y, assessment=result))
    assert page.prose[3].startswith("This model is not shown to be better than the covariates")
    assert "less error than" not in page.text
    assert assess(model, X, y + 2 * X["g_0"], random_state=0).beats_covariates
    assert assess(BestSplitRegressor(**SMALL), X, y).beats_covariates is None


def test_a_transformed_covariate_earns_the_other_variables_nothing(X, rng):
    y = 3 * X["age"] + rng.normal(size=80)
    model = BestSplitRegressor(**SMALL, always_include=["age"], transforms="log")
    values = assess(model, np.exp(X), y, random_state=0).metrics.set_index("metric")["value"]
    assert values["covariates_error"] < 1.5


def test_the_comparison_judges_covariates_as_the_assessment_does(X, rng):
    y, model = 2 * X["age"] + rng.normal(size=80), BestSplitRegressor(**SMALL)
    result = compare(X, y, methods={"own": model, "ridge": "ridge"}, always_include="a*", random_state=3)
    alone = assess(clone(model).set_params(always_include="a*"), X, y, n_repeats=None, random_state=3)
    row, gain = (
        result.table.set_index("method").loc["own"],
        alone.metrics.set_index("metric").loc["gain_over_covariates"],
    )
    assert [row["error"], row["standard_error"]] == pytest.approx([alone.error, alone.standard_error])
    assert row[["gain_over_covariates", "gain_lower", "gain_upper"]].tolist() == pytest.approx(gain.tolist())
    assert "No method is shown to be better than the covariates" in result.verdict
    assert "no better than the covariates" in comparison_report(result)
    assert model.always_include is None


@pytest.mark.parametrize("family", FAMILIES)
def test_telling_sites_apart_is_no_gain(family, rng):
    sites = np.arange(160) % 8
    levels, X = np.linspace(-2.5, 2.5, 8)[sites], rng.normal(size=(160, 4))
    y = outcome(family, np.column_stack([levels, np.zeros((160, 2))]), rng, 0.8)
    X[:, 0] = levels + 0.3 * X[:, 0]
    model = best_split(family, tuned=False, **SMALL)
    result = assess(model, X, y, groups=sites, cv=4, random_state=0)
    assert result.error < 0.97 * result.baseline_error
    assert not result.beats_baseline
    y = outcome(family, np.column_stack([3 * X[:, 1] + levels / 2, np.zeros((160, 2))]), rng, 0.7)
    assert assess(model, X, y, groups=sites, cv=4, random_state=0).beats_baseline


def test_each_site_and_subgroup_gets_its_own_result(X, rng):
    sites, sex = (
        pd.Series(np.repeat(["s10", "s2", "s1", "s3"], 20), name="site"),
        np.resize(["f", "m", None], 80),
    )
    y = X["age"] + 3 * (sites == "s2") + rng.normal(size=80)
    result = assess(LinearRegression(), X, y, groups=sites, by=sex, n_repeats=None)
    assert result.repeats.max() == 0
    bias = result.subgroups.query("metric == 'bias'").set_index("group")["value"]
    assert list(bias.index) == ["s1", "s2", "s3", "s10", "f", "m", "(missing)"]
    assert bias["s2"] == pytest.approx(-result.residuals[sites == "s2"].mean())
    assert bias["m"] == pytest.approx(-result.residuals[sex == "m"].mean())
    centred = pd.DataFrame({"model": result.residuals, "mean": y}).groupby(sites).var(ddof=0).mean()
    within = result.metrics.set_index("metric").loc["gain_within_groups", "value"]
    assert within == pytest.approx(centred["mean"] - centred["model"], rel=1e-4)
    with pytest.raises(DataError, match="80 subgroups"):
        assess(LinearRegression(), X, y, by=X["age"])


def test_an_outcome_of_whole_subjects_is_judged_between_them(rng):
    subjects = np.arange(200) // 10
    y = np.linspace(-2, 2, 20)[subjects]
    assert assess(
        LinearRegression(), y[:, np.newaxis] + rng.normal(0, 0.2, (200, 1)), y, groups=subjects
    ).beats_baseline


def test_a_block_is_refitted_without(X, rng):
    y = 3 * X["g_0"] + X["p_1"] + rng.normal(size=80)
    model = BestSplitRegressor(n_models=1, model_size=2, always_include=["p_1"]).fit(X, y)
    table = assess(model, X, y, cv=FOLDS, blocks={"genes": "g_*", "rest": ["age", "p_*"]}).blocks.set_index(
        "block"
    )
    assert table["variables"].tolist() == [4, 5]
    genes = [name for name in X if name[0] == "g"]
    assert table["error_without"].tolist() == pytest.approx(
        [
            assess(model, X.drop(columns=genes), y, cv=FOLDS).error,
            assess(clone(model).set_params(always_include=None), X[genes], y, cv=FOLDS).error,
        ]
    )
    sizes = np.abs(model.coef_) * X.std()
    assert table.loc["genes", "share"] == pytest.approx(sizes[genes].sum() / sizes.sum())
    assert table.loc["genes", "lower"] > 0
    with pytest.raises(SettingError, match=r"block 'x' names 'q\*'"):
        assess(model, X, y, blocks={"x": "q*"})


@pytest.mark.parametrize("transform", OFFERED)
def test_a_block_may_be_one_that_is_transformed(transform, rng):
    X = np.exp(rng.normal(size=(30, 9)))
    model, y = BestSplitRegressor(**SMALL, transforms=f"x[1-8]={transform}"), X[:, 0] + rng.normal(size=30)
    without = assess(model, X, y, cv=FOLDS, blocks={"b": "x[1-8]"}).blocks["error_without"]
    assert without[0] == pytest.approx(assess(BestSplitRegressor(**SMALL), X[:, :1], y, cv=FOLDS).error)


@pytest.mark.parametrize("stored", [sparse.csr_array, np.int8])
def test_covariates_and_blocks_of_a_compact_table(stored, rng):
    X = rng.binomial(2, 0.2, (40, 6)) * 1.0
    y, model = X[:, 0] + X[:, 1] + rng.normal(size=40), BestSplitRegressor(**SMALL, always_include=[0])
    dense, compact = (
        assess(model, table, y, cv=FOLDS, blocks={"b": [1, 2]}, random_state=0) for table in (X, stored(X))
    )
    pd.testing.assert_frame_equal(compact.blocks, dense.blocks, rtol=1e-5)
    assert compact.beats_covariates == dense.beats_covariates


def test_noise_is_seldom_called_a_gain_even_by_a_fit_that_never_loses_much(rng):
    tables = rng.normal(size=(60, 40, 31))
    claims = [assess(Ridge(400), Z[:, 1:], Z[:, 0], cv=3, random_state=0).beats_baseline for Z in tables]
    assert sum(claims) <= 6
