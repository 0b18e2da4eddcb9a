"""Numbers, counts and positive amounts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import betainc, gammaln

from sparsemble._losses import Loss, safe_exp
from sparsemble._losses.glm import GammaLoss, PoissonLoss, SquaredLoss, exposure
from sparsemble._outcomes.advice import Advice, censoring_event, coded_classes, skewed_amount
from sparsemble._outcomes.base import OUTCOMES, ByScore, Measure, Outcome, Predicted, Response
from sparsemble._outcomes.calibration import slope_measure
from sparsemble._outcomes.latent import Latent
from sparsemble._outcomes.vectors import as_numbers, as_vector, columns_of, is_factor, refuse
from sparsemble._settings import spelt
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError, SettingError

# A response whose spread is below this share of its level holds rounding error alone.
_CONSTANT = 1e-14
# Another library's estimator may predict 0 or less, whose deviance would be infinite.
_LEAST_MEAN = 1e-130


class Numbers(Outcome):
    """A response that is predicted, and judged, in its own units."""

    task, has_intervals = "regression", True

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> Response:
        if positive is not None:
            raise SettingError(
                f"{spelt('positive')} names a label, and this is {cls.description}. Leave it out."
            )
        values = as_numbers(as_vector(y))
        if is_factor(y):
            raise DataError(
                "The response is a factor, so its values are classes. Use a classifier or, if they are "
                "amounts, give them as numbers."
            )
        cls._refuse_impossible(values)
        return cls().coded(values)

    @classmethod
    def _refuse_impossible(cls, values: Floats) -> None:
        """Raise an error at a value that the outcome cannot have."""

    def describe(self, response: Response) -> list[Measure]:
        mean = float(response.values @ response.shares)
        variance = (response.values - mean) ** 2 @ response.shares * response.size / max(response.size - 1, 1)
        return [
            Measure.fact("outcome_mean", "Mean outcome", mean, is_key=True),
            Measure.fact("outcome_sd", "Standard deviation of the outcome", np.sqrt(variance)),
        ]

    def measures(self, held_out: Predicted) -> list[Measure]:
        response, pair = held_out.response, (held_out.response.values, held_out.predictions)
        errors, deviations = pair[1] - pair[0], pair[0] - pair[0] @ response.shares
        # scikit-learn's checks of its arguments would be most of a jackknife's time.
        mse, mae, variance = np.array([errors**2, np.abs(errors), deviations**2]) @ response.shares
        rmse = partial(np.sqrt, mse)
        return [
            Measure(
                "rmse",
                "RMSE",
                "positive",
                rmse,
                "Root mean squared error, in the outcome's units",
                True,
                ideal=0,
            ),
            Measure("mae", "MAE", "positive", lambda: mae, "Mean absolute error", ideal=0),
            Measure(
                "r2",
                "R²",
                "below one",
                lambda: 1 - mse / variance if np.ptp(response.values) > 0 else np.nan,
                "1 is perfect; below 0 is worse than these rows' mean",
                is_key=True,
                ideal=1,
            ),
            Measure(
                "bias",
                "Bias",
                "real",
                lambda: errors @ response.shares,
                "Mean of predicted less observed",
                is_key=True,
            ),
            slope_measure(response, held_out.scores),
            *(_calibration_measures(response, pair[1], rmse) if held_out.is_spectral else ()),
        ]


def _calibration_measures(
    response: Response, predictions: Floats, rmse: Callable[[], float]
) -> list[Measure]:
    """Return the figures by which chemometricians judge a calibration."""

    def spread(values: Floats) -> float:
        variance = (values - values @ response.shares) ** 2 @ response.shares
        return float(np.sqrt(variance * response.size / max(response.size - 1, 1)))

    sep = spread(predictions - response.values)
    return [
        Measure("rmsep", "RMSEP", "positive", rmse, "The RMSE of prediction, on held-out samples", ideal=0),
        Measure("sep", "SEP", "positive", lambda: sep, "The same without the bias", ideal=0),
        Measure(
            "rpd",
            "RPD",
            "positive",
            lambda: spread(response.values) / (sep or np.nan),
            "The outcome's standard deviation over SEP",
            ideal=np.inf,
        ),
    ]


class Gaussian(Numbers):
    """A number with normal noise: least squares."""

    name, description, error_name = "gaussian", "a numeric response", "mean squared error"
    may_be_normal = True

    @classmethod
    def claim(cls, y: Any) -> int:
        return 2

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> Response:
        # By name, since that outcome is made of this one.
        return (OUTCOMES["several_numbers"].read if len(columns_of(y)) > 1 else super().read)(y, positive)

    def advice(self, response: Response, target: str, predictors: Sequence[str]) -> list[Advice]:
        values = response.values
        return (
            censoring_event(target, predictors)
            or coded_classes(target, values)
            or skewed_amount(target, values)
        )

    def loss(self, response: Response) -> Loss:
        return SquaredLoss(response)

    def standardised(self, response: Response, centre: bool) -> tuple[Response, float, float]:
        mean = float(response.loss.null_scores()[0]) if centre else 0.0
        deviations = response.values - mean
        scale = float(np.sqrt(deviations**2 @ response.shares))
        if scale <= _CONSTANT * abs(mean):
            return replace(response, values=np.zeros(len(response))), mean, 0.0
        return replace(response, values=deviations / scale), mean, scale


class LogLinear(Numbers):
    """The prediction is the exposure times the exponential of the score."""

    takes_exposure, inverse_link = True, "exp({0})"
    # The exponential makes any overshoot on an unusual row very costly.
    slope_widths = (0.3, 0.01)

    def can_learn(self, response: Response) -> bool:
        return bool(np.ptp((response.values / exposure(response))[response.counted]) > 0)

    def latent(self, response: Response) -> Latent:
        return Latent.of_ranks(response.values / exposure(response))

    def standardised(self, response: Response, centre: bool) -> tuple[Response, ByScore, ByScore]:
        # Solvers start from a score of 0, which this makes the null model.
        level = float(response.loss.null_scores()[0]) if centre else 0.0
        return replace(response, offset=response.with_offset(np.full(len(response), level))), level, 1.0

    def predict(self, scores: Floats) -> Floats:
        return safe_exp(scores[..., 0, :])

    def link(self, predictions: Floats) -> Floats:
        return np.log(np.maximum(predictions, _LEAST_MEAN))[..., np.newaxis, :]


class Poisson(LogLinear):
    """Counts. Only their mean is modelled."""

    name, description, error_name, ratio_name = "poisson", "a count", "Poisson deviance", "rate ratio"

    @classmethod
    def _refuse_impossible(cls, values: Floats) -> None:
        refuse(values < 0, values, "The count is negative", "Correct it, or use the gaussian family.")

    def check(self, response: Response) -> None:
        if not response.values[response.counted].any():
            raise DataError("Every count is 0, so there is nothing to learn. Add rows with a count above 0.")

    def lack(self, response: Response) -> str:
        return "" if response.values.any() else "every count 0"

    def loss(self, response: Response) -> Loss:
        return PoissonLoss(response)

    def latent(self, response: Response) -> Latent:
        """Return each count's step in the negative binomial distribution of its own exposure.

        Ranks of rates would take a 0 in a short exposure for as low as one in a long exposure.
        """
        if response.offset is None or not np.ptp(response.offset):
            return super().latent(response)
        counts, means = response.values, exposure(response) * safe_exp(response.loss.null_scores())

        def misfit(log_size: float) -> float:
            size = np.exp(log_size)
            likelihoods = gammaln(counts + size) - gammaln(size) + size * log_size
            return -float((likelihoods - (size + counts) * np.log(size + means)) @ response.shares)

        size = np.exp(minimize_scalar(misfit, bounds=(-5, 10)).x)
        ends = betainc(size, np.maximum([counts, counts + 1], 1e-300), size / (size + means))
        # No row is surer to be extreme than a rank could make it.
        edge = 0.5 / len(counts)
        below, above = (
            np.minimum(ends[0], 1 - edge),
            np.where(ends[1] > 1 - edge, 1.0, np.maximum(ends[1], edge)),
        )
        below = np.where(below < edge, 0.0, below)
        return Latent.between("counts, given their exposure", below, np.maximum(above, below + 1e-9))

    def noise_scale(self, predictions: Floats) -> Floats:
        return np.sqrt(predictions)


class Gamma(LogLinear):
    """Positive amounts whose spread grows with their mean, such as costs."""

    name, description, error_name, ratio_name = "gamma", "a positive amount", "gamma deviance", "mean ratio"

    @classmethod
    def _refuse_impossible(cls, values: Floats) -> None:
        remedy = "Correct it or, if amounts can be 0, use the poisson family."
        refuse(values <= 0, values, "The amount is not above 0", remedy)

    def loss(self, response: Response) -> Loss:
        return GammaLoss(response)

    def noise_scale(self, predictions: Floats) -> Floats:
        return predictions


class LogNormal(LogLinear):
    """Least squares on the logarithm, so that the exponential of the score predicts the median."""

    name, description = "lognormal", "a positive number on the log scale"
    error_name, baseline_name, ratio_name = "mean squared log error", "the geometric mean", "median ratio"
    takes_exposure = False

    @classmethod
    def _refuse_impossible(cls, values: Floats) -> None:
        remedy = "Correct it or, if it can be 0, use the poisson family."
        refuse(values <= 0, values, "The response is not above 0", remedy)

    def loss(self, response: Response) -> Loss:
        return _logged(response).loss

    def standardised(self, response: Response, centre: bool) -> tuple[Response, ByScore, ByScore]:
        return _logged(response).standardised(centre)

    def residuals(self, values: Floats, predictions: Floats) -> Floats:
        return np.log(values / predictions)

    def plus_residuals(self, predictions: Floats, residuals: Floats) -> Floats:
        return predictions * safe_exp(residuals)


def _logged(response: Response) -> Response:
    return replace(response, outcome=Gaussian(), values=np.log(response.values))
