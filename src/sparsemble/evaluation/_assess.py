"""A cross-validation around the whole of fitting and tuning, and what users get of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._outcomes import Cutoffs, Predicted, Response
from sparsemble._parallel import ignoring_warnings, restoring_warning_filters, run_tasks, task_seeds
from sparsemble._typing import Floats, Ints, RandomState, Splitter, TableLike
from sparsemble._validation.conformal import Residuals
from sparsemble._validation.held_out import HeldOut
from sparsemble._validation.splits import Split
from sparsemble.evaluation._benefit import Benefits
from sparsemble.evaluation._cohort import variable_shares
from sparsemble.evaluation._evidence import Evidence, Reference, read_divisions, round_values
from sparsemble.evaluation._refit import (
    Candidate,
    Sample,
    Trial,
    covariates_alone,
    null_scores,
    on_training_rows,
    read_sample,
    score_fold,
    without_blocks,
)
from sparsemble.evaluation._rounds import Rounds, draw_rounds
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning
from sparsemble.linear_model._base import EnsembleEstimator


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """Predictions for rows that took no part in fitting or tuning, and their errors.

    An error is the mean squared error, the log loss of classes, or the mean deviance of any other response.
    Each array has an entry for each time that a row was held out, in table order. Rows of weight 0 are not
    among them. A gain is clear if it exceeds the lesser of 1% and one row's or group's share of the error,
    and either its 95% interval lies above 0 or a score test, at a one-sided level of 2.5%, shows that the
    predictions follow the outcome. With few, large groups it must be so within the groups.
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
        return self._evidence.overall_gain.error

    @property
    def baseline_error(self) -> float:
        """The error of `baseline_predictions`."""
        return self._evidence.overall_gain.reference_error

    @property
    def standard_error(self) -> float:
        """The standard error of `error`, over rows or groups, allowing that folds share training rows."""
        return self._evidence.rounds.standard_error(self._evidence.errors)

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
        rows = [(one.measure.name, one.value, one.lower, one.upper) for one in self._evidence.results]
        return pd.DataFrame(rows, columns=["metric", "value", "lower", "upper"])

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
        for name, block in evidence.blocks.items():
            without = float(self._held_out.mean(self._held_out.errors(block.predicted.scores)))
            gain = evidence.gain_over(block)
            rows.append(
                (name, len(block.variables), block.share, without, gain.value, gain.lower, gain.upper)
            )
        return pd.DataFrame(
            rows, columns=["block", "variables", "share", "error_without", "gain", "lower", "upper"]
        )

    @property
    def treatment_effects(self) -> pd.DataFrame:
        """With a treatment, each `group` of rows by held-out benefit, and the effect observed in it.

        The columns are its `rows`, those `treated`, their mean predicted `benefit`, and the `effect` with the
        `lower` and `upper` ends of its 95% interval: a difference of means, or the logarithm of a ratio.
        """
        return self._evidence.treatment_effects.copy()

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
        residuals = self._held_out.response.outcome.residuals(self.observed, self.predictions)
        return Residuals.of(residuals, self.predictions)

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
        columns |= {} if evidence.benefits is None else {"benefit": evidence.benefits.predicted}
        labels = evidence.row_labels
        name = "row" if labels.name is None or labels.name in columns else labels.name
        frame = pd.DataFrame({name: labels.to_numpy()[self.rows], **columns})
        return frame.iloc[np.argsort(self.repeats, kind="stable")].reset_index(drop=True)

    def _files(self, predictions_name: str) -> dict[str, pd.DataFrame]:
        """Return the tables that a command writes, by their files' names."""
        tables = {"metrics.csv": self.metrics, predictions_name: self.to_frame()}
        tables |= {"subgroups.csv": self.subgroups, "blocks.csv": self.blocks}
        tables |= {"treatment_effects.csv": self.treatment_effects}
        return {name: table for name, table in tables.items() if len(table)}

    @property
    def _held_out(self) -> HeldOut:
        return self._evidence.rounds.held_out

    def _measure(self, name: str) -> float | None:
        values = round_values(self._evidence.rounds, self._evidence.predicted, key_only=True)
        return float(values[name].mean()) if name in values else None

    def _predictions(self, scores: Floats) -> Floats:
        return self._held_out.response.outcome.predict(self._held_out.response.with_offset(scores))


@restoring_warning_filters
def assess(
    estimator: BaseEstimator,
    X: TableLike,
    y: ArrayLike | Response,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    frequency_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    cv: Splitter = 5,
    n_repeats: int | None = 1,
    blocks: Mapping[str, ArrayLike] | None = None,
    by: ArrayLike | None = None,
    threshold: float | None = None,
    horizon: float | None = None,
    prevalence: float | None = None,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> Assessment:
    """Measure the error on held-out rows, beside that of a model with no variables.

    A fresh copy of the estimator is fitted to each fold's training rows, so that imputation, scaling and
    tuning never see the rows that score them. A fold whose training response is constant predicts the mean.
    If the estimator has `always_include`, a regression on those covariates alone meets the same folds.

    Parameters
    ----------
    estimator : estimator
        A regressor, a classifier or a survival model, fitted or not. It is left unchanged.
    X : array-like or DataFrame of shape (n_samples, n_features)
        Predictors.
    y : array-like of shape (n_samples,)
        The response.
    groups : array-like of shape (n_samples,), default=None
        The subject of each row. No subject straddles a fold. Every part of the estimator that has folds
        of its own receives them, in a pipeline or a search too. Few, large groups are taken as sites.
    sample_weight, frequency_weight, exposure : array-like of shape (n_samples,), default=None
        As for an ensemble's `fit`. The errors are weighted too.
    strata : array-like of shape (n_samples,), default=None
        Each row's matched set or stratum, as for an ensemble's `fit`. No fold divides a matched set.
    cv : int, splitter or iterable of splits, default=5
        A number gives shuffled folds that share out classes or events, and fewer if the rows are too few.
    n_repeats : int or None, default=1
        How often a number of folds is drawn. None is 3 up to 300 rows, and otherwise 1, as in `compare`.
    blocks : mapping of str to columns, default=None
        Names for sets of columns, as in ``{"protein": "protein_*"}``. The estimator is refitted without each.
    by : array-like of shape (n_samples,), default=None
        A label for each row, by which to give results.
    threshold : float, default=None
        For classes, the probability above which a row is called positive. None is 0.5.
    horizon : float, default=None
        For a censored time, the time at which risks are judged. None is the median time, rounded.
    prevalence : float, default=None
        For two classes, the share of positive rows for which predictive values are given. None is the rows'.
    n_jobs : int, default=None
        The number of workers.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the folds, and of the estimator if it has none of its own.

    Returns
    -------
    Assessment
    """
    sample = read_sample(
        estimator,
        X,
        y,
        groups=groups,
        sample_weight=sample_weight,
        frequency_weight=frequency_weight,
        exposure=exposure,
        strata=strata,
    )
    response = sample.judged
    if (n_rows := len(response.counted)) < 3:
        raise DataError(f"Holding rows out needs at least 3, and there are {n_rows}. Add more data.")
    cutoffs = response.outcome.cutoffs(response, Cutoffs(threshold, horizon, prevalence))
    divisions = read_divisions(groups, by, len(response))
    covariates = covariates_alone(
        sample, estimator.get_params() if isinstance(estimator, TableEstimator) else {}
    )
    reduced = without_blocks(estimator, sample, blocks)
    candidates = [Candidate(estimator), *reduced.values(), *filter(None, [covariates])]

    splits = draw_rounds(cv, response, n_repeats, random_state)
    folds = list(zip(splits, task_seeds(random_state, len(splits)), strict=True))
    tasks = [(k, *fold) for k in range(len(candidates)) for fold in folds]
    # A level that one fold lacks is no fault of the data.
    with ignoring_warnings(SparsembleWarning):
        trials = list(run_tasks(_trial, tasks, shared=(candidates, sample), n_jobs=n_jobs, label="Assessing"))

    own, *others = (trials[first : first + len(folds)] for first in range(0, len(trials), len(folds)))
    evidence = gather(own, splits, sample, cutoffs, divisions, isinstance(estimator, EnsembleEstimator))
    predicted = [gather(one, splits, sample, cutoffs, divisions).predicted for one in others]
    return Assessment(
        replace(
            evidence,
            covariates=None if covariates is None else Reference(predicted[-1], covariates.only),
            blocks={
                name: Reference(found, one.hidden, _share(estimator, sample, one.hidden))
                for (name, one), found in zip(reduced.items(), predicted, strict=False)
            },
        )
    )


def gather(
    trials: Sequence[Trial],
    splits: Sequence[Split],
    sample: Sample,
    cutoffs: Cutoffs,
    divisions: Mapping[str, pd.Series],
    has_singles: bool = False,
) -> Evidence:
    """Return the evidence of one model's trials, in table order."""
    response, rounds = sample.judged, Rounds.of(sample.judged, splits)
    rounds = rounds.take(order := np.argsort(rounds.held_out.rows, kind="stable"))

    def stacked(parts: Sequence[Floats]) -> Floats:
        return np.concatenate(parts, axis=-1)[..., order]

    scores, fitted = stacked([one.scores for one in trials]), [one.outcome for one in trials]
    singles = _single_models(trials) if has_singles else None
    each = [one.benefits for one in trials if one.benefits is not None]
    columns = zip(*(vars(one).values() for one in each), strict=True)
    return Evidence(
        rounds=rounds,
        predicted=Predicted(
            rounds.held_out.response,
            scores,
            rounds.held_out.folds,
            fitted,
            cutoffs,
            any(one.is_spectral for one in trials),
        ),
        baseline_scores=stacked([null_scores(response.take(train), len(test)) for train, test in splits]),
        model_scores=None if singles is None else stacked(singles),
        benefits=Benefits(*map(stacked, columns)) if len(each) == len(trials) else None,
        training=on_training_rows(trials[rounds.first_folds], splits[rounds.first_folds], response),
        variable_names=sample.variable_names,
        row_labels=sample.row_labels,
        divisions=divisions,
    )


def _trial(candidates: list[Candidate], sample: Sample, task: tuple[int, Split, int]) -> Trial:
    k, split, seed = task
    return score_fold(candidates[k].estimator, candidates[k].shown(sample), split, seed, with_training=True)[
        0
    ]


def _share(estimator: BaseEstimator, sample: Sample, variables: Ints) -> float:
    """Return the variables' share of the estimator, if it was fitted to a table of these columns."""
    if not isinstance(estimator, TableEstimator) or not estimator.__sklearn_is_fitted__():
        return np.nan
    fitted = fitted_model(estimator)
    is_same_table = fitted.encoding.inputs.names == sample.variable_names
    return float(variable_shares(fitted)[variables].sum()) if is_same_table else np.nan


def _single_models(folds: Sequence[Trial]) -> list[Floats] | None:
    """Return each fold's single models, if all have as many. Where nothing was learnt, they are alike."""
    if len(counts := {len(fold.singles) for fold in folds if fold.singles is not None}) != 1:
        return None
    return [np.array([fold.scores] * max(counts)) if fold.singles is None else fold.singles for fold in folds]
