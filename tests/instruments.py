"""Simulated spectra, and a second instrument that measures them otherwise."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d, shift

NM = np.arange(900, 1100, 2)


def spectra(n_rows, seed=0, scatter=0.0, nm=NM):
    """Return spectra of five compounds, and the share of the one that peaks at 950 nm."""
    rng = np.random.default_rng(seed)
    amounts = rng.normal(1, 0.15, (n_rows, 5))
    bands = np.exp(-(((nm - np.array([[915], [950], [990], [1030], [1070]])) / 14) ** 2))
    gain, level, slope = rng.lognormal(0, scatter, (n_rows, 1)), *scatter * rng.normal(size=(2, n_rows, 1))
    y = 100 * amounts[:, 1] / amounts.sum(axis=1) + rng.normal(0, 0.1, n_rows)
    X = gain * (amounts @ bands) + level + slope * (nm - 1000) / 100 + rng.normal(0, 0.001, (n_rows, len(nm)))
    return pd.DataFrame(X, columns=[f"nm{one}" for one in nm]), pd.Series(y, name="fat")


def on_second_instrument(X):
    moved = gaussian_filter1d(shift(X.to_numpy(), (0, 1.5), order=1, mode="nearest"), 1.5)
    return pd.DataFrame(moved * np.linspace(0.85, 1.15, X.shape[1]) + 0.05, X.index, X.columns)


def rmsep(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))
