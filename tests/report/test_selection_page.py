from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pages import AWKWARD_NAMES, ParsedPage
from screening import ScreeningRegressor

from sparsemble import ConditionedSubsetSelector, RandomSubsetSelector, load_model, report, save_model
from sparsemble.exceptions import SettingError
from sparsemble.selection import LassoSelector

pytestmark = pytest.mark.filterwarnings("ignore::sparsemble.exceptions.SparsembleWarning")


@pytest.fixture(scope="module")
def selector(table):
    X, y = table
    return ConditionedSubsetSelector(random_state=3).fit(X.assign(twin=X.iloc[:, 0]), y)


def test_the_page_shows_names_as_typed_and_all_the_evidence(selector, table):
    page = ParsedPage(report.selection_report(selector, table[1], cautions=["Take <care>."]))
    assert page.is_self_contained
    assert set(AWKWARD_NAMES) <= set(page.prose) & set(page.plotted)
    assert page.prose[3] == "Take <care>."
    for evidence in (
        "Selection frequencies.",
        "Convergence.",
        "Effects.",
        "most gaps.",
        "twin\xa0(",
        "= $south$",
        "seed 3",
    ):
        assert evidence in page.text
    assert "Profile." not in page.text


def test_a_loaded_selector_gives_the_same_page(selector, tmp_path):
    save_model(selector, tmp_path / "model.json")
    assert report.selection_report(load_model(tmp_path / "model.json")) == report.selection_report(selector)


def test_the_plots_show_the_selectors_figures(selector):
    ax = report.plot_frequencies(selector)
    labels = [label.get_text() for label in ax.get_yticklabels()]
    frequencies = dict(zip(selector.feature_names_in_, selector.selection_frequencies_, strict=True))
    drawn = {labels[int(row)]: x for x, row in ax.lines[0].get_xydata()}
    assert drawn == {name: frequencies[name] for name in selector.get_feature_names_out()}
    assert ax.lines[-1].get_xdata()[0] == selector.threshold_
    ends = [trace[-1, 1] for trace in report.plot_convergence(selector).collections[1].get_segments()]
    assert sorted(ends) == sorted(drawn.values())
    assert [label.get_text() for label in report.plot_gaps(selector).get_yticklabels()] == ["a"]


def test_a_selected_cluster_leads_the_page(selector):
    text = ParsedPage(report.selection_report(selector)).text
    assert "selected: one or more of (" in text
    assert text.index("Interchangeable variables") < text.index("The ranking")


def test_the_forest_plot_shows_intervals_per_standard_deviation_and_no_covariate(rng):
    X = pd.DataFrame(10 * rng.normal(size=(80, 3)), columns=["age", "dose", "other"])
    selector = ConditionedSubsetSelector(always_include="age", random_state=0)
    ax = report.plot_effects(selector.fit(X, X["age"] + X["dose"] + rng.normal(size=80)))
    assert [label.get_text() for label in ax.get_yticklabels()] == ["dose"]
    expected = selector.posterior_intervals_[:, 1] * X["dose"].std(ddof=0)
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 0], expected)
    assert "1 is selected: dose. The analysis is adjusted for age." in report.selection_report(selector)


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[1].glob("golden/format-1/*/*Selector*.json")))
def test_a_released_file_still_gives_a_page(path):
    text = ParsedPage(report.selection_report(load_model(path))).text
    assert "Coefficients are from a linear model" in text or "No variable is selected" in text


def test_an_empty_selection_gives_its_reason(table, rng):
    selector = ConditionedSubsetSelector(threshold=0.9, random_state=0).fit(table[0], rng.standard_normal(60))
    assert (
        "No variable is selected. The highest frequency" in ParsedPage(report.selection_report(selector)).text
    )


@pytest.mark.parametrize(
    ("selector", "method"),
    [
        (RandomSubsetSelector(n_subsets=50), "50 random subsets"),
        (LassoSelector(), "the cross-validated lasso"),
    ],
)
def test_other_selectors_describe_themselves(selector, method, table):
    text = ParsedPage(report.selection_report(selector.fit(table[0], table[1] > 0))).text
    assert method in text
    assert "logistic model" in text


@pytest.mark.parametrize(
    ("names", "is_smooth", "is_ordered"),
    [
        ([f"{900 + 2.5 * j} nm" for j in range(40)], False, True),
        ([f"V{j + 1}" for j in range(40)], True, True),
        ([f"gene_{j + 1}" for j in range(40)], False, False),
        ([f"probe_{j**2}" for j in range(40)], False, False),
    ],
)
def test_ordered_columns_are_recognised(names, is_smooth, is_ordered, rng):
    X = rng.standard_normal((30, 40))
    X = pd.DataFrame(X.cumsum(axis=1) if is_smooth else X, columns=names)
    model = ScreeningRegressor().fit(X, rng.standard_normal(30))
    assert ("Profile." in report.fit_report(model)) == is_ordered


def test_the_profile_peaks_at_the_wavelength_that_matters(rng):
    X = pd.DataFrame(rng.standard_normal((50, 30)), columns=[f"nm{1700 - 2 * j}" for j in range(30)])
    X.insert(0, "age", rng.standard_normal(50))
    selector = ConditionedSubsetSelector(random_state=0).fit(X, 3 * X["nm1680"] + rng.standard_normal(50))
    for positions, peak in [(None, 1680), (np.arange(31) / 2, 5.5)]:
        x, frequencies = report.plot_profile(selector, positions=positions).lines[0].get_data()
        assert x[frequencies.argmax()] == peak
    with pytest.raises(SettingError, match="31 numbers"):
        report.plot_profile(selector, positions=[1, 2])


def test_the_page_stays_small_with_twenty_thousand_ordered_columns(rng):
    X = rng.standard_normal((30, 20_000)).cumsum(axis=1)
    selector = ConditionedSubsetSelector(n_passes=5, n_chains=2, random_state=0).fit(X, X[:, 9000])
    html = report.selection_report(selector)
    assert "Profile." in html
    assert len(html.encode()) < 500_000
