import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from numpy.testing import assert_allclose

import sparsemble as sp
from sparsemble.cli import main
from sparsemble.exceptions import DataError


def study(rng, n=120, effect=1.0):
    """Three outcomes in different units, with much noise in common, and gaps."""
    X = pd.DataFrame(rng.normal(size=(n, 30))).add_prefix("v")
    noise = rng.normal(size=(n, 1)) + 0.3 * rng.normal(size=(n, 3))
    values = effect * X[["v0", "v1"]].to_numpy() @ [[2, 0, 1], [0, -2, 1]] + noise
    y = pd.DataFrame(values * [1, 1000, 0.01] + [0, 5000, 1], columns=["fat", "energy", "ash"])
    return X, y.mask((rng.random((n, 3)) < 0.25) & [False, True, True])


def test_each_outcome_gets_least_squares_on_its_own_rows(rng):
    X, y = study(rng)
    model = sp.BestSplitRegressor(n_models=1, model_size=3).fit(X.iloc[:, :3], y)
    for k, name in enumerate(y):
        peer = sm.OLS(y[name], sm.add_constant(X.iloc[:, :3]), missing="drop").fit()
        assert_allclose([model.intercept_[k], *model.coef_[k]], peer.params, rtol=1e-4)


@pytest.mark.parametrize("kind", [sp.BestSplitRegressorCV, sp.BlendedRegressor, sp.SplitElasticNetCV])
def test_the_units_of_an_outcome_change_nothing_and_the_model_is_saved(kind, rng, tmp_path):
    X, y = study(rng, 360)
    model = kind(random_state=0).fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) > 0.55
    rescaled = kind(random_state=0).fit(X[:60], y[:60] * [64, 1, 1])
    assert_allclose(rescaled.predict(X), model.predict(X) * [64, 1, 1], rtol=1e-5)
    sp.save_model(model, tmp_path / "model.json")
    assert sp.load_model(tmp_path / "model.json").summary().equals(model.summary())


@pytest.mark.parametrize("effect", [0.0, 1.0])
def test_shared_noise_is_not_taken_for_evidence(effect, rng):
    found = [sp.ConditionedSubsetSelector(random_state=0).fit(*study(rng, effect=effect)) for _ in range(4)]
    assert sum(one.get_support()[2:].sum() for one in found) <= 1
    assert all(one.get_support()[:2].all() == bool(effect) for one in found)


def test_intervals_are_in_each_outcome_s_units(rng):
    selector = sp.ConditionedSubsetSelector(random_state=0).fit(*study(rng, 400))
    assert_allclose(selector.posterior_intervals_[:, 1, 1], [-2120, -1880], atol=150)


def test_measures_are_each_outcome_s_own(rng):
    X, y = study(rng)
    found = sp.assess(sp.BestSplitRegressor(model_size=2), X, y, random_state=0)
    rmse = np.sqrt(np.nanmean((found.predictions - y) ** 2, axis=0))
    assert_allclose(found.metrics.set_index("metric")["value"][[f"rmse_{name}" for name in y]], rmse)
    assert found.beats_baseline


def test_what_is_not_several_numbers_is_refused(rng):
    X, y = study(rng)
    with pytest.raises(DataError, match="look like an event and its time"):
        sp.BestSplitRegressor().fit(X, np.column_stack([rng.integers(2, size=120), rng.random(120)]))
    with pytest.raises(DataError, match="Every outcome is missing"):
        sp.BestSplitRegressor().fit(X, y[["energy", "ash"]])


def test_the_commands(rng, tmp_path, monkeypatch):
    def run(words):
        result = CliRunner().invoke(main, words)
        assert result.exit_code == 0, result.output
        return result.stdout

    monkeypatch.chdir(tmp_path)
    X, y = study(rng)
    X.join(y[["energy", "ash"]]).to_csv("a.csv", index=False)
    flags = "a.csv --target energy --target ash"
    assert f"Dropped {y[['energy', 'ash']].isna().all(axis=1).sum()} rows" in run(f"fit {flags} --repeats 1")
    predicted = pd.read_csv(io.StringIO(run("predict run/model.json a.csv")))
    assert list(predicted) == ["prediction_energy", "prediction_ash", "unusual"]
    assert predicted["prediction_energy"].corr(y["energy"]) > 0.8
    assert "ash" in run("validate run/model.json a.csv")
    run(f"compare {flags} --method lasso,ridge --repeats 1 --out compared")
    run(f"select {flags} --out selected")
    assert set(pd.read_csv("selected/variables.csv").query("selected")["variable"]) == {"v0", "v1"}
