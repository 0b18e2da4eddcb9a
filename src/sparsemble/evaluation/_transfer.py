"""Moving a fitted model to a second instrument, site or batch, from a few samples."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from sparsemble._design.additive import AdditiveEnsemble, AdditiveModels
from sparsemble._design.pipeline import Step
from sparsemble._design.spectral_transforms import PiecewiseTransfer, Transfer
from sparsemble._estimator.base import TableEstimator, fitted_model, restore_fitted_model
from sparsemble._estimator.fitted import FittedModel
from sparsemble._estimator.inputs import as_table
from sparsemble._outcomes import ByRow, Response
from sparsemble._outcomes.calibration import best_intercepts, slope_measure
from sparsemble._parallel import ignoring_warnings, one_blas_thread, restoring_warning_filters
from sparsemble._settings import spelt
from sparsemble._solvers.ridge import ridge_fits
from sparsemble._typing import Floats, Ints, TableLike
from sparsemble._validation.conformal import Noise
from sparsemble._validation.held_out import HeldOut
from sparsemble._validation.splits import Split, make_splits
from sparsemble.evaluation._refit import as_judged, check_type
from sparsemble.evaluation._validate import read_outcome
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning

Estimator = TypeVar("Estimator", bound=TableEstimator)

# With fewer, not even a shift can be told from noise, nor any error measured.
LEAST_SAMPLES, _LEAST_OF_A_KIND = 5, 3
# The standard deviation of a calibration slope at a new site, before its rows are seen.
_SLOPE_PRIOR = 0.3
_N_FOLDS = 10


@restoring_warning_filters
def transfer(
    model: Estimator,
    X_new: TableLike,
    X_old: TableLike | None = None,
    y: ArrayLike | Response | None = None,
    *,
    exposure: ArrayLike | None = None,
    strata: ArrayLike | None = None,
) -> Estimator:
    """Return a copy of a fitted model for a second instrument, site or batch. The model is not changed.

    With `X_old`, each numeric column is corrected towards the first instrument: a channel of a spectrum from
    its 11 nearest (piecewise direct standardisation), and any other from itself. With `y`, the model gets a
    new level and, for a number, a ridge correction of its coefficients or, for any other response, a new
    slope and any baseline hazard or cut points. With both, it does one and then the other.

    Parameters
    ----------
    model : estimator
        A fitted or loaded panel, ensemble or selector.
    X_new : array-like or DataFrame of shape (n_samples, n_features)
        At least 5 samples as the second instrument measured them. About 20 is usual.
    X_old : array-like or DataFrame of shape (n_samples, n_features), default=None
        The same samples, in the same order, as the first measured them.
    y : array-like of shape (n_samples,), default=None
        Their reference values, classes or censored times.
    exposure, strata : array-like of shape (n_samples,), default=None
        As for `validate`.

    Returns
    -------
    estimator
        Its `transfer_` holds the number of `samples`, the name of the `error`, and that error `before` and
        `after`, the latter on samples that were held out. Without `y` it is the distance from what the model
        predicts of `X_old`, and the copy has no prediction intervals.
    """
    fitted = fitted_model(check_type("model", model, TableEstimator, "one of sparsemble's own, fitted"))
    if X_old is None and y is None:
        raise SettingError("Give the same samples on the first instrument as X_old, or their response as y.")
    new = fitted.encoded(table := as_table(X_new, y=y)) if len(X_new) > 1 else None
    if new is None or len(new[0]) < LEAST_SAMPLES:
        raise DataError(f"A transfer needs at least {LEAST_SAMPLES} samples, and has {len(X_new)}. Add more.")
    old = None if X_old is None else fitted.encoded(X_old)
    if old is not None and len(old[0]) != len(new[0]):
        raise DataError(f"There are {len(new[0])} new rows and {len(old[0])} old. Give each sample on both.")
    response = (
        None if y is None else read_outcome(fitted, table, y, None, ByRow(exposure=exposure, strata=strata))
    )
    if response is not None:
        _check_enough(response)

    def scores(of: FittedModel, rows: Ints, measured: tuple[Floats, Ints] = new) -> Floats:
        return of.scores_of_design(of.pipeline.apply(measured[0][rows], of.needed_columns, measured[1]))

    def moved(rows: Ints) -> FittedModel:
        found = fitted if old is None else _standardised(fitted, new[0][rows], old[0][rows])
        design = found.pipeline.apply(new[0][rows], found.needed_columns, new[1])
        found = found if response is None else _recalibrated(found, design, response.take(rows))
        usual = found.usual and found.usual.moved_to(design[:, found.usual.columns])
        return replace(found, usual=usual, noise=None)

    everyone = np.arange(len(new[0]))
    with one_blas_thread, ignoring_warnings(SparsembleWarning):
        result, before = moved(everyone), scores(fitted, everyone)
        if response is None:
            assert old is not None
            folds = [everyone[k::_N_FOLDS] for k in range(min(_N_FOLDS, len(everyone)))]
            after = np.hstack([scores(moved(np.setdiff1d(everyone, rows)), rows) for rows in folds])
            first, order = scores(fitted, everyone, old), np.concatenate(folds)
            errors = np.sqrt([np.mean((before - first) ** 2), np.mean((after - first[:, order]) ** 2)])
            name = "root mean squared difference from the first instrument's scores"
        else:
            splits = make_splits(_N_FOLDS, response, random_state=0)
            errors, noise = _held_out(response, splits, as_judged(fitted.outcome, before), moved, scores)
            result, name = replace(result, noise=noise), fitted.outcome.error_name
    restore_fitted_model(other := copy.deepcopy(model), result)
    for stale in {"held_out_residuals_", "_training_"} & set(vars(other)):
        delattr(other, stale)
    other.transfer_ = {
        "samples": len(everyone),
        "error": name,
        "before": float(errors[0]),
        "after": float(errors[1]),
    }
    return other


def _check_enough(response: Response) -> None:
    """Refuse rows that hold too few of some class, or too few events."""
    labels, kinds = response.outcome.labels, response.outcome.stratify(response)
    if kinds is None:
        return
    counts = np.bincount(kinds.astype(np.int64), minlength=2 if labels is None else len(labels))
    if (fewest := (counts[1:] if labels is None else counts).min()) < _LEAST_OF_A_KIND:
        what = "events" if labels is None else "samples of each class"
        raise DataError(
            f"A recalibration needs at least {_LEAST_OF_A_KIND} {what}, and has {fewest}. Add more."
        )


def _held_out(
    response: Response,
    splits: list[Split],
    before: Floats,
    moved: Callable[[Ints], FittedModel],
    scores: Callable[[FittedModel, Ints], Floats],
) -> tuple[Floats, Noise | None]:
    """Return the errors before and after, and the noise that is left if it can make intervals."""
    held_out, outcome = HeldOut.of(response.judged(), splits), response.outcome
    models = [moved(train) for train, _ in splits]
    after = np.hstack(
        [as_judged(one.outcome, scores(one, test)) for one, (_, test) in zip(models, splits, strict=True)]
    )
    errors = held_out.mean(held_out.errors(np.array([before[:, held_out.rows], after])))
    if not outcome.has_intervals:
        return errors, None
    predictions = outcome.predict(held_out.response.with_offset(after))
    return errors, Noise.learn(outcome, outcome.residuals(held_out.response.values, predictions), predictions)


def _standardised(fitted: FittedModel, new: Floats, old: Floats) -> FittedModel:
    """Return the model with first steps that take the second instrument's values to the first's."""
    has_pairs = (~np.isnan(new + old)).sum(axis=0) >= 2
    columns = np.flatnonzero(fitted.encoding.inputs.is_numeric & has_pairs)
    spectrum = columns[:0] if fitted.spectrum is None else fitted.spectrum.columns
    # A panel must go on needing only its own channels.
    if not has_pairs[spectrum].all() or len(fitted.needed_columns) < 2 * PiecewiseTransfer.width:
        spectrum = spectrum[:0]
    parts = [(PiecewiseTransfer(), spectrum), (Transfer(), np.setdiff1d(columns, spectrum))]
    steps = [Step(one, own, one.between(new[:, own], old[:, own])) for one, own in parts if len(own)]
    return replace(fitted, pipeline=replace(fitted.pipeline, steps=(*steps, *fitted.pipeline.steps)))


def _recalibrated(fitted: FittedModel, design: Floats, response: Response) -> FittedModel:
    used, scores = fitted.filled_and_bounded(design), fitted.scores_of_design(design)
    slope, coefs, models = 1.0, np.zeros((len(scores), used.shape[1])), fitted.ensemble.models
    if not response.can_learn:
        raise DataError(
            f"The samples all have the same response. Give varied ones, or leave {spelt('y')} out."
        )
    if response.loss.is_quadratic:
        plain, shift, scale = response.standardised()
        residuals = shift + scale * plain.values - scores
        Z = (used - used.mean(axis=0)) * (
            inverse := 1 / np.where(np.ptp(used, axis=0) > 0, used.std(axis=0), np.inf)
        )
        # The correction is taken to be about as large as the noise.
        if Z.any():
            coefs = (
                ridge_fits(Z, residuals - residuals.mean(), np.array([np.sum(Z**2) / len(Z)]))[0] * inverse
            )
    elif np.isfinite(error := (measure := slope_measure(response, scores)).standard_error()):
        slope = max(1 + (measure.value - 1) * _SLOPE_PRIOR**2 / (_SLOPE_PRIOR**2 + error**2), 0.0)
    scores = slope * scores + coefs @ used.T
    levels = best_intercepts(response, scores)
    intercepts, ensemble = slope * models.intercepts + levels, fitted.ensemble
    if isinstance(ensemble, AdditiveEnsemble):
        own, terms = ensemble.models, slope * ensemble.models.term_coefs
        terms[..., : used.shape[1]] += coefs
        additive = AdditiveModels.of(own.columns, own.views, terms, intercepts, own.gains)
        ensemble = replace(ensemble, models=additive, spreads=slope * ensemble.spreads)
    else:
        ensemble = replace(
            ensemble, models=replace(models, coefs=slope * models.coefs + coefs, intercepts=intercepts)
        )
    outcome = fitted.outcome.fitted(response, response.with_offset(scores + levels[:, np.newaxis]))
    return replace(fitted, ensemble=ensemble, outcome=outcome)
