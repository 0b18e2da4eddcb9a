"""A fitted model, judged on a cohort that it has never seen."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._estimator.fitted import FittedModel
from sparsemble._estimator.inputs import as_frame, as_table, with_text_names
from sparsemble._outcomes import ByRow, Cutoffs, Predicted, Response, read_response_like
from sparsemble._outcomes.event_coding import censored_times
from sparsemble._parallel import ignoring_warnings, restoring_warning_filters
from sparsemble._settings import check_flag, check_number, list_names, targets
from sparsemble._typing import TableLike
from sparsemble._validation.held_out import HeldOut
from sparsemble.evaluation._assess import Assessment
from sparsemble.evaluation._cohort import Cohort, warn_of, with_absent_columns
from sparsemble.evaluation._evidence import Evidence, Reference, read_divisions
from sparsemble.evaluation._refit import (
    Sample,
    benefits_of,
    check_type,
    covariates_alone,
    fitted_outcome,
    null_scores,
    refit,
    scores_of,
)
from sparsemble.evaluation._rounds import Rounds
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Assessment):
    """An `Assessment` of one fitted model on new rows, which also sets them beside the training data.

    The model with no variables, and that of the covariates alone, are fitted to the new rows themselves.
    """

    _cohort: Cohort

    @property
    def cohort(self) -> pd.DataFrame:
        """Each used `variable`, largest `effect` first, in training and in the new rows.

        The columns are `training_mean`, `training_sd`, `mean`, `sd`, the `shift` of the mean in training's
        standard deviations, `missing_share` and `rows_outside`.
        """
        table = self._cohort.table()
        return table.sort_values("effect", key=np.abs, ascending=False, kind="stable", ignore_index=True)

    @property
    def n_unusual(self) -> int:
        """The number of rows for which the model's `is_unusual` is true."""
        return int(self._cohort.unusual.sum())

    @property
    def error_has_risen(self) -> bool:
        """Whether the error is clearly above that of the model's `held_out_residuals_`. False without any."""
        return self._evidence.rise is not None

    @property
    def missing_columns(self) -> list[str]:
        """The variables that the model needs, and that have no value in any of the new rows."""
        return [self._cohort.fitted.encoding.inputs.names[j] for j in self._cohort.empty_variables]

    @property
    def missing_share(self) -> float:
        """Their share of the sum of the sizes of the standardised effects."""
        return self._cohort.empty_share

    def to_frame(self) -> pd.DataFrame:
        """Return a line for each row.

        Returns
        -------
        DataFrame
            Its label, any `group` and `weight`, its outcome, its prediction, whether it is `unusual`, and the
            variables in which it lies far `outside` the training data.
        """
        return (
            super()
            .to_frame()
            .drop(columns=["repeat", "fold"])
            .assign(unusual=self._cohort.unusual, outside=self._cohort.marks())
        )


@restoring_warning_filters
def validate(
    estimator: TableEstimator,
    X: TableLike,
    y: ArrayLike | Response | None = None,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    frequency_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    by: ArrayLike | None = None,
    threshold: float | None = None,
    horizon: float | None = None,
    prevalence: float | None = None,
    allow_missing_columns: bool = False,
    positive: object = None,
    time_scale: float | None = None,
) -> Validation:
    """Measure a fitted model on rows that took no part in making it. The model is not changed.

    It warns of rows that lie far outside the training data, as when the units differ.

    Parameters
    ----------
    estimator : estimator
        A fitted or loaded sparsemble ensemble or selector.
    X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
        The new rows. A data frame is matched by column name.
    y : array-like of shape (n_samples,), default=None
        Their response. None finds it among the columns of X, under its name in training.
    groups : array-like of shape (n_samples,), default=None
        The subject or site of each row. The intervals treat groups, and not rows, as independent.
    sample_weight, frequency_weight : array-like of shape (n_samples,), default=None
        The weight of each row in every measure.
    exposure : array-like of shape (n_samples,), default=None
        Needed if the model was fitted with one. None finds it in X, under its name in training.
    strata : array-like of shape (n_samples,), default=None
        Likewise needed and found, if the model was fitted with matched sets or strata. They may be new ones.
    by, threshold, horizon, prevalence
        As for `assess`.
    allow_missing_columns : bool, default=False
        Whether variables that X lacks are gaps, and not an error. A warning gives their share of the model.
    positive : label, default=None
        For a censored time, the code of the event, if the rows are not coded as in training.
    time_scale : float, default=None
        For a censored time, the factor that turns the times into training's unit, which is that of
        `horizon` and of the results. None refuses times that seem to be in another unit.

    Returns
    -------
    Validation
    """
    check_type("estimator", estimator, TableEstimator, "one of sparsemble's own, fitted")
    fitted = fitted_model(estimator)
    by_row = ByRow(
        groups=groups,
        sample_weight=sample_weight,
        frequency_weight=frequency_weight,
        exposure=exposure,
        strata=strata,
    )
    table = as_table(X, y=y, by=by, **by_row)
    response = read_outcome(fitted, table, y, positive, by_row)
    if time_scale is not None:
        check_number("time_scale", time_scale, strict=True)
    response = fitted.outcome.in_training_unit(response, time_scale)
    table = with_absent_columns(fitted, table, check_flag("allow_missing_columns", allow_missing_columns))
    whole, rows = Sample(table, response), response.counted
    sample = whole if len(rows) == len(response) else whole.take(rows)
    cutoffs = response.outcome.cutoffs(response, Cutoffs(threshold, horizon, prevalence))

    fitted.warn_of_wrong_cells(table)
    scores, singles = scores_of(estimator, sample)
    if (benefits := benefits_of(estimator, sample)) is not None and np.isnan(benefits.arms).any():
        raise DataError("The treatment is missing in some rows. Give each its arm, or drop those rows.")
    one_fold = np.zeros(len(rows), dtype=np.int64)
    predicted = Predicted(
        sample.judged, scores, one_fold, [fitted.outcome], cutoffs, fitted.spectrum is not None
    )
    residuals = getattr(estimator, "held_out_residuals_", None)
    evidence = Evidence(
        rounds=Rounds(HeldOut(rows, one_fold, response.units[rows], sample.judged), one_fold),
        predicted=predicted,
        baseline_scores=null_scores(sample.judged, len(rows)),
        model_scores=singles,
        covariates=_covariates(estimator, sample, predicted),
        variable_names=fitted.encoding.inputs.names,
        row_labels=whole.row_labels,
        divisions=read_divisions(groups, by, len(response)),
        benefits=benefits,
        is_external=True,
        earlier_errors=residuals**2 if residuals is not None and response.loss.is_quadratic else None,
    )
    cohort = Cohort(fitted, sample.X)
    warn_of([*cohort.empty_warnings(), *cohort.outside_warnings(), *cohort.unusual_warnings()])
    return Validation(evidence, cohort)


def read_outcome(
    fitted: FittedModel, table: TableLike, y: TableLike, positive: object, by_row: ByRow
) -> Response:
    """Return the response of new rows, coded as in training. What is not given is found in the table."""
    frame, roles = as_frame(table), fitted.roles
    columns = pd.DataFrame() if frame is None else with_text_names(frame)
    if y is None:
        if "target" not in roles:
            raise DataError("The response had no name in training, so it cannot be found in X. Pass it as y.")
        named = [*targets(roles), *(roles[role] for role in ("event", "entry") if role in roles)]
        if absent := [name for name in named if name not in columns]:
            raise DataError(f"X has no column {list_names(absent)} for the outcome. Add it, or pass it as y.")
        y = columns[targets(roles) if len(targets(roles)) > 1 else roles["target"]]
        if "event" in roles:
            y = censored_times(y, columns[roles["event"]], entry=columns.get(roles.get("entry")))
    for role in ("exposure", "strata"):
        if by_row.get(role) is None and role in roles:
            by_row[role] = columns.get(roles[role])
    if table.shape[0] < 2:
        raise DataError("A model cannot be judged on one row. Give more, or only predict it.")
    response = read_response_like(fitted.outcome, y, table.shape[0], positive=positive, **by_row)
    fitted.check_roles(response)
    return replace(response, roles={**roles, **response.roles})


def _covariates(estimator: TableEstimator, sample: Sample, predicted: Predicted) -> Reference | None:
    """Return the covariates' regression on these very rows, which is a hard reference to beat."""
    fitted, frame = fitted_model(estimator), as_frame(sample.X)
    if estimator.always_include is None and estimator.treatment is None:
        return None
    if frame is not None and fitted.matches_by_name(frame):
        sample = replace(sample, X=frame.reindex(columns=fitted.encoding.inputs.names))
    elif frame is not None or fitted.encoding.is_named:
        cells = sample.X.toarray() if sparse.issparse(sample.X) else sample.X
        sample = replace(sample, X=pd.DataFrame(cells).set_axis(fitted.encoding.inputs.names, axis="columns"))
    if (candidate := covariates_alone(sample, estimator.get_params())) is None:
        return None
    shown = candidate.shown(sample)
    with ignoring_warnings(SparsembleWarning):
        try:
            model = refit(candidate.estimator, shown, seed=0)
        except (DataError, SettingError):
            # A cohort may be too small to fit them, and can still be measured.
            return None
        if model is None:
            return None
        predicted = replace(
            predicted, scores=scores_of(model, shown)[0], fitted=[fitted_outcome(model, shown)]
        )
    return Reference(predicted, candidate.only)
