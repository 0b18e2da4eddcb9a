import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from screening import ScreeningRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

from sparsemble import BestSplitRegressor, BestSplitRegressorCV, assess, report, stability
from sparsemble.exceptions import DataError, SettingError
from sparsemble.report._canvas import plain_text


@pytest.fixture
def data(rng):
    X = rng.standard_normal((48, 8)) * np.arange(1, 9)
    return X, X[:, 0] - X[:, 1] + rng.standard_normal(48)


def row_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_every_plot_is_drawn_with_plain_text():
    wrapper = plain_text(print).__code__
    plots = [name for name in report.__all__ if name.startswith("plot_")]
    assert len(plots) > 10
    assert [name for name in plots if getattr(report, name).__code__ is not wrapper] == []


def test_names_are_no_formulas_on_a_users_own_axes(data):
    X = pd.DataFrame(data[0]).add_prefix("$5_$")
    ax, file = Figure().subplots(), io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        report.plot_model_map(BestSplitRegressor().fit(X, data[1]), ax=ax).figure.savefig(file, format="svg")
    assert ">$5_$1<" in file.getvalue()


def test_the_map_shows_each_models_signs_and_sizes(data):
    X, y = data
    model = BestSplitRegressor(n_models=3, model_size=3).fit(X, y)
    ax = report.plot_model_map(model)
    columns = [int(label[1:]) for label in row_labels(ax)]
    drawn = np.zeros((3, 8))
    for sign, dots in zip((1, -1), (c for c in ax.collections if isinstance(c, PathCollection)), strict=True):
        for (x, row), area in zip(dots.get_offsets(), dots.get_sizes(), strict=True):
            drawn[list(ax.get_xticks()).index(x), columns[int(row)]] = sign * area
    effects = model.model_coefs_ * X.std(axis=0)
    np.testing.assert_array_equal(np.sign(drawn), np.sign(effects))
    np.testing.assert_allclose(drawn / abs(drawn).max(), effects / abs(effects).max(), atol=0.03)
    assert row_labels(ax) == list(model.summary()["variable"][: len(columns)])


@pytest.mark.parametrize("n_variables", [1, 4000])
def test_long_names_stay_apart_and_on_the_figure(n_variables, rng):
    X = pd.DataFrame(rng.standard_normal((20, n_variables))).add_prefix("A very long name " * 9)
    ax = report.plot_model_map(ScreeningRegressor(size=500).fit(X, rng.standard_normal(20)))
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert len(set(row_labels(ax))) == min(n_variables, 25)
    assert all(box.x0 >= 0 and box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF")])
@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_plot_draws_on_given_axes_and_saves(table, tmp_path, suffix, start):
    ax = Figure().subplots()
    assert report.plot_model_map(BestSplitRegressor().fit(*table), ax=ax) is ax
    ax.figure.savefig(tmp_path / f"map.{suffix}")
    assert (tmp_path / f"map.{suffix}").read_bytes().startswith(start)


def test_the_tuning_grid_marks_the_chosen_cell_and_omits_unfitted_ones(data):
    model = BestSplitRegressorCV(model_size=[1, 2, 4], max_sharing=[1, 5], shrinkage=0).fit(*data)
    model.cv_results_["mean_error"][model.best_index_ - 1] = np.inf
    ax = report.plot_tuning(model)
    x, y = ax.lines[0].get_xydata()[0].astype(int)
    assert ax.get_xticklabels()[x].get_text() == str(model.max_sharing_)
    assert row_labels(ax)[y] == str(model.model_size_)
    assert len(ax.collections[0].get_paths()) == 5


def test_one_tuned_setting_gives_a_curve(data):
    model = BestSplitRegressorCV(model_size=[1, 2, 4], max_sharing=1, shrinkage=0).fit(*data)
    curve = report.plot_tuning(model).lines[0]
    np.testing.assert_array_equal(curve.get_ydata(), model.cv_results_["mean_error"])


def test_influence_is_cooks_distance_by_deletion(data):
    X, y = data
    fitted = LinearRegression().fit(X, y).predict(X)
    refits = [LinearRegression().fit(np.delete(X, i, 0), np.delete(y, i)).predict(X) for i in range(len(y))]
    distances = ((fitted - refits) ** 2).sum(axis=1)
    model = ScreeningRegressor(size=8).fit(X, y)
    left_out = assess(model, X, y, cv=len(y))
    for assessment in (None, left_out):
        ax = report.plot_influence(model, X, y, assessment=assessment)
        np.testing.assert_allclose(ax.lines[0].get_ydata(), distances / distances.sum())
    with pytest.raises(DataError, match="other rows"):
        report.plot_influence(model, X[1:], y[1:], assessment=left_out)


def test_a_direction_that_shrinkage_removes_gives_no_influence(rng):
    signal = rng.standard_normal(40)
    X, y = signal[:, np.newaxis] + 1e-3 * rng.standard_normal((40, 5)), signal + rng.standard_normal(40)
    X[0, 0] += 0.05
    model = BestSplitRegressor(n_models=1, model_size=5, shrinkage=0.3).fit(X, y)
    assert report.plot_influence(model, X, y).lines[0].get_ydata()[0] < 0.1


def test_held_out_plots_show_the_assessment(data):
    X, y = data
    numeric, binary = assess(LinearRegression(), X, y), assess(LogisticRegression(), X, y > 0, random_state=0)
    points = report.plot_predictions(numeric).lines[0].get_xydata()
    np.testing.assert_array_equal(points, np.column_stack([numeric.predictions, y]))
    false, true = report.plot_roc(binary).lines[0].get_data()
    assert np.trapezoid(true, false) == pytest.approx(roc_auc_score(y > 0, binary.predictions))
    shares = report.plot_calibration(binary).lines[0].get_ydata()
    np.testing.assert_allclose(shares, (y > 0)[np.argsort(binary.predictions)].reshape(4, 12).mean(axis=1))


def test_the_stability_plot_shows_the_level(data):
    result = stability(ScreeningRegressor(), *data, n_subsamples=10, n_permutations=2, random_state=0)
    ax = report.plot_stability(result, max_variables=2)
    assert row_labels(ax) == list(result.summary()["variable"][:2])
    assert ax.lines[-1].get_xdata()[0] == result.chance_level


def test_the_wrong_argument_is_refused_with_the_remedy(data):
    model = BestSplitRegressor().fit(*data)
    for plot, argument, remedy in [
        (report.plot_tuning, model, "ends in CV"),
        (report.plot_predictions, model, "sparsemble.assess"),
        (report.plot_stability, model, "sparsemble.stability"),
        (report.plot_roc, assess(model, *data), "plot_predictions"),
    ]:
        with pytest.raises(SettingError, match=remedy):
            plot(argument)


@pytest.mark.parametrize("name", ["nm{}", "band-{}", "{} cm-1"])
def test_the_profile_orders_wavelengths_that_were_sorted_as_text(name, rng):
    X = pd.DataFrame({name.format(k): rng.standard_normal(40) for k in range(900, 1200, 10)})
    model = BestSplitRegressor(n_models=1, model_size=1).fit(X.sort_index(axis=1), X[name.format(950)])
    ax = report.plot_profile(model)
    assert sorted(x := ax.lines[-1].get_xdata().tolist()) == list(range(900, 1200, 10))
    assert len(set(np.diff(x))) == 1
    assert ax.collections[0].get_segments()[0][0, 0] == 950
