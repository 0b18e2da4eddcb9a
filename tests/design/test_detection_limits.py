import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import sparsemble as sp
from sparsemble._design.detection_limits import find_low_gaps
from sparsemble.cli import main
from sparsemble.exceptions import SettingError, SparsembleWarning


def study(rng, n=200):
    """An assay of which each column loses its lowest values, beside clinical columns with random gaps."""
    logs = rng.normal(size=(n, 30)) + rng.normal(size=(n, 6)).repeat(5, axis=1)
    assay = pd.DataFrame(np.exp(3 + 0.3 * logs)).add_prefix("met_")
    clinical = pd.DataFrame(
        {"age": rng.normal(60, 9, n), "crp": rng.lognormal(size=n), "stage": rng.integers(1, 5, n) * 1.0}
    )
    X = pd.concat([assay.mask(assay < assay.quantile(0.35)), clinical.mask(rng.random((n, 3)) < 0.2)], axis=1)
    return X, logs[:, 0] - logs[:, 10] + 0.5 * rng.normal(size=n)


def fit(X, y, **settings):
    return sp.BestSplitRegressor(model_size=2, n_models=1, **settings).fit(X, y)


def test_an_assay_is_told_from_the_clinical_columns_beside_it(rng):
    X, y = study(rng)
    assert fit(X, y).detection_limits_ == X.filter(like="met_").min().to_dict()


def test_the_response_has_no_say(rng):
    X, y = study(rng)
    assert fit(X, y).detection_limits_ == fit(X, rng.permutation(y)).detection_limits_


def test_random_gaps_are_left_to_the_imputer(rng):
    X = np.exp(rng.normal(size=(150, 40)) + rng.normal(size=(150, 1)))
    assert fit(np.where(rng.random(X.shape) < 0.3, np.nan, X), rng.normal(size=150)).detection_limits_ == {}


def test_a_fit_is_that_of_the_table_filled_with_the_training_minimum(rng, tmp_path):
    X, y = study(rng, 400)
    X = X.filter(like="met_")
    model, filled = fit(X[:200], y[:200]), X.fillna(X[:200].min())
    assert_allclose(model.predict(X[200:]), fit(filled[:200], y[:200]).predict(filled[200:]))
    assert model.score(X[200:], y[200:]) > fit(X[:200], y[:200], gaps="random").score(X[200:], y[200:]) + 0.1
    sp.save_model(model, tmp_path / "model.json")
    assert_array_equal(sp.load_model(tmp_path / "model.json").predict(X[200:]), model.predict(X[200:]))


def test_each_fold_learns_its_own_limits(rng, monkeypatch):
    from sparsemble._design.transforms import DetectionLimit

    sizes, learn = [], DetectionLimit.learn
    monkeypatch.setattr(DetectionLimit, "learn", lambda self, X, w: sizes.append(len(X)) or learn(self, X, w))
    sp.BestSplitRegressorCV(model_size=2, cv=4, random_state=0).fit(*study(rng))
    assert set(sizes) == {200, 150}


def test_the_setting_overrides_all_columns_or_some(rng):
    X, y = study(rng)
    assert list(fit(X, y, gaps=["random", "age,met_3=low"]).detection_limits_) == ["met_3", "age"]
    assert "met_3" not in fit(X, y, gaps="met_3=random").detection_limits_
    with pytest.raises(SettingError, match="'auto', 'random', 'low'"):
        fit(X, y, gaps="lod")


def test_a_column_that_new_rows_lack_is_not_taken_for_undetected(rng):
    X, y = study(rng)
    model = fit(X, y)
    with pytest.warns(SparsembleWarning, match="Missing from these rows"):
        found = sp.validate(model, X.drop(columns="met_0"), y, allow_missing_columns=True)
    assert abs(np.mean(found.predictions - y)) < 0.2
    assert np.mean(model.predict(X.assign(met_0=np.nan)) - y) < -0.5


def test_selection_finds_the_markers(rng):
    X, y = study(rng)
    assert list(sp.ConditionedSubsetSelector(random_state=0).fit(X, y).used_features_) == ["met_0", "met_10"]


def test_nearly_empty_columns_do_not_displace_the_markers(rng):
    X = rng.normal(size=(100, 150))
    y = X[:, 0] - X[:, 1] + 0.5 * rng.normal(size=100) > 0
    X[:, 20:][rng.random((100, 130)) < 0.85] = np.nan
    with pytest.warns(SparsembleWarning, match="fewer than 10 values"):
        selector = sp.ConditionedSubsetSelector(random_state=0).fit(X, y)
    assert selector.selection_frequencies_[:2].min() > 0.9 > selector.selection_frequencies_[2:].max()


@pytest.mark.parametrize("mark", ["<LOD", "< lloq", "ND", "n.d.", "BDL", "not detected"])
def test_a_mark_is_the_least_value_of_training_in_any_later_file(mark, rng, tmp_path):
    X, y = study(rng)
    X = X.filter(like="met_").round(3)
    X.assign(y=y).to_csv(tmp_path / "train.csv", na_rep=mark, index=False)
    X[:3].assign(met_0=np.nan).to_csv(tmp_path / "new.csv", na_rep=mark, index=False)
    with pytest.warns(SparsembleWarning, match="below a detection limit"):
        table = sp.read_table(tmp_path / "train.csv", target="y")
    assert_array_equal(table[X.columns], X.fillna(X.min()))
    model = fit(table.drop(columns="y"), y)
    with pytest.warns(SparsembleWarning, match="below a detection limit"):
        assert (sp.read_table(tmp_path / "new.csv", model=model)["met_0"] == X["met_0"].min()).all()


def test_a_stated_limit_is_the_value_and_a_blank_stays_a_gap(tmp_path):
    (tmp_path / "a.csv").write_text("v;band\n<0,05;<5\n0,3;5-10\n;>10\n0,45;<5\nND;>10\n")
    with pytest.warns(SparsembleWarning, match="give it to --na"):
        table = sp.read_table(tmp_path / "a.csv", na="ND")
    assert_array_equal(table["v"], [0.05, 0.3, np.nan, 0.45, np.nan])
    assert list(table["band"].cat.categories) == ["<5", "5-10", ">10"]


@pytest.mark.parametrize("command", ["fit --no-assess --model-size 2", "select"])
def test_a_command_says_what_it_decided_and_the_flag_overrides_it(command, rng, tmp_path):
    X, y = study(rng)
    X.assign(y=y).to_csv(tmp_path / "a.csv", index=False)
    words = [*command.split(), str(tmp_path / "a.csv"), "--target", "y", "--out", str(tmp_path)]
    said = " ".join(CliRunner().invoke(main, words).output.split())
    assert "below a detection limit, and given the least training value, in 30 variables" in said
    assert "--gaps overrides that" in said
    assert "below a detection limit" in (tmp_path / "report.html").read_text("utf-8")
    assert "detection limit" not in CliRunner().invoke(main, [*words, "--gaps", "random"]).output


def test_a_short_assay_with_a_limit_is_found_beside_a_long_series_with_random_gaps(rng):
    X = rng.normal(size=(100, 1520))
    X[:, 1500:] += 2 * rng.normal(size=(100, 1))
    names = [f"gene{j}" for j in range(1500)] + [f"protein{j}" for j in range(20)]
    gaps = rng.random(X.shape) < 0.1
    assert not find_low_gaps(np.where(gaps, np.nan, X), names).is_low.any()
    gaps[:, 1500:] = X[:, 1500:] < np.quantile(X[:, 1500:], 0.3, axis=0)
    assert np.flatnonzero(find_low_gaps(np.where(gaps, np.nan, X), names).is_low).tolist() == [
        *range(1500, 1520)
    ]
