"""The base of every estimator that learns from a table and ends in linear models."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsemble._design.encoding import Encoding
from sparsemble._design.ensemble import LinearEnsemble
from sparsemble._design.file_conventions import FrameWithConventions
from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.matrix import Matrix
from sparsemble._design.outliers import CellScreen
from sparsemble._design.pipeline import Pipeline
from sparsemble._design.problem import TrainingData
from sparsemble._design.spectra import Spectrum
from sparsemble._design.treatment import with_modifier_step
from sparsemble._design.unusual import UsualRows
from sparsemble._estimator.bands import bands_table
from sparsemble._estimator.compact import is_compact
from sparsemble._estimator.fitted import FittedModel, TrainingFacts, over_scores, without_single_score
from sparsemble._estimator.inputs import (
    as_data_error,
    as_frame,
    as_matrix,
    as_table,
    encode_training_table,
    forced_variables,
    read_gap_kinds,
    with_text_names,
)
from sparsemble._outcomes import ALL_TASKS, ByRow, Response, ResponseSettings, Task, read_response
from sparsemble._typing import Bools, Floats, Ints, TableLike

# Each is compared with every other column, which for a dense model would be quadratic work.
_MOST_WITH_STAND_INS = 500


class TableEstimator(BaseEstimator):
    """Reads tables with gaps and factors, and predicts from a `FittedModel`.

    A subclass's `fit` calls `_read` and `_keep`. The record and the public attributes
    are the whole fitted state, and are what a model file holds.
    """

    _fitted: FittedModel
    _tasks: ClassVar[tuple[Task, ...]] = ALL_TASKS
    # Settings that only some estimators offer.
    family: str = "auto"
    positive: Any = None
    always_include: Any = None
    transforms: Any = None
    gaps: Any = "auto"
    treatment: Any = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    @property
    def coef_(self) -> Floats:
        """The coefficient of each column in the averaged model, in original units."""
        return without_single_score(fitted_model(self).coefs)

    @property
    def intercept_(self) -> float | Floats:
        """The intercept of the averaged model."""
        intercepts = fitted_model(self).ensemble.average().intercepts[0]
        return float(intercepts[0]) if len(intercepts) == 1 else intercepts

    @property
    def coef_names_(self) -> NDArray[np.object_]:
        """The name of each coefficient: a variable's own, ``log(variable)`` or ``variable=level``."""
        return np.array(fitted_model(self).column_names, dtype=object)

    @property
    def used_features_(self) -> NDArray[np.object_]:
        """The names of the variables that prediction needs."""
        fitted = fitted_model(self)
        return np.array([fitted.encoding.names[j] for j in fitted.needed_variables], dtype=object)

    @property
    def detection_limits_(self) -> dict[str, float]:
        """The value that stands for a gap, in each variable whose gaps are below a detection limit."""
        fitted = fitted_model(self)
        if (step := fitted.pipeline.detection_limits) is None:
            return {}
        names = [fitted.pipeline.names[j] for j in step.columns]
        return dict(zip(names, step.learnt[0].tolist(), strict=True))

    def is_unusual(self, X: TableLike) -> Bools:
        """Return whether each row is unlike those of training, so that its prediction should not be trusted.

        A row is judged whole, by the numeric columns that the model needs, with or without gaps. It is
        unusual if its Q or its Hotelling's T² under their principal components is over twice the 95th
        percentile of left-out training rows. For a spectrum, so are the steps between neighbouring channels.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `predict`.

        Returns
        -------
        ndarray of bool of shape (n_samples,)
        """
        return fitted_model(self).is_unusual(X)

    def bands(self) -> pd.DataFrame:
        """Return the bands of a spectrum that the model draws on, the heaviest first.

        Returns
        -------
        DataFrame
            Each band's `first`, `last` and `peak` channel, its number of `channels`, and its `weight`. That
            is its share of the sizes of the effects or, for a subset selector, the sum of its frequencies. It
            is empty unless the table holds a spectrum.
        """
        if (spectrum := (fitted := fitted_model(self)).spectrum) is None:
            return pd.DataFrame()
        return bands_table(spectrum, fitted.encoding.column_names, self._column_weights()[spectrum.columns])

    def _column_weights(self) -> Floats:
        sizes = np.abs(over_scores(fitted_model(self).averaged_effects))
        return sizes / (sizes.sum() or 1.0)

    @available_if(lambda estimator: estimator.treatment is not None)
    def predict_benefit(self, X: TableLike) -> Floats:
        """Return what the treatment changes for each row. It is causal only if the arms were randomised.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows. Their own arm is ignored, and a data frame need not have it.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The prediction if treated less that if not: of the mean, or of the probability of the `positive`
            class or of each of more. Ordered classes and matched sets get the rise in the log odds, and a
            censored time the fall in the log hazard.
        """
        return (fitted := fitted_model(self)).outcome.benefit(*fitted.scores_by_arm(X))

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted, if the response has labels."""
        if (labels := fitted_model(self).outcome.labels) is None:
            raise AttributeError("The response has no labels.")
        return np.sort(labels)

    @property
    def cut_points_(self) -> Floats:
        """For ordered classes, the score at which each class but the lowest, or a higher, has even odds."""
        if (points := getattr(fitted_model(self).outcome, "cut_points", None)) is None:
            raise AttributeError("The response has no ordered classes.")
        return points

    @property
    def target_name_(self) -> str:
        """The name of the response, if it had one."""
        if (name := fitted_model(self).roles.get("target")) is None:
            raise AttributeError("The response had no name.")
        return name

    def _takes_compact(self) -> bool:
        """Return whether the method, as it is set, can learn from a `CompactMatrix`."""
        return False

    def _may_bound(self, encoding: Encoding) -> Bools:
        """Return the columns whose outlying cells prediction should clip, if they have heavy tails."""
        return np.zeros(len(encoding.owners), dtype=bool)

    def _read(self, X: TableLike, y: object, by_row: ByRow, may_stay_compact: bool = True) -> TrainingData:
        """Forget any earlier fit, and return the data as given, with the pipeline that it is to take."""
        for name in [name for name in vars(self) if name.endswith("_") or name == "_fitted"]:
            delattr(self, name)
        table = as_table(X, stacklevel=5, y=y, **by_row)
        response = read_response(y, table.shape[0], **response_settings(self), **by_row)
        may_stay_compact &= (
            self._takes_compact() and response.strata is None and np.array_equal(self.gaps, "auto")
        )
        weights = response.weights if may_stay_compact else None
        encoding, design = encode_training_table(table, response.counted, weights, self.treatment)
        validate_data(self, _as_scikit_learn_takes_it(table), skip_check_array=True)
        # If -999 was a gap in the training file, it must not be a number in a file of new rows.
        if isinstance(table, FrameWithConventions):
            self.__dict__.update(table.conventions.attributes)
        forced = forced_variables(self.always_include, encoding)
        return TrainingData(
            design,
            response,
            fit_intercept=True,
            forced=np.flatnonzero(np.isin(encoding.owners, forced)),
            encoding=encoding,
            forced_variables=forced,
            pipeline=with_modifier_step(Pipeline.read(self.transforms, encoding.inputs, forced), encoding),
            spectrum=_spectrum_of(design, response, encoding.inputs),
            gap_kinds=read_gap_kinds(self.gaps, encoding.inputs),
        )

    def _keep(
        self,
        data: TrainingData,
        imputer: LowRankImputer,
        ensemble: LinearEnsemble,
        response_scale: float | Floats = 1.0,
        screen: CellScreen | None = None,
    ) -> None:
        """Make the record, with an imputer that also knows the near-copies of the leading columns."""
        used = imputer.fill(data.X, ensemble.models.columns)
        imputer = imputer.with_near_copies(data.X, data.response.weights, _leading(ensemble, imputer))
        self._keep_used(data, used, imputer, ensemble, response_scale, screen)

    def _keep_used(
        self,
        data: TrainingData,
        used: Floats,
        imputer: LowRankImputer,
        ensemble: LinearEnsemble,
        response_scale: float | Floats,
        screen: CellScreen | None = None,
    ) -> None:
        """Make the record, in which the outcome learns what it needs from the filled, `used` columns."""
        response, columns = data.response, ensemble.models.columns
        scores = ensemble.average().scores_of_used(used)[0]
        fitted = FittedModel(
            encoding=data.encoding,
            pipeline=data.pipeline,
            imputer=imputer,
            ensemble=ensemble,
            outcome=response.outcome.fitted(response, response.with_offset(scores)),
            response_scale=response_scale,
            roles=response.roles,
            training=TrainingFacts.of(
                used, response, self._may_bound(data.encoding)[columns], data.gap_counts
            ),
            screen=screen,
            spectrum=data.spectrum,
        )
        self._fitted = replace(fitted, usual=_usual_rows(fitted, data))

    def _model_scores(self, X: TableLike) -> Floats:
        """Return the models x K x rows scores, after scikit-learn's checks on columns that go by position."""
        fitted, frame = fitted_model(self), as_frame(X)
        if frame is None or not fitted.matches_by_name(frame):
            if frame is None and not is_compact(X):
                X = pd.DataFrame(X, copy=False).to_numpy() if fitted.encoding.levels else as_matrix(X)
            with as_data_error():
                validate_data(self, _as_scikit_learn_takes_it(X), reset=False, skip_check_array=True)
        rows = X if frame is None else frame
        fitted.warn_of_wrong_cells(rows)
        return fitted.model_scores(rows, tell=True)

    def _scores(self, X: TableLike) -> Floats:
        return fitted_model(self).ensemble.averaged(self._model_scores(X))

    def _probabilities(self, X: TableLike) -> Floats:
        """Return a column for each of `classes_`."""
        outcome = fitted_model(self).outcome
        return outcome.probabilities(self._scores(X))[:, np.argsort(np.asarray(outcome.labels))]


def _spectrum_of(design: Matrix, response: Response, inputs: Encoding) -> Spectrum | None:
    if not isinstance(design, np.ndarray):
        return None
    rows = response.counted if response.is_weighted else slice(None)
    return Spectrum.find(design[rows, : len(inputs.owners)], response.weights[rows], inputs.column_names)


def _usual_rows(fitted: FittedModel, data: TrainingData) -> UsualRows | None:
    """Return what the training rows are like in the numeric columns that the model needs, if any."""
    columns = fitted.needed_columns[fitted.encoding.is_numeric[fitted.needed_columns]]
    in_order = (
        columns[:0]
        if data.spectrum is None
        else data.spectrum.columns[np.isin(data.spectrum.columns, columns)]
    )
    columns = UsualRows.thinned(np.append(in_order, np.setdiff1d(columns, in_order)))
    rows = UsualRows.thinned(data.response.counted)
    if not len(columns) or len(rows) < 2:
        return None
    observed = data.X[rows[:, np.newaxis], columns]
    if data.gaps is not None:
        observed = np.where(data.gaps[rows[:, np.newaxis], columns], np.nan, observed)
    filled = fitted.imputer.fill(data.X if len(rows) == len(data.X) else data.X[rows], columns)
    return UsualRows.of(columns, filled, observed, len(in_order) > len(columns) / 2)


def _leading(ensemble: LinearEnsemble, imputer: LowRankImputer) -> Ints:
    """Return the used columns with the largest effects, sorted."""
    average = ensemble.average()
    effects = np.linalg.norm(average.coefs[0], axis=0) * imputer.scaling.scale[average.columns]
    return np.sort(average.columns[np.argsort(-effects, kind="stable")[:_MOST_WITH_STAND_INS]])


def _as_scikit_learn_takes_it(X: TableLike) -> TableLike:
    """Return a frame with text for names, unless all are integers, which scikit-learn takes for no names."""
    return with_text_names(X) if isinstance(X, pd.DataFrame) and X.columns.inferred_type != "integer" else X


def fitted_model(estimator: TableEstimator) -> FittedModel:
    """Return the record of a fitted estimator."""
    check_is_fitted(estimator)
    return estimator._fitted


def response_settings(estimator: TableEstimator) -> ResponseSettings:
    """Return what `read_response` needs to read y as the estimator does."""
    return {"family": estimator.family, "tasks": estimator._tasks, "positive": estimator.positive}


def restore_fitted_model(estimator: TableEstimator, fitted: FittedModel) -> None:
    """Give an estimator the record that a model file held."""
    estimator._fitted = fitted
