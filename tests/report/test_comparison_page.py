from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from pages import AWKWARD_NAMES, ParsedPage
from screening import ScreeningRegressor

from sparsemble import compare, report
from sparsemble.exceptions import SparsembleWarning

METHODS = {name: ScreeningRegressor(size=8) for name in AWKWARD_NAMES[:4]} | {"ridge": "ridge"}


@pytest.fixture(scope="module")
def comparison(table):
    methods = METHODS | {"broken": ScreeningRegressor(size="many")}
    with pytest.warns(SparsembleWarning, match="broken"):
        return compare(*table, methods=methods, n_repeats=2, random_state=0)


def test_the_page_names_the_best_the_failed_and_the_design(comparison, table):
    page = ParsedPage(report.comparison_report(comparison, table[1], seed=0))
    assert page.is_self_contained
    assert set(METHODS) <= set(page.prose) & set(page.plotted)
    assert f"is that of {comparison.table['method'][0]}:" in page.prose[3]
    for phrase in ("broken failed.", "ridge regression", "5 folds, repeated 2 times", "seed 0"):
        assert phrase in page.text


def test_noise_is_called_no_better_than_the_mean_first(table, rng):
    result = compare(table[0], rng.standard_normal(60), methods=["ridge"], n_repeats=1, random_state=0)
    assert "no better than the mean" in ParsedPage(report.comparison_report(result)).prose[3]


def test_the_leanest_method_is_named_among_those_with_a_clear_gain(comparison):
    table = comparison.table.dropna(subset="error").head(3).assign(difference=0.0, variables=[30, 20, 5])
    table["beats_mean"] = [True, True, False]
    mean = comparison.table.query("method == 'mean'")
    page = ParsedPage(report.comparison_report(replace(comparison, table=pd.concat([table, mean]))))
    assert f"clearly beat the mean, {table['method'].iloc[1]} uses the fewest variables: 20 " in page.text


def test_every_fold_is_drawn_in_its_methods_row(comparison):
    ax = report.plot_comparison(comparison)
    errors, rows = ax.lines[0].get_data()
    for row, label in enumerate(ax.get_yticklabels()):
        np.testing.assert_array_equal(errors[rows.round() == row], comparison.errors[label.get_text()])


def test_the_names_of_coinciding_points_do_not_overlap(comparison):
    ax = report.plot_tradeoff(comparison)
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert len(boxes) == len(METHODS)
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
