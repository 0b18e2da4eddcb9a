import matplotlib
import numpy as np
import pandas as pd
import pytest
from pages import AWKWARD_NAMES, ParsedPage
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


def test_the_page_is_one_file_with_five_figures(page):
    assert page.is_self_contained
    assert page.tags.count("svg") == 5
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))


def test_answer_evidence_data_and_methods_come_in_order(page):
    marks = ["for predicting the mean", "The model map", "What was done", "Methods", "seed 7", "2204.08100"]
    positions = [page.text.index(mark) for mark in marks]
    assert positions == sorted(positions)
    assert f"sparsemble {sparsemble.__version__}" in page.text
    assert "no better" not in page.text


def test_an_equation_gives_its_models_predictions(rng):
    X = pd.DataFrame(rng.standard_normal((30, 6)), columns=list("abcdef"))
    model = BestSplitRegressor(n_models=2, model_size=2).fit(X, 5 - X.sum(axis=1))
    prose = ParsedPage(fit_report(model)).prose
    start = len(prose) - prose[::-1].index("Model 2")
    equation = "".join(prose[start + 2 : prose.index("What was done to the data")])
    formula = equation.replace("\N{MINUS SIGN}", "-").replace("\N{MULTIPLICATION SIGN}", "*").strip(" =")
    np.testing.assert_allclose(X.eval(formula), model.predict_models(X)[:, 1], atol=0.005)


def test_no_better_than_the_mean_comes_first(table, rng):
    X, y = table[0], rng.standard_normal(60)
    model = BestSplitRegressor().fit(X, y)
    page = ParsedPage(fit_report(model, X, y, assessment=assess(model, X, y, random_state=0)))
    assert page.prose[3].startswith("This model is no better than the mean")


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
