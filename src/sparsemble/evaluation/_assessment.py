"""What users get of held-out predictions: the predictions, their measures, and the verdicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._typing import Floats, Ints
from sparsemble._validation.held_out import HeldOut
from sparsemble.evaluation._evidence import Evidence
from sparsemble.evaluation._measures import as_frame, round_values
from sparsemble.exceptions import SettingError


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """Predictions for rows that took no part in fitting or tuning, and their errors.

    An error is the mean squared error, the log loss of classes, or the mean deviance of any other response.
    Each array has an entry for each time that a row was held out, in table order. Rows of weight 0 are not
    among them. A gain is clear if its 95% interval lies above 0, and it exceeds the lesser of 1% and one
    row's or group's share of the error. With few, large groups it must be so within the groups.
    """

    _evidence: Evidence

    def __repr__(self) -> str:
        return f"{type(self).__name__}(error={self.error:.4g}, baseline_error={self.baseline_error:.4g})"

    @property
    def rows(self) -> Ints:
        """Each row's position in the table."""
        return self._held_out.rows

    @property
    def folds(self) -> Ints:
        """The fold that held it out."""
        return self._held_out.folds

    @property
    def repeats(self) -> Ints:
        """The round of folds that this was in."""
        return self._evidence.rounds.repeats

    @property
    def classes(self) -> NDArray[Any] | None:
        """The labels, or None. Of two, the second is the one that the models describe."""
        return self._held_out.response.outcome.labels

    @property
    def observed(self) -> Floats:
        """Its response: a number, the position of its label in `classes`, or its event and time."""
        return self._held_out.response.observed

    @property
    def predictions(self) -> Floats:
        """Its predicted mean, risk score, or probability of ``classes[1]`` or of each of more classes."""
        return self._predictions(self._evidence.predicted.scores)

    @property
    def baseline_predictions(self) -> Floats:
        """The prediction of a model with no variables, such as the mean of its fold's training rows."""
        return self._predictions(self._evidence.baseline_scores)

    @property
    def model_predictions(self) -> Floats | None:
        """The rows x models predictions of the single models, if the estimator is an ensemble."""
        singles = self._evidence.model_scores
        return None if singles is None else self._predictions(singles).swapaxes(0, 1)

    @property
    def error(self) -> float:
        """The estimator's error."""
        return float(self._held_out.mean(self._held_out.errors(self._evidence.predicted.scores)))

    @property
    def baseline_error(self) -> float:
        """The error of `baseline_predictions`."""
        return float(self._held_out.mean(self._held_out.errors(self._evidence.baseline_scores)))

    @property
    def standard_error(self) -> float:
        """The standard error of `error`, over rows or groups, allowing that folds share training rows."""
        return self._evidence.rounds.standard_error(self._held_out.errors(self._evidence.predicted.scores))

    @property
    def beats_baseline(self) -> bool:
        """Whether the gain over the model with no variables is clear."""
        return self._evidence.has_verdict and self._evidence.gain.is_clear

    @property
    def beats_covariates(self) -> bool | None:
        """Whether the gain over the `always_include` variables alone is clear, or None without any."""
        gain = self._evidence.covariate_gain
        return None if gain is None else gain.is_clear

    @property
    def metrics(self) -> pd.DataFrame:
        """Each `metric` with its `value`, and the `lower` and `upper` ends of its 95% interval."""
        return as_frame(self._evidence.results)

    @property
    def subgroups(self) -> pd.DataFrame:
        """The main `metrics` of each `group` in the column `by`: of sites, and of the subgroups asked for."""
        rows = [
            (group.by, group.label, one.measure.name, one.value, one.lower, one.upper)
            for group in self._evidence.subgroups
            for one in group.results
        ]
        return pd.DataFrame(rows, columns=["by", "group", "metric", "value", "lower", "upper"])

    @property
    def blocks(self) -> pd.DataFrame:
        """Each `block`, its number of `variables`, their `share` of the model, and the `error_without` them.

        The `gain` that the block brings has the `lower` and `upper` ends of its 95% interval. The share is
        of the sizes of the standardised effects, and is NaN unless the estimator was fitted.
        """
        evidence, rows = self._evidence, []
        for name, rival in evidence.blocks.items():
            without = float(self._held_out.mean(self._held_out.errors(rival.predicted.scores)))
            gain = evidence.gain_over(rival)
            rows.append(
                (name, len(rival.variables), rival.share, without, gain.value, gain.lower, gain.upper)
            )
        return pd.DataFrame(
            rows, columns=["block", "variables", "share", "error_without", "gain", "lower", "upper"]
        )

    @property
    def model_errors(self) -> Floats | None:
        """The error of the first, second and later single models of the refits."""
        singles = self._evidence.model_scores
        return None if singles is None else self._held_out.mean(self._held_out.errors(singles))

    @property
    def accuracy(self) -> float | None:
        """The share of rows given the right label, or None if there are no labels."""
        return self._measure("accuracy")

    @property
    def concordance(self) -> float | None:
        """Harrell's concordance over the pairs within each fold, or None if the response is not a time."""
        return self._measure("concordance")

    @property
    def residuals(self) -> Floats:
        """Observed minus predicted or, for the lognormal family, the difference of their logarithms."""
        if self.observed.shape != self.predictions.shape:
            kind = self._held_out.response.outcome.description
            raise SettingError(f"There are no plain residuals for {kind}. Use observed and predictions.")
        return self._held_out.response.outcome.residuals(self.observed, self.predictions)

    def to_frame(self) -> pd.DataFrame:
        """Return a line for each held-out prediction, round by round.

        Returns
        -------
        DataFrame
            The row's label, its `repeat` and `fold`, any `group` and `weight`, its outcome and prediction.
        """
        evidence, response = self._evidence, self._held_out.response
        first_folds = pd.Series(self.folds).groupby(self.repeats).transform("min").to_numpy()
        columns = {"repeat": self.repeats + 1, "fold": self.folds - first_folds + 1}
        if "groups" in evidence.divisions:
            columns["group"] = evidence.divisions["groups"].to_numpy()[self.rows]
        if response.is_weighted:
            columns["weight"] = response.weights
        columns |= response.outcome.held_out_columns(evidence.predicted)
        labels = evidence.row_labels
        name = "row" if labels.name is None or labels.name in columns else labels.name
        frame = pd.DataFrame({name: labels.to_numpy()[self.rows], **columns})
        return frame.iloc[np.argsort(self.repeats, kind="stable")].reset_index(drop=True)

    @property
    def _held_out(self) -> HeldOut:
        return self._evidence.rounds.held_out

    def _measure(self, name: str) -> float | None:
        values = round_values(self._evidence.rounds, self._evidence.predicted, key_only=True)
        return float(values[name].mean()) if name in values else None

    def _predictions(self, scores: Floats) -> Floats:
        return self._held_out.response.outcome.predict(self._held_out.response.with_offset(scores))


def evidence_of(assessment: Assessment) -> Evidence:
    """Return what lies behind an assessment."""
    if not isinstance(assessment, Assessment):
        raise SettingError(
            f"assessment is a {type(assessment).__name__}; give what sparsemble.assess(model, X, y) returns."
        )
    return assessment._evidence
