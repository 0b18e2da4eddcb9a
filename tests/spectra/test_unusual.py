import json

import numpy as np
import pandas as pd
import pytest
from instruments import on_second_instrument, spectra

from sparsemble import (
    BestSplitRegressorCV,
    BlendedRegressor,
    ConditionedSubsetSelector,
    PanelRegressor,
    load_model,
    report,
    save_model,
)


def with_gaps(X, rng):
    return X.mask(rng.random(X.shape) < 0.01)


@pytest.mark.parametrize("kind", [BestSplitRegressorCV, BlendedRegressor])
def test_another_instruments_spectra_are_unusual_and_its_own_are_not(kind, rng, tmp_path):
    model, new = kind(random_state=0).fit(*spectra(60, scatter=0.1)), spectra(200, 1, scatter=0.1)[0]
    save_model(model, tmp_path / "model.json")
    for one in model, load_model(tmp_path / "model.json"):
        for own in new, with_gaps(new, rng):
            assert one.is_unusual(own).mean() <= 0.05
        for foreign in (other := on_second_instrument(new)), with_gaps(other, rng):
            assert one.is_unusual(foreign).mean() > 0.9


@pytest.mark.parametrize(
    "model", [BestSplitRegressorCV(), PanelRegressor(size=4), ConditionedSubsetSelector()]
)
def test_a_row_can_be_unusual_with_every_cell_in_its_range(model, rng):
    X = pd.DataFrame(rng.normal(size=(400, 1)) + 0.2 * rng.normal(size=(400, 4))).add_prefix("v")
    model.set_params(random_state=0).fit(X[:200], X[:200] @ [5, -5, 5, -5] + 0.1 * rng.normal(size=200))
    assert model.is_unusual(X[200:]).mean() <= 0.05
    assert model.is_unusual(
        pd.DataFrame([[1.5, -1.5, 1.5, -1.5], [1.5] * 4], columns=X.columns)
    ).tolist() == [
        True,
        False,
    ]


def test_only_the_columns_that_the_model_needs_are_judged(rng):
    X = pd.DataFrame(rng.normal(size=(80, 30))).add_prefix("v")
    model = PanelRegressor(size=3, random_state=0).fit(X, X["v0"] + X["v1"] + 0.1 * rng.normal(size=80))
    spoilt = X.assign(**dict.fromkeys(X.columns.difference(model.used_features_), 1e3))
    np.testing.assert_array_equal(model.is_unusual(spoilt), model.is_unusual(X[model.used_features_]))


def test_the_saved_components_do_not_give_the_training_rows_back(rng, tmp_path):
    X = rng.normal(size=(40, 200))
    save_model(BlendedRegressor(random_state=0).fit(X, X[:, 0]), tmp_path / "model.json")
    saved = json.loads((tmp_path / "model.json").read_text())["usual"]["values"]
    axes, Z = np.array(saved["axes"]), (X - X.mean(axis=0)) / X.std(axis=0)
    assert np.sum((Z @ axes) ** 2) < 0.5 * np.sum(Z**2)
    assert all(40 not in np.shape(part) for part in saved.values())


def test_the_plot_has_a_point_for_each_row():
    X, y = spectra(40)
    model = BestSplitRegressorCV(random_state=0).fit(X, y)
    rows = pd.concat([X[:30], on_second_instrument(X[30:])])
    usual, unusual = report.plot_unusual(model, rows).lines[:2]
    assert len(unusual.get_xdata()) == model.is_unusual(rows).sum() == 40 - len(usual.get_xdata())
