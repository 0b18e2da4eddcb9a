import numpy as np
import pytest
from instruments import NM, rmsep, spectra
from scipy.ndimage import gaussian_filter1d

from sparsemble import BestSplitRegressorCV, PanelRegressor, assess, compare, load_model, save_model
from sparsemble._design.spectra import peak_width
from sparsemble._design.spectral_transforms import BaselineRemoval, ExtendedScatterCorrection
from sparsemble._solvers.preprocessing import _PENALTIES, _least_error
from sparsemble.exceptions import SettingError


def test_the_default_corrects_strong_scatter_says_so_and_saves_it(tmp_path):
    (X, y), new = spectra(60, scatter=0.3), spectra(200, 1, scatter=0.3)
    model = BestSplitRegressorCV(random_state=0).fit(X, y)
    plain = BestSplitRegressorCV(transforms="none", random_state=0).fit(X, y)
    assert "snv" in model.preprocessing_
    assert rmsep(model, *new) < 0.6 * rmsep(plain, *new)
    save_model(model, tmp_path / "model.json")
    np.testing.assert_array_equal(load_model(tmp_path / "model.json").predict(new[0]), model.predict(new[0]))


def test_a_response_that_is_linear_in_the_spectrum_leaves_it_as_it_is(rng):
    X = spectra(60)[0]
    y = X["nm950"] - X["nm1030"] + rng.normal(0, 0.01, 60)
    model = BestSplitRegressorCV(random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_)


def test_choosing_a_preprocessing_earns_nothing_on_noise(rng):
    found = assess(BestSplitRegressorCV(), spectra(60, scatter=0.3)[0], rng.normal(size=60), random_state=0)
    assert not found.beats_baseline


def test_the_leave_one_out_error_is_that_of_refits(rng):
    Z, y = rng.normal(size=(12, 20)), rng.normal(size=(12, 1))
    Z, y = Z - Z.mean(axis=0), y - y.mean()

    def error(i, penalty):
        A, b = np.delete(Z, i, 0), np.delete(y, i, 0)
        centred = A - A.mean(axis=0)
        coefs = np.linalg.solve(centred.T @ centred + penalty * np.eye(20), centred.T @ b)
        return (y[i] - b.mean() - (Z[i] - A.mean(axis=0)) @ coefs).item() ** 2

    least = min(np.mean([error(i, share * np.sum(Z**2)) for i in range(12)]) for share in _PENALTIES)
    assert _least_error(Z, y) == pytest.approx(least, rel=1e-5)


def test_the_width_of_peaks_follows_the_peaks_and_not_the_number_of_channels(rng):
    def width(sigma, n_channels):
        mean = gaussian_filter1d(rng.normal(size=n_channels), sigma)
        return peak_width(mean * rng.normal(1, 0.1, (40, 1)))

    assert width(4, 2000) == pytest.approx(width(4, 500), rel=0.2)
    assert width(12, 2000) == pytest.approx(3 * width(4, 2000), rel=0.25)


def test_extended_scatter_correction_undoes_a_gain_and_a_quadratic_baseline(rng):
    X, step = spectra(8)[0].to_numpy(), ExtendedScatterCorrection()
    learnt = step.learn(X, np.ones(8))
    spoilt = rng.lognormal(size=(8, 1)) * X + rng.normal(size=(8, 3)) @ np.vander(NM / 1000, 3).T
    np.testing.assert_allclose(step.apply(spoilt, learnt), step.apply(X, learnt), atol=1e-8)


def test_baseline_removal_keeps_narrow_peaks():
    axis, step = np.linspace(0, 1, 500), BaselineRemoval()
    peaks = np.exp(-(((axis - 0.3) / 0.01) ** 2)) + 0.5 * np.exp(-(((axis - 0.7) / 0.01) ** 2))
    X = np.array([peaks + 3 + 2 * axis, peaks - axis])
    np.testing.assert_allclose(step.apply(X, step.learn(X, np.ones(2))), [peaks, peaks], atol=0.05)


def test_a_range_is_the_table_cut_to_it():
    X, y = spectra(60, scatter=0.1)
    cut = X.loc[:, "nm920":"nm1010"]
    ranged = BestSplitRegressorCV(transforms=["range:920-1010", "snv"], random_state=0).fit(X, y)
    expected = BestSplitRegressorCV(transforms="snv", random_state=0).fit(cut, y).predict(cut)
    np.testing.assert_allclose(ranged.predict(cut), expected)
    with pytest.raises(SettingError, match="900"):
        BestSplitRegressorCV(transforms="range:1-5").fit(X, y)


def test_partial_least_squares_chooses_a_preprocessing_too():
    X, y = spectra(60, scatter=0.3)
    chosen, plain = (
        compare(X, y, methods=["pls"], transforms=steps, random_state=0).table["error"].iloc[0]
        for steps in (None, "none")
    )
    assert chosen < 0.5 * plain


def test_bands_gather_the_channels_about_the_peak_that_matters(rng):
    X = spectra(80)[0]
    bands = BestSplitRegressorCV(random_state=0).fit(X, X["nm990"] + rng.normal(0, 0.02, 80)).bands()
    assert int(bands["first"][0][2:]) <= 990 <= int(bands["last"][0][2:])
    assert bands["weight"][0] > 0.5
    assert bands["channels"][0] < 50


def test_a_panel_of_a_scattered_spectrum_needs_no_channel_but_its_own():
    (X, y), new = spectra(60, scatter=0.05), spectra(100, 1, scatter=0.05)
    panel = PanelRegressor(size=10, random_state=0).fit(X, y)
    assert len(panel.used_features_) <= 10
    assert rmsep(panel, new[0][panel.used_features_], new[1]) < 0.3 * y.std()
    with pytest.raises(SettingError, match="needs all of its 100 columns"):
        PanelRegressor(size=10, transforms="derivative:5").fit(X, y)
