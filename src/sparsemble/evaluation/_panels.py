"""A panel's held-out error at each size, beside that of its reference and of its rivals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.foreign import seeded
from sparsemble._outcomes import ByRow, Cutoffs, Response
from sparsemble._parallel import ignoring_warnings, restoring_warning_filters, run_tasks, task_seeds
from sparsemble._settings import check_integer
from sparsemble._typing import Floats, RandomState, Splitter, TableLike
from sparsemble._validation.splits import Split
from sparsemble.evaluation._assess import Assessment, gather
from sparsemble.evaluation._evidence import Evidence, Reference, read_divisions
from sparsemble.evaluation._refit import (
    Candidate,
    Fold,
    Sample,
    Trial,
    as_judged,
    check_type,
    covariates_alone,
    read_sample,
    score_fold,
    trial_of,
)
from sparsemble.evaluation._rounds import draw_rounds
from sparsemble.exceptions import DataError, SparsembleWarning
from sparsemble.linear_model._panel import MAX_RIVALS, Panel

_SIZES = (1, 2, 3, 5, 7, 10, 15, 20)
_LOSS = ["error", "loss", "lower", "upper"]


@dataclass(frozen=True, eq=False, repr=False)
class PanelAssessment(Assessment):
    """An `Assessment` of a panel, with the fitted panels and what other choices would have given.

    A `loss` is a held-out error less the reference's on the same rows. It has the `lower` and `upper` ends of
    its 95% interval. Every error is of the whole procedure, whose variables differ from fold to fold.

    Attributes
    ----------
    panels : list of estimators
        The panel fitted to all the rows, and then its rivals, of which no two share a free variable.
    reference_error : float
        The held-out error of the reference.
    sizes : DataFrame
        Each `size` with its `error` and `loss`.
    rivals : DataFrame
        For each of `panels`, its number as a `rival`, its `variables`, its `error` and its `loss`.
    members : DataFrame
        Each `variable` that is `in_panel` or was in any fold's, the `share` of the folds that chose it, and
        the `stand_ins` of a member.
    """

    panels: list[Panel]
    reference_error: float
    sizes: pd.DataFrame
    rivals: pd.DataFrame
    members: pd.DataFrame

    def _files(self, predictions_name: str) -> dict[str, pd.DataFrame]:
        tables = {"sizes.csv": self.sizes, "rivals.csv": self.rivals, "members.csv": self.members}
        return super()._files(predictions_name) | tables


class _Trials(NamedTuple):
    """The trials of the panels in the order that they were asked for, and the members of the first."""

    panels: list[Trial]
    reference: Trial
    covariates: Trial | None
    members: Sequence[str]


def fit_with_rivals(estimator: Panel, sample: Sample, n_rivals: int) -> list[Panel]:
    """Return a fitted copy and as many rivals as there are variables for, from one fit of the reference."""
    first, *rivals = clone(estimator)._variants(sample.X, sample.response, _rivals(estimator, n_rivals))[1]
    return [first, *(one for one in rivals if one.stand_ins_)]


def _rivals(estimator: Panel, n_rivals: int) -> list[dict[str, int]]:
    check_integer("n_rivals", n_rivals, low=0, high=MAX_RIVALS)
    return [{"rival": estimator.rival + k} for k in range(n_rivals + 1)]


@restoring_warning_filters
def assess_panel(
    estimator: Panel,
    X: TableLike,
    y: ArrayLike | Response,
    *,
    n_rivals: int = 2,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    frequency_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    cv: Splitter = 5,
    n_repeats: int | None = 1,
    by: ArrayLike | None = None,
    threshold: float | None = None,
    horizon: float | None = None,
    prevalence: float | None = None,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> PanelAssessment:
    """Fit a panel and its rivals, and measure what each size loses against the reference on held-out rows.

    The reference is fitted afresh in each fold, once for all the sizes and rivals.

    Parameters
    ----------
    estimator : PanelRegressor, PanelClassifier or PanelSurvival
        Fitted or not. It is left unchanged.
    X, y
        As for `assess`.
    n_rivals : int, default=2
        The number of further panels of the same size.
    groups, sample_weight, frequency_weight, exposure, strata
        As for `assess`.
    cv, n_repeats, by, threshold, horizon, prevalence, n_jobs, random_state
        Likewise.

    Returns
    -------
    PanelAssessment
    """
    check_type("estimator", estimator, Panel, "a PanelRegressor, PanelClassifier or PanelSurvival")
    by_row = ByRow(
        groups=groups,
        sample_weight=sample_weight,
        frequency_weight=frequency_weight,
        exposure=exposure,
        strata=strata,
    )
    sample = read_sample(estimator, X, y, **by_row)
    if (n_rows := len((response := sample.judged).counted)) < 3:
        raise DataError(f"Holding rows out needs at least 3, and there are {n_rows}. Add more data.")
    cutoffs = response.outcome.cutoffs(response, Cutoffs(threshold, horizon, prevalence))
    divisions, splits = (
        read_divisions(groups, by, len(response)),
        draw_rounds(cv, response, n_repeats, random_state),
    )
    *seeds, seed = task_seeds(random_state, len(splits) + 1)
    panels = fit_with_rivals(seeded(estimator, seed), sample, n_rivals)
    least = max(panels[0].size_ - len(panels[0].stand_ins_), 1)
    sizes = sorted({min(max(size, least), len(sample.variable_names)) for size in (*_SIZES, panels[0].size_)})
    variants = [*_rivals(estimator, len(panels) - 1), *({"size": size} for size in sizes)]
    covariates = covariates_alone(sample, estimator.get_params())
    shared, tasks = (estimator, variants, covariates, sample), list(zip(splits, seeds, strict=True))
    # A level that one fold lacks is no fault of the data.
    with ignoring_warnings(SparsembleWarning):
        folds = list(run_tasks(_fold, tasks, shared=shared, n_jobs=n_jobs, label="Assessing"))

    def evidence_of(trials: Sequence[Trial | None]) -> Evidence:
        return gather([one for one in trials if one is not None], splits, sample, cutoffs, divisions)

    each = [evidence_of(trials) for trials in zip(*(fold.panels for fold in folds), strict=True)]
    evidence, reference = each[0], evidence_of([fold.reference for fold in folds]).predicted.scores
    if covariates is not None:
        alone = evidence_of([fold.covariates for fold in folds]).predicted
        evidence = replace(evidence, covariates=Reference(alone, covariates.only))
    gains = [one.rounds.gain(reference, one.predicted.scores) for one in each]
    losses = pd.DataFrame(
        [(one.reference_error, one.value, one.lower, one.upper) for one in gains], columns=_LOSS
    )
    rivals = pd.DataFrame({"variables": ["; ".join(one.used_features_) for one in panels]}).join(losses)
    return PanelAssessment(
        evidence,
        panels=panels,
        reference_error=gains[0].error,
        sizes=losses[len(panels) :].set_axis(sizes).reset_index(names="size"),
        rivals=rivals.reset_index(names="rival"),
        members=_members(panels[0], folds),
    )


def _fold(
    estimator: Panel,
    variants: list[dict[str, int]],
    covariates: Candidate | None,
    sample: Sample,
    task: tuple[Split, int],
) -> _Trials:
    split, seed = task
    train, test, _ = fold = Fold.of(sample, split)
    alone = None
    if covariates is not None:
        alone = score_fold(covariates.estimator, covariates.shown(sample), split, seed, with_training=True)[0]
    if not train.response.can_learn:
        return _Trials([null := trial_of(None, fold)] * len(variants), null, alone, ())
    reference, fitted = seeded(estimator, seed)._variants(train.X, train.response, variants)
    panels = list(fitted)
    trials = [trial_of(panel, fold) for panel in panels]

    def scores(rows: Sample) -> Floats:
        return np.hstack(list(map(reference.scores, fitted_model(panels[0]).design_in_batches(rows.X))))

    outcome = train.response.outcome.fitted(train.response, train.response.with_offset(own := scores(train)))
    held_out, own = (as_judged(outcome, one) for one in (scores(test), own))
    return _Trials(
        trials,
        Trial(trials[0].held_out, held_out, None, outcome, training_scores=own),
        alone,
        list(panels[0].used_features_),
    )


def _members(panel: Panel, folds: Sequence[_Trials]) -> pd.DataFrame:
    counts = pd.Series([name for fold in folds for name in fold.members], dtype=object).value_counts()
    names = list(dict.fromkeys([*panel.used_features_, *counts.index]))
    table = pd.DataFrame(
        {
            "variable": pd.Series(names, dtype=object),
            "in_panel": np.isin(names, panel.used_features_),
            "share": counts.reindex(names, fill_value=0).to_numpy() / len(folds),
            "stand_ins": pd.Series(
                ["; ".join(panel.stand_ins_.get(name, ())) for name in names], dtype=object
            ),
        }
    )
    return table.sort_values(["in_panel", "share"], ascending=False, kind="stable", ignore_index=True)
