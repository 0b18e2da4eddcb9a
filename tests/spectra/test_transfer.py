import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from instruments import NM, on_second_instrument, rmsep, spectra

import sparsemble
from sparsemble import load_model, save_model, transfer
from sparsemble.cli import main
from sparsemble.exceptions import DataError

(X, y), (X_test, y_test) = spectra(80), spectra(200, 1)


@pytest.mark.parametrize("given", [["X_old"], ["y"], ["X_old", "y"]], ids=" and ".join)
@pytest.mark.parametrize("kind", ["BestSplitRegressorCV", "BlendedRegressor", "PanelRegressor"])
def test_a_transfer_mends_a_second_instrument_and_leaves_the_first_model(kind, given, tmp_path):
    model, second = getattr(sparsemble, kind)(random_state=0).fit(X, y), on_second_instrument(X_test)
    first = model.predict(X_test)
    known = {"X_old": X[:20], "y": y[:20]}
    moved = transfer(model, on_second_instrument(X[:20]), **{name: known[name] for name in given})
    assert rmsep(moved, second, y_test) < 0.5 * rmsep(model, second, y_test)
    before = rmsep(model, on_second_instrument(X[:20]), y[:20] if "y" in given else model.predict(X[:20]))
    assert moved.transfer_["before"] == pytest.approx(before ** (2 if "y" in given else 1))
    assert moved.transfer_["after"] < moved.transfer_["before"]
    assert moved.is_unusual(second).mean() < 0.1
    np.testing.assert_array_equal(model.predict(X_test), first)
    save_model(moved, tmp_path / "model.json")
    np.testing.assert_allclose(load_model(tmp_path / "model.json").predict(second), moved.predict(second))


def test_classes_and_risks_are_recalibrated_to_a_site_with_more_events(rng):
    X = rng.normal(size=(900, 5))
    logits = 1.5 * X[:, 0] + np.repeat([-1.5, 1, 1], 300)
    is_case, times = rng.random(900) < 1 / (1 + np.exp(-logits)), rng.exponential(np.exp(-logits))
    model = sparsemble.BestSplitClassifierCV(random_state=0).fit(X[:300], is_case[:300])
    moved = transfer(model, X[300:600], y=is_case[300:600])
    assert moved.predict_proba(X[600:])[:, 1].mean() == pytest.approx(is_case[600:].mean(), abs=0.07)

    y = pd.DataFrame({"event": times < 2, "time": times.clip(max=2)})
    model = sparsemble.BestSplitSurvivalCV(random_state=0).fit(X[:300], y[:300])
    moved = transfer(model, X[300:600], y=y[300:600])
    assert moved.predict_survival(X[600:], [0.5]).mean() == pytest.approx(
        np.mean(times[600:] > 0.5), abs=0.07
    )
    assert model.predict_survival(X[600:], [0.5]).mean() > np.mean(times[600:] > 0.5) + 0.2


def test_too_few_samples_are_refused_with_the_number_needed():
    model = sparsemble.BestSplitRegressorCV(random_state=0).fit(X, y)
    with pytest.raises(DataError, match="at least 5 samples, and has 3"):
        transfer(model, X[:3], y=y[:3])
    with pytest.raises(DataError, match="each sample on both"):
        transfer(model, X[:8], X[:9])


def run(words, status=0):
    result = CliRunner().invoke(main, words)
    assert result.exit_code == status, result.output
    return result


def test_the_commands_flag_and_then_mend_a_second_instrument(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    named = X.set_axis([f"S{i}" for i in range(80)]).rename_axis("sample")
    named.assign(fat=y.to_numpy()).to_csv("first.csv")
    on_second_instrument(named).iloc[19::-1].to_csv("standards.csv")
    on_second_instrument(X_test).assign(fat=y_test).to_csv("second.csv", index=False)
    assert all(
        word in run("fit first.csv --target fat --repeats 1").stdout for word in ("RMSEP", "RPD", "SEP")
    )
    assert (tmp_path / "run/bands.csv").exists()

    before = run("predict run/model.json second.csv")
    assert pd.read_csv(io.StringIO(before.stdout))["unusual"].all()
    assert "transfer" in before.stderr
    assert "200 of 200 rows" in run("validate run/model.json second.csv").output
    assert "root mean squared difference" in " ".join(
        run("transfer run/model.json standards.csv --old first.csv").stdout.split()
    )
    after = pd.read_csv(io.StringIO(run("predict transferred/model.json second.csv").stdout))
    assert np.sqrt(np.mean((after["prediction"] - y_test) ** 2)) < 0.25 * y_test.std()


def test_another_grid_is_refused_with_both_named_or_interpolated_on_request(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(model := sparsemble.BestSplitRegressorCV(random_state=0).fit(X, y), "model.json")
    other = spectra(200, 1, nm=np.append(NM[0] - 1, NM + 1))[0]
    other.to_csv("other.csv", index=False)
    message = " ".join(run("predict model.json other.csv", 2).output.split())
    assert all(part in message for part in ("'nm899' to 'nm1099'", "'nm900' to 'nm1098'", "--interpolate"))
    with pytest.raises(DataError, match="interpolate_spectra"):
        model.predict(other)
    found = pd.read_csv(io.StringIO(run("predict model.json other.csv --interpolate").stdout))["prediction"]
    np.testing.assert_allclose(found, model.predict(sparsemble.interpolate_spectra(other, model)))
    assert np.sqrt(np.mean((found - y_test) ** 2)) < 1.5 * rmsep(model, X_test, y_test)
