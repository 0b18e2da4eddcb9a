from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from outcomes import FAMILIES, best_split, outcome
from pages import AWKWARD_NAMES, ParsedPage
from scipy import sparse

from sparsemble import BestSplitRegressor, load_model, save_model
from sparsemble.evaluation import validate
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning
from sparsemble.report._validation_page import validation_report

pytestmark = pytest.mark.filterwarnings("error::sparsemble.exceptions.SparsembleWarning")
SMALL = {"tuned": False, "n_models": 1, "model_size": 3, "shrinkage": 0.1}
GOLDEN = Path(__file__).parents[1] / "golden" / "format-1" / "estimators"


def cohort(rng, n):
    X = pd.DataFrame(rng.normal(100, 15, size=(n, 4)), columns=["glucose", "weight", "pulse", "other"])
    X["sex"] = rng.choice(["f", "m"], n)
    return X.assign(y=(3 * X["glucose"] + X["weight"]) / 15 + 2 * (X["sex"] == "m") + rng.normal(size=n))


@pytest.fixture
def model(rng):
    train = cohort(rng, 80)
    return BestSplitRegressor(n_models=1, model_size=3).fit(train.drop(columns="y"), train["y"])


@pytest.fixture
def new(model, rng):
    return cohort(rng, 30)


@pytest.mark.parametrize("family", [*FAMILIES, "lognormal"])
def test_a_saved_model_of_any_family_is_measured_and_reported(family, rng, tmp_path):
    X, kind = (
        pd.DataFrame(rng.normal(size=(150, 5)), columns=AWKWARD_NAMES),
        family.replace("lognormal", "gamma"),
    )
    y = outcome(kind, X.to_numpy(), rng, 1.5)
    save_model(best_split(family, **SMALL).fit(X[:90], y[:90]), tmp_path / "model.json")
    result = validate(load_model(tmp_path / "model.json"), X[90:], y[90:], groups=np.arange(60) // 3)
    assert result.beats_baseline
    assert result.to_frame()["row"].tolist() == list(range(90, 150))
    page = ParsedPage(validation_report(result))
    assert page.is_self_contained
    assert {AWKWARD_NAMES[0], "90", "60"} <= set(page.prose)
    assert "nan" not in page.text.split()


def test_the_outcome_is_found_by_name_and_the_cohort_set_beside_training(model, new):
    result = validate(model, new[new.columns[::-1]])
    np.testing.assert_allclose(result.predictions, model.predict(new))
    assert result.baseline_error == pytest.approx(new["y"].var(ddof=0))
    first = result.cohort.iloc[0]
    assert (first["variable"], first["mean"]) == ("glucose", pytest.approx(new["glucose"].mean()))
    assert first["shift"] == pytest.approx((first["mean"] - first["training_mean"]) / first["training_sd"])
    with pytest.raises(DataError, match="no column 'y' for the outcome"):
        validate(model, new.drop(columns="y"))


def test_absent_columns_are_gaps_only_on_request_and_their_share_is_told(model, new):
    lacking = new.drop(columns=["weight", "sex", "other"])
    with pytest.raises(DataError, match="allow_missing_columns=True"):
        validate(model, lacking)
    with pytest.warns(SparsembleWarning, match="2 of the model's 3 variables"):
        result = validate(model, lacking, allow_missing_columns=True)
    sizes = model.summary().query("level == ''").set_index("variable")["effect"].abs()
    assert result.missing_share == pytest.approx(sizes[["weight", "sex"]].sum() / sizes.sum())
    np.testing.assert_allclose(result.predictions, model.predict(lacking.assign(weight=np.nan, sex=np.nan)))
    with pytest.raises(DataError, match=r"Add them\.$"):
        validate(model, new[["y", "other"]], allow_missing_columns=True)


@pytest.mark.parametrize("factor", [1000, 1 / 18, 1 / 1000])
def test_other_units_are_named_and_marked(factor, model, new):
    with pytest.warns(SparsembleWarning, match="30 of 30 rows, in 'glucose'. "):
        result = validate(model, new.assign(glucose=factor * new["glucose"], other=1e6))
    assert set(result.to_frame()["outside"]) == {"glucose"}


def test_one_wild_row_is_marked_alone_and_a_narrow_cohort_is_not(model, new):
    validate(model, new.assign(sex="f"))
    new.loc[7, "weight"] = 1000
    with pytest.warns(SparsembleWarning, match="1 of 30 rows, in 'weight'"):
        assert validate(model, new).to_frame().query("outside != ''")["row"].tolist() == [7]


def test_a_column_whose_spread_collapsed_inside_the_range_is_named(rng):
    X = rng.normal(size=(80, 2))
    model = BestSplitRegressor(n_models=1, model_size=2).fit(X[:50], X[:50].sum(axis=1))
    with pytest.warns(SparsembleWarning, match="in 'x1'"):
        validate(model, X[50:] / [1, 1000], X[50:].sum(axis=1))


def test_a_shifted_outcome_is_told_from_a_useless_model(model, new, rng):
    assert "too high or too low" in validation_report(validate(model, new, new["y"] + 10))
    assert "does not support" in validation_report(validate(model, new, rng.permutation(new["y"])))


def test_covariates_are_the_reference_in_a_cohort_too(rng):
    train, new = cohort(rng, 60), cohort(rng, 40)
    model = BestSplitRegressor(n_models=1, model_size=1, always_include=["glucose", "weight", "sex"])
    result = validate(model.fit(train.drop(columns="y"), train["y"]), new)
    assert (result.beats_baseline, result.beats_covariates) == (True, False)


@pytest.mark.parametrize(
    ("family", "y", "known", "unknown"),
    [
        ("binomial", ["ill"] * 12, ["brier", "specificity", "accuracy"], ["auc", "sensitivity"]),
        ("multinomial", ["b"] * 12, ["brier", "accuracy"], ["auc", "calibration_slope"]),
        (
            "cox",
            pd.DataFrame({"event": 0, "time": range(1, 13)}),
            ["events", "brier"],
            ["concordance", "auc"],
        ),
        ("poisson", [0] * 12, ["rmse", "bias"], ["r2", "calibration_slope"]),
    ],
)
def test_an_outcome_that_does_not_vary_gets_what_can_be_computed(family, y, known, unknown, rng):
    X = rng.normal(size=(60, 4))
    result = validate(best_split(family, **SMALL).fit(X, outcome(family, X, rng)), X[:12], y)
    values = result.metrics.set_index("metric")["value"]
    assert (values[known].notna().all(), values[unknown].isna().all(), result.beats_baseline) == (
        True,
        True,
        False,
    )
    assert "does not vary" in validation_report(result)


@pytest.mark.parametrize(
    ("family", "y", "settings", "message"),
    [
        ("binomial", ["ill", "well", "dead"], {}, "never saw: 'dead'"),
        ("lognormal", [1, 2, 0], {}, "not above 0.*data row 3"),
        ("gaussian", None, {}, "no name in training"),
        ("gaussian", [1, 2, 3], {"horizon": 1}, "horizon does not apply"),
        ("binomial", ["ill"] * 3, {"threshold": 1}, "strictly between 0 and 1"),
        ("poisson", [1, 2, 3], {"exposure": [1, 1, 1]}, "fitted with no exposure"),
        ("cox", pd.DataFrame({"event": 1, "time": [2, 3, 4]}), {"horizon": 5}, "longest follow-up is 4"),
    ],
)
def test_refusals(family, y, settings, message, rng):
    X = rng.normal(size=(40, 4))
    model = best_split(family, **SMALL).fit(X, outcome(family.replace("lognormal", "gamma"), X, rng))
    with pytest.raises((DataError, SettingError), match=message):
        validate(model, X[:3], y, **settings)


def test_a_sparse_cohort_is_never_made_dense(rng, monkeypatch):
    X = sparse.random_array((60, 3000), density=0.2, rng=rng, format="csr")
    y = X[:, [0]].toarray().ravel()
    model, to_array = BestSplitRegressor(n_models=1, model_size=2).fit(X, y), sparse.csc_array.toarray
    widths = []
    monkeypatch.setattr(
        sparse.csc_array, "toarray", lambda X, **kw: widths.append(X.shape[1]) or to_array(X, **kw)
    )
    assert validate(model, X, y).error == pytest.approx(np.mean((model.predict(X) - y) ** 2), abs=1e-12)
    assert max(widths) <= 2


@pytest.mark.parametrize("name", ["BestSplitRegressorCV", "LassoSelector-labels"])
def test_a_file_of_format_1_is_validated(name):
    model, rows = load_model(GOLDEN / f"{name}.json"), pd.read_csv(GOLDEN / "train.csv")
    result = validate(model, rows, y := model.predict(rows))
    assert result.predictions == pytest.approx(y) if y.dtype.kind == "f" else result.accuracy == 1
    assert "earlier release" in validation_report(result)
    with pytest.warns(SparsembleWarning, match="Far outside"):
        validate(model, rows.assign(**{name: 1000 * rows[name] for name in rows.select_dtypes(float)}), y)
