"""Fitting a fresh copy of an estimator, or of a reference model, to some rows, and scoring others with it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier

from sparsemble._design.encoding import Encoding, column_names
from sparsemble._design.pipeline import Pipeline
from sparsemble._design.treatment import split_treatment
from sparsemble._estimator.base import TableEstimator, fitted_model, response_settings
from sparsemble._estimator.compact import compact_cells, sparse_columns
from sparsemble._estimator.foreign import ask_foreign, fit_any, is_own, seeded, wrapped
from sparsemble._estimator.inputs import as_table, find_variables
from sparsemble._methods import build
from sparsemble._outcomes import ByRow, Outcome, Predicted, Response, read_response
from sparsemble._parallel import ignoring_warnings
from sparsemble._typing import Floats, Ints, TableLike
from sparsemble._validation.held_out import HeldOut
from sparsemble._validation.splits import Split
from sparsemble.evaluation._benefit import Benefits
from sparsemble.exceptions import DataError, SettingError, SparsembleError, SparsembleWarning

Kind = TypeVar("Kind")


def check_type(name: str, value: object, kind: type[Kind], wanted: str) -> Kind:
    """Return an argument that is of the right class, or say what is `wanted` in its place."""
    if not isinstance(value, kind):
        raise SettingError(f"{name} is a {type(value).__name__}; give {wanted}.")
    return value


@dataclass(frozen=True)
class Sample:
    """The rows at hand."""

    X: TableLike
    response: Response

    @classmethod
    def read(cls, X: TableLike, y: Any, **settings: Any) -> Self:
        """Check what a user passed. `settings` are those of `read_response`."""
        table = as_table(X, y=y, **settings)
        return cls(table, read_response(y, table.shape[0], **settings))

    @cached_property
    def judged(self) -> Response:
        """The response under the outcome that judges predictions of it."""
        return self.response.judged()

    @property
    def variable_names(self) -> tuple[str, ...]:
        """The names that a fitted model would give the columns."""
        is_frame = isinstance(self.X, pd.DataFrame)
        return column_names(self.X) if is_frame else tuple(f"x{j}" for j in range(self.X.shape[1]))

    @property
    def row_labels(self) -> pd.Index:
        """A frame's index, or else the rows' positions."""
        return self.X.index if isinstance(self.X, pd.DataFrame) else pd.RangeIndex(len(self.response))

    def take(self, rows: Ints) -> Self:
        """Return the chosen rows."""
        if not isinstance(self.X, pd.DataFrame):
            X = self.X[rows]
        elif self._has_sparse_columns and sparse.issparse(self.cells):
            # pandas takes the rows of a sparse frame at the cost of a dense one.
            X = pd.DataFrame(dict(enumerate(sparse_columns(self.cells[rows]))), copy=False)
            X.index, X.columns = self.X.index[rows], self.X.columns
        else:
            X = self.X.iloc[rows]
        return type(self)(X, self.response.take(rows))

    @cached_property
    def _has_sparse_columns(self) -> bool:
        return pd.SparseDtype in set(map(type, self.X.dtypes.tolist()))

    @cached_property
    def cells(self) -> TableLike:
        """A compact frame as one matrix, which is far quicker to read; or any other X as it is."""
        cells = compact_cells(self.X) if isinstance(self.X, pd.DataFrame) else None
        return self.X if cells is None else cells


class Fold(NamedTuple):
    """The two sides of a split."""

    train: Sample
    test: Sample
    held_out: HeldOut

    @classmethod
    def of(cls, sample: Sample, split: Split) -> Self:
        """Take the rows of both."""
        return cls(sample.take(split[0]), sample.take(split[1]), HeldOut.of(sample.judged, [split]))


def read_sample(estimator: BaseEstimator, X: TableLike, y: Any, **by_row: Unpack[ByRow]) -> Sample:
    """Return the rows with the response that the estimator, or the one that it wraps, would read."""
    for part in wrapped(estimator):
        if isinstance(part, TableEstimator):
            return Sample.read(X, y, **response_settings(part), **by_row)
    tasks = ["classification"] if is_classifier(estimator) else ["regression", "survival"]
    return Sample.read(X, y, tasks=tasks, **by_row)


def refit(estimator: BaseEstimator, part: Sample, seed: int) -> BaseEstimator | None:
    """Return a copy fitted and tuned on these rows alone, or None if their response has nothing to learn."""
    if not part.response.can_learn:
        return None
    model = seeded(estimator, seed)
    try:
        return fit_any(model, part.X, part.response)
    except SparsembleError as error:
        raise error.within(f"A refit on {len(part.response):,} of the rows failed.") from None


def scores_of(
    model: BaseEstimator, sample: Sample, *, in_order: bool = False
) -> tuple[Floats, Floats | None]:
    """Return a fitted model's K x rows scores, without their offset, and those of any single models.

    The columns are `in_order` if they are those of training.
    """
    judge = sample.judged.outcome
    if is_own(model):
        fitted = fitted_model(model)
        singles = fitted.model_scores(sample.cells if in_order and not fitted.encoding.levels else sample.X)
        return as_judged(fitted.outcome, fitted.ensemble.averaged(singles), judge), as_judged(
            fitted.outcome, singles, judge
        )
    keywords = {} if sample.response.offset is None else {"exposure": 1}
    each = model.predict_models(sample.X, **keywords) if hasattr(model, "predict_models") else np.empty(0)
    return ask_foreign(model, sample.X, sample.judged), judge.link(each.swapaxes(0, 1)) if each.size else None


def as_judged(fitted: Outcome, scores: Floats, judge: Outcome | None = None) -> Floats:
    """Return a fitted outcome's scores as those of the outcome that judges them."""
    judge = judge or fitted.judge
    return scores if type(fitted) is type(judge) else judge.link(fitted.predict(scores))


def benefits_of(model: BaseEstimator, sample: Sample) -> Benefits | None:
    """Return the rows' benefits and arms, if the model has a treatment and gives each row one benefit."""
    if not isinstance(model, TableEstimator) or model.treatment is None:
        return None
    benefits = model.predict_benefit(sample.X)
    return Benefits(benefits, fitted_model(model).arms(sample.X)) if benefits.ndim == 1 else None


def fitted_outcome(model: BaseEstimator, trained_on: Sample) -> Outcome:
    """Return the outcome with whatever it learns from a refit's scores of its own rows."""
    response = trained_on.judged
    if not response.outcome.learns_from_scores:
        return response.outcome
    if is_own(model):
        return fitted_model(model).outcome
    return response.outcome.fitted(response, response.with_offset(ask_foreign(model, trained_on.X, response)))


@dataclass(frozen=True)
class Trial:
    """What a refit gave its test rows: its scores, those of any single models, and its fitted outcome."""

    held_out: HeldOut
    scores: Floats
    singles: Floats | None
    outcome: Outcome
    # Unknown for another library's estimator.
    n_variables: float = np.nan
    seconds: float = 0.0
    # What it gave its own training rows, if that was asked for.
    training_scores: Floats | None = None
    benefits: Benefits | None = None
    is_spectral: bool = False

    @property
    def error(self) -> float:
        """The mean error."""
        return float(self.held_out.mean(self.held_out.errors(self.scores)))

    @property
    def model_error(self) -> float:
        """The mean of the single models' errors, if there are several."""
        if self.singles is None or len(self.singles) < 2:
            return np.nan
        return float(self.held_out.mean(self.held_out.errors(self.singles)).mean())


def score_fold(
    estimator: BaseEstimator, sample: Sample, split: Split, seed: int, *, with_training: bool = False
) -> tuple[Trial, BaseEstimator | None]:
    """Fit and tune a copy on the training rows alone. Return its trial, and the copy if it could learn."""
    fold, start = Fold.of(sample, split), time.thread_time()
    if (model := refit(estimator, fold.train, seed)) is None:
        return trial_of(None, fold), None
    seconds = time.thread_time() - start
    return replace(trial_of(model, fold, with_training=with_training), seconds=seconds), model


def trial_of(model: BaseEstimator | None, fold: Fold, *, with_training: bool = True) -> Trial:
    """Return the trial of a model that was fitted to a fold's training rows, or else of the null model."""
    train, test, held_out = fold
    if model is None:
        scores, own = (null_scores(train.judged, len(rows.response)) for rows in (test, train))
        return Trial(held_out, scores, None, train.judged.outcome, training_scores=own)
    return Trial(
        held_out,
        *scores_of(model, test, in_order=True),
        outcome=fitted_outcome(model, train),
        n_variables=np.nan if (used := getattr(model, "used_features_", None)) is None else len(used),
        training_scores=scores_of(model, train, in_order=True)[0] if with_training else None,
        benefits=benefits_of(model, test),
        is_spectral=isinstance(model, TableEstimator) and fitted_model(model).spectrum is not None,
    )


def on_training_rows(trials: Sequence[Trial], splits: Sequence[Split], response: Response) -> Predicted:
    """Return what the folds' models gave their own training rows, stacked."""
    stack = HeldOut.of(response, [split[::-1] for split in splits])
    scores = np.concatenate([one.training_scores for one in trials if one.training_scores is not None], -1)
    return Predicted(stack.response, scores, stack.folds, [one.outcome for one in trials])


def run_trial(
    estimator: BaseEstimator, sample: Sample, split: Split, seed: int, *, with_training: bool = False
) -> tuple[Trial, BaseEstimator]:
    """Do `score_fold` for one of many methods: quietly, and with an error unless it gives predictions."""
    # A grid's far end often fails to converge, and a fold often lacks a level. Neither is news.
    with ignoring_warnings():
        trial, model = score_fold(estimator, sample, split, seed, with_training=with_training)
    if model is None:
        raise DataError("The response is the same in all the training rows. Add more varied data.")
    if not np.isfinite(trial.scores).all():
        raise ArithmeticError("some predictions are not finite")
    return trial, model


def null_scores(train: Response, n_rows: int) -> Floats:
    """Return the K x rows scores of a model with no variables."""
    return np.tile(train.loss.null_scores()[:, np.newaxis], n_rows)


@dataclass(frozen=True)
class Candidate:
    """An estimator, which is shown `only` some variables, or all with some `hidden`."""

    estimator: BaseEstimator
    only: Ints = field(default_factory=lambda: np.arange(0))
    hidden: Ints = field(default_factory=lambda: np.arange(0))

    def shown(self, sample: Sample) -> Sample:
        """Return the rows as the estimator may see them."""
        if len(self.only):
            return replace(sample, X=_only(sample, self.only))
        return replace(sample, X=_hiding(sample.X, self.hidden)) if len(self.hidden) else sample


def covariates_alone(sample: Sample, settings: Mapping[str, Any]) -> Candidate | None:
    """Return a regression on what an estimator with these settings always includes, if that is not all."""
    names = sample.variable_names
    covariates = find_variables("always_include", settings.get("always_include"), Encoding(names))
    if settings.get("treatment") is not None:
        covariates = np.union1d(covariates, split_treatment(settings["treatment"], names)[:1])
    if not 0 < len(covariates) < len(names):
        return None
    reference = build("best-subset", sample.response)
    # What the model gains by treating the covariates better is no gain of the other variables.
    shared = {name: settings[name] for name in {"robust", "fit_intercept"} & settings.keys()} | {
        "always_include": list(range(len(covariates))),
        "transforms": _own_transforms(settings.get("transforms"), sample, covariates) or None,
    }
    reference.set_params(**{name: shared[name] for name in shared.keys() & reference.get_params()})
    return Candidate(reference, only=covariates)


def without_blocks(
    estimator: BaseEstimator, sample: Sample, blocks: Mapping[str, ArrayLike] | None
) -> dict[str, Candidate]:
    """Return the estimator without each block of variables."""
    if blocks is None:
        return {}
    if not isinstance(blocks, Mapping):
        raise SettingError(f"blocks is {blocks!r}; give a name for each, as in {{'protein': 'protein_*'}}.")
    encoding, candidates = Encoding(sample.variable_names), {}
    for name, columns in blocks.items():
        if not len(variables := find_variables(f"The block {name!r}", columns, encoding)):
            raise SettingError(f"The block {name!r} is empty. Give it columns, or leave it out.")
        candidates[str(name)] = Candidate(estimator, hidden=variables)
    return candidates


def _own_transforms(transforms: object, sample: Sample, covariates: Ints) -> list[str]:
    """Return those of the transformations that are of single covariates."""
    if transforms is None:
        return []
    with ignoring_warnings(SparsembleWarning):
        is_frame = isinstance(sample.X, pd.DataFrame)
        encoding = Encoding.learn(sample.X) if is_frame else Encoding(sample.variable_names)
    return [
        f"{encoding.names[j]}={step.transform.name}"
        for step in Pipeline.read(transforms, encoding).steps
        for j in np.intersect1d(encoding.owners[step.columns], covariates)
        if not step.transform.is_across_row
    ]


def _only(sample: Sample, variables: Ints) -> pd.DataFrame:
    if isinstance(sample.X, pd.DataFrame):
        return sample.X.iloc[:, variables]
    cells = sample.X[:, variables]
    return pd.DataFrame(
        cells.toarray() if sparse.issparse(cells) else cells, columns=[f"x{j}" for j in variables]
    )


def _hiding(X: TableLike, variables: Ints) -> TableLike:
    """Make the variables constant. To drop them would break the settings that name columns."""
    is_hidden = np.isin(np.arange(X.shape[1]), variables)
    if sparse.issparse(X):
        X = X.tocsr(copy=True)
        X.data[is_hidden[X.indices]] = 0
        X.eliminate_zeros()
        return X
    if not isinstance(X, pd.DataFrame):
        return np.where(is_hidden, np.ones(1, dtype=X.dtype), X)
    constants = pd.DataFrame(1.0, index=X.index, columns=X.columns[is_hidden])
    joined = pd.concat([X.loc[:, ~is_hidden], constants], axis="columns")
    return joined.iloc[:, np.argsort(np.argsort(is_hidden, kind="stable"))]
