import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from pages import AWKWARD_NAMES, ParsedPage
from scipy.special import softmax
from screening import ScreeningRegressor

import sparsemble
from sparsemble import BestSplitClassifier, BestSplitRegressor, BestSplitRegressorCV, assess, stability
from sparsemble.exceptions import SettingError
from sparsemble.report import fit_report


@pytest.fixture(scope="module")
def model(table):
    return BestSplitRegressorCV(model_size=[4, 8], random_state=7).fit(*table)


@pytest.fixture(scope="module")
def page(model, table):
    refits = stability(model, *table, n_subsamples=4, n_permutations=1, random_state=0)
    assessment = assess(model, *table, random_state=0)
    html = fit_report(model, *table, assessment=assessment, stability=refits, notes=["From <my>.csv"])
    return ParsedPage(html)


def test_names_appear_as_typed_in_text_and_plots(page):
    for name in [*AWKWARD_NAMES, "site=$south$"]:
        assert name in page.prose or f"[{name}]" in page.prose
        assert name in page.plotted
    assert "Predicting <i>$y$</i>" in page.prose
    assert "From <my>.csv" in page.prose


def test_the_page_is_one_file_with_six_figures(page):
    assert page.is_self_contained
    assert page.tags.count("svg") == 6
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))


def test_answer_evidence_data_and_methods_come_in_order(page):
    marks = ["for predicting the mean", "The model map", "What was done", "Methods", "seed 7", "2204.08100"]
    positions = [page.text.index(mark) for mark in marks]
    assert positions == sorted(positions)
    assert f"sparsemble {sparsemble.__version__}" in page.text
    assert "no better" not in page.text


def printed_equations(model, X):
    """Return the values, for these rows, of every equation on the page."""
    values = []
    for equation in re.findall(r"<p><var>.*?</var> =(.*?)</p>", fit_report(model)):
        formula = re.sub(r"<[^>]*>|,", "", equation).strip()
        values.append(X.eval(formula.replace("\N{MINUS SIGN}", "-").replace("\N{MULTIPLICATION SIGN}", "*")))
    return np.transpose(values)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (54_321, 1), (1.7e9, 100), (1e-3, 1e-7)])
def test_equations_give_the_predictions_wherever_the_variables_lie(rng, offset, unit):
    X = pd.DataFrame(rng.standard_normal((30, 6)), columns=list("abcdef"))
    X, y = offset + unit * X, 5 - X.sum(axis=1)
    model = BestSplitRegressor(n_models=2, model_size=2).fit(X, y)
    expected = np.column_stack([model.predict(X), model.predict_models(X)])
    np.testing.assert_allclose(printed_equations(model, X), expected, rtol=0, atol=1e-3)


def test_an_equation_for_counts_holds_the_exposure(rng):
    X, years = pd.DataFrame(rng.standard_normal((40, 2)), columns=["a", "b"]), rng.uniform(1, 9, 40)
    model = BestSplitRegressor(n_models=1, family="poisson")
    model.fit(X, rng.poisson(years * np.exp(X["a"])), exposure=pd.Series(years, name="years"))
    printed = printed_equations(model, X.assign(years=years))[:, 0]
    np.testing.assert_allclose(np.exp(printed), model.predict(X, exposure=years), rtol=1e-3)


@pytest.mark.parametrize("size", [60, 150])
def test_an_equation_is_whole_or_absent(rng, size):
    X = pd.DataFrame(rng.standard_normal((30, 200))).add_prefix("v")
    model = ScreeningRegressor(size=size).fit(X, X.sum(axis=1))
    printed = printed_equations(model, X)
    if len(model.used_features_) <= 100:
        np.testing.assert_allclose(printed[:, 0], model.predict(X), rtol=0, atol=1e-3)
    else:
        assert not printed.size
        assert "too many to print. See the variables table" in ParsedPage(fit_report(model)).text


def test_the_variables_table_gives_the_predictions(rng):
    X = pd.DataFrame(rng.normal(50, size=(60, 4)), columns=list("abcd"))
    model = BestSplitRegressor().fit(X, X["a"] - 2 * X["b"])
    table = model.summary().set_index("variable")
    assert model.predict(X) == pytest.approx(X @ table["coefficient"] + table["intercept"].iloc[0])

    model = BestSplitClassifier(shrinkage=0.3).fit(X, pd.qcut(X["a"], 3, labels=list("pqr")).astype(str))
    table = model.summary().set_index("variable")
    scores = [X @ table[f"coefficient_{k}"] + table[f"intercept_{k}"].iloc[0] for k in "pqr"]
    assert softmax(np.transpose(scores), axis=1) == pytest.approx(model.predict_proba(X))


def test_class_labels_appear_as_typed_in_a_blends_legends(rng):
    X, labels = rng.standard_normal((45, 2)), ["$5_$9", "$a^b$", "_\\$ & <b>"]
    model = sparsemble.BlendedClassifier(random_state=0).fit(
        X, pd.qcut(X[:, 0], 3, labels=labels).astype(str)
    )
    assert set(labels) <= set(ParsedPage(fit_report(model)).plotted)


def test_no_better_than_the_mean_comes_first(table, rng):
    X, y = table[0], rng.standard_normal(60)
    model = BestSplitRegressor().fit(X, y)
    page = ParsedPage(fit_report(model, X, y, assessment=assess(model, X, y, random_state=0)))
    assert page.prose[3].startswith("This model is not shown to be better than the mean")


def test_two_classes_get_roc_and_calibration(table):
    X, y = table[0], np.where(table[1] > 1, "<ill>", "$well$")
    model = BestSplitClassifier(shrinkage=0.3).fit(X, y)
    page = ParsedPage(fit_report(model, X, y, assessment=assess(model, X, y, random_state=0)))
    assert {"ROC curve.", "Calibration.", "log odds(the response = <ill>)"} <= set(page.prose)


def test_a_spoilt_row_is_named(table):
    X, y = table[0].rename(index="<s{}>".format), table[1].copy()
    X.iloc[8, :5], y[8] = 4.0, -40
    assert "<s8>" in ParsedPage(fit_report(BestSplitRegressor().fit(X, y), X, y)).prose


@pytest.mark.parametrize(
    ("name", "settings", "method"),
    [
        ("StepwiseSplitRegressor", {}, "stepwise split selection"),
        ("SplitElasticNet", {"always_include": ["a"]}, "Every model included a,"),
        ("SplitElasticNetCV", {"n_models": 2}, "split regularised regression"),
        ("RandomGLMRegressor", {"n_models": 25}, "Random GLM"),
    ],
)
def test_each_method_describes_itself(table, name, settings, method):
    assert method in ParsedPage(fit_report(getattr(sparsemble, name)(**settings).fit(*table), *table)).text


def test_the_methods_claim_only_the_tuning_and_grouping_that_happened(page, table):
    fixed = BestSplitRegressorCV(model_size=2, max_sharing=1, shrinkage=0).fit(*table)
    text = ParsedPage(fit_report(fixed, assessment=assess(fixed, *table, groups=np.arange(60) // 2))).text
    assert ("cross-validation chose" in page.text, "stayed in one fold" in page.text) == (True, False)
    assert ("cross-validation chose" in text, "stayed in one fold" in text) == (False, True)


def test_a_loaded_model_gives_the_same_bytes_under_any_style(model, tmp_path):
    sparsemble.save_model(model, tmp_path / "model.json")
    with matplotlib.rc_context({"text.usetex": True, "axes.grid": True}):
        assert fit_report(sparsemble.load_model(tmp_path / "model.json")) == fit_report(model)


def test_a_constant_response_has_a_page(table):
    X, y = table[0], np.ones(60)
    model = BestSplitRegressor().fit(X, y)
    page = ParsedPage(fit_report(model, X, y, assessment=assess(model, X, y)))
    assert "No model uses any variable." in page.plotted


@pytest.mark.parametrize(("n", "p"), [(30, 20_000), (20_000, 1)])
def test_the_page_stays_small(n, p, rng):
    X, y = rng.standard_normal((n, p)), rng.standard_normal(n)
    model = ScreeningRegressor(size=1500).fit(X, y)
    assert len(fit_report(model, X, y, assessment=assess(model, X, y)).encode()) < 500_000


def test_refusals(model, table):
    with pytest.raises(SettingError, match="both, or neither"):
        fit_report(model, table[0])
    with pytest.raises(SettingError, match="ensembles"):
        fit_report("model.json")
