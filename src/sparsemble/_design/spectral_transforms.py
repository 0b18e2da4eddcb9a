"""The transformations of a spectrum: scatter, baselines, derivatives, ranges, and a second instrument."""

from abc import abstractmethod
from functools import cache
from typing import ClassVar

import numpy as np
from scipy.ndimage import correlate1d

from sparsemble._design.spectra import bridged
from sparsemble._design.transforms import Transform, column_means
from sparsemble._typing import Bools, Floats, Ints

_FILTER_DEGREE = 2
_LEAST_WINDOW = 5
_TRANSFER_PENALTY = 0.3
# A row whose spread is below this share of its level holds rounding error alone.
_FLAT = 1e-12


class _OfSpectra(Transform):
    """Learns the mean spectrum. While a row is transformed, its gaps follow that spectrum's shape."""

    least_columns, is_spectral = 3, True

    def learn(self, X: Floats, weights: Floats) -> Floats:
        means = np.where(np.isnan(X).all(axis=0), np.nan, column_means(X, weights))
        return bridged(means[np.newaxis])

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        if not (gaps := np.isnan(X)).any():
            return self._of_whole(X, learnt[0])
        whole = np.where(gaps, learnt + bridged(X - learnt), X)
        return np.where(gaps, np.nan, self._of_whole(whole, learnt[0]))

    @abstractmethod
    def _of_whole(self, X: Floats, mean: Floats) -> Floats:
        """Return the transformation of rows that have no gaps."""


class StandardNormalVariate(_OfSpectra):
    """Each row is given mean 0 and standard deviation 1 (divisor p - 1)."""

    name, description = "snv", "the standard normal variate"

    def _of_whole(self, X: Floats, mean: Floats) -> Floats:
        return _rescaled(X, X.std(axis=1, ddof=1))


class ScatterCorrection(_OfSpectra):
    """Each row loses the intercept and slope of its regression on the mean spectrum."""

    name, description = "msc", "multiplicative scatter correction"

    def _of_whole(self, X: Floats, mean: Floats) -> Floats:
        shape = mean - mean.mean()
        covariances, variance = (X - X.mean(axis=1, keepdims=True)) @ shape, shape @ shape or 1.0
        return _rescaled(X, covariances / variance, np.sqrt(variance)) + mean.mean()


class ExtendedScatterCorrection(_OfSpectra):
    """The same, with a quadratic baseline in the regression."""

    name, description, least_columns = "emsc", "extended multiplicative scatter correction", 5

    def _of_whole(self, X: Floats, mean: Floats) -> Floats:
        powers = np.linalg.qr(np.vander(np.linspace(-1, 1, len(mean)), 3))[0]
        rest, shape = (one - one @ powers @ powers.T for one in (X, mean))
        variance = shape @ shape or 1.0
        return _rescaled(rest, rest @ shape / variance, np.sqrt(variance)) + (mean - shape)


class BaselineRemoval(_OfSpectra):
    """Each row loses a smooth curve beneath its peaks, by asymmetric least squares (Eilers and Boelens)."""

    name, description, least_columns = "baseline", "the spectrum less its baseline", 5

    def _of_whole(self, X: Floats, mean: Floats) -> Floats:
        from pybaselines import Baseline

        # The curve follows what is wider than about a tenth of the spectrum.
        fitter, stiffness = Baseline(np.arange(len(mean))), max(len(mean) / 30, 2) ** 4
        return X - np.reshape([fitter.asls(row, lam=stiffness)[0] for row in X], X.shape)


class OutOfRange(Transform):
    """Sets aside the channels outside the wavelength ranges that were asked for."""

    name, is_across_row, least_columns, keeps_units, is_named = "range", False, 1, True, False

    def learn(self, X: Floats, weights: Floats) -> Floats:
        return np.zeros((1, X.shape[1]))

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        return np.zeros_like(X)


class Transfer(Transform):
    """Takes a second instrument's values to the first's, by a ridge regression of their difference.

    It keeps the second's means, the mean difference, and the coefficient of each of `width` nearest columns.
    """

    name, n_learnt, is_across_row, least_columns, keeps_units, is_named = "transfer", 3, False, 1, True, False
    width: ClassVar[int] = 1

    def _windows(self, n_columns: int) -> Ints:
        firsts = np.clip(np.arange(n_columns) - self.width // 2, 0, n_columns - self.width)
        return firsts[:, np.newaxis] + np.arange(self.width)

    def between(self, new: Floats, old: Floats) -> Floats:
        """Return what `apply` needs, given the same samples on both."""
        differences = old - new
        means, shifts = (
            np.nanmean(np.where(np.isnan(differences), np.nan, one), axis=0) for one in (new, differences)
        )
        near = (
            np.nan_to_num(new - means).T[self._windows(len(means))] * ~np.isnan(differences).T[:, np.newaxis]
        )
        products = near @ near.mT
        # A lone column has no neighbours to be confused with, and needs only what its few rows call for.
        penalty = _TRANSFER_PENALTY if self.width > 1 else 1 / len(new)
        products += (
            np.eye(self.width)
            * (penalty * products.trace(axis1=1, axis2=2) / self.width + 1e-300)[:, None, None]
        )
        coefs = np.linalg.solve(products, near @ np.nan_to_num(differences - shifts).T[..., np.newaxis])
        return np.vstack([means, shifts, coefs[..., 0].T])

    def learn(self, X: Floats, weights: Floats) -> Floats:
        return self.between(X, X)

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        centred, corrected = bridged(X - learnt[0]) if self.width > 1 else X - learnt[0], X + learnt[1]
        for columns, coefs in zip(self._windows(X.shape[1]).T, learnt[2:], strict=True):
            corrected += centred[:, columns] * coefs
        return corrected

    def parents(self, is_made: Bools) -> Bools:
        return np.isin(np.arange(len(is_made)), self._windows(len(is_made))[is_made])


class PiecewiseTransfer(Transfer):
    """Piecewise direct standardisation of a spectrum."""

    name, width, n_learnt, least_columns, is_across_row = "piecewise transfer", 11, 13, 11, True


class Derivative(_OfSpectra):
    """The slope, for one column's step, of a quadratic that is fitted within the window."""

    name, description = "derivative", "the Savitzky-Golay first derivative"
    least_columns = _LEAST_WINDOW
    order: ClassVar[int] = 1

    @classmethod
    def default_window(cls, n_columns: int) -> int:
        return max(cls.order * n_columns // 40 | 1, _LEAST_WINDOW)

    def _of_whole(self, X: Floats, mean: Floats) -> Floats:
        filters, half = _savitzky_golay(self.window, self.order), self.window // 2
        result = correlate1d(X, filters[half], axis=1)
        result[:, :half] = X[:, : self.window] @ filters[:half].T
        result[:, -half:] = X[:, -self.window :] @ filters[-half:].T
        return result

    def unfiltered(self, coefs: Floats) -> Floats:
        """Return coefficients that give a spectrum the scores that `coefs` give its derivative."""
        filters, half = _savitzky_golay(self.window, self.order), self.window // 2
        n_windows, result = coefs.shape[-1] - 2 * half, np.zeros_like(coefs)
        for place, weight in enumerate(filters[half]):
            result[..., place : place + n_windows] += weight * coefs[..., half:-half]
        result[..., : self.window] += coefs[..., :half] @ filters[:half]
        result[..., -self.window :] += coefs[..., -half:] @ filters[-half:]
        return result


class SecondDerivative(Derivative):
    """The curvature of that quadratic."""

    name, description = "second-derivative", "the Savitzky-Golay second derivative"
    order = 2


@cache
def _savitzky_golay(window: int, order: int) -> Floats:
    """Return the filter at each place of a window, in rows. The middle one serves all but the two ends."""
    # It is slow to import, and few tables are spectra.
    from scipy.signal import savgol_filter

    return savgol_filter(np.eye(window), window, _FILTER_DEGREE, deriv=order, axis=0)


def _rescaled(X: Floats, divisors: Floats, unit: float = 1.0) -> Floats:
    """Return centred rows over their divisors, which `unit` takes to the size of a row. A flat row is 0."""
    levels = X.mean(axis=1)
    divisors = np.where(np.abs(divisors) * unit > _FLAT * np.abs(levels), divisors, np.inf)
    return (X - levels[:, np.newaxis]) / divisors[:, np.newaxis]
