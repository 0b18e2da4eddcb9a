"""The one record of a fitted model, which prediction, reports, files and evaluation all read."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparsemble._design.encoding import Encoding, column_names
from sparsemble._design.ensemble import LinearEnsemble
from sparsemble._design.file_conventions import FrameWithConventions
from sparsemble._design.grids import refuse_other_grid
from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.matrix import CompactMatrix, Matrix
from sparsemble._design.outliers import CellScreen
from sparsemble._design.pipeline import Pipeline
from sparsemble._design.scaling import standardise
from sparsemble._design.spectra import Spectrum
from sparsemble._design.transforms import Bounded
from sparsemble._design.unusual import UsualRows
from sparsemble._estimator.compact import CompactRows, compact_cells
from sparsemble._estimator.inputs import as_frame, as_matrix, infinite_cell, refuse_infinite, with_text_names
from sparsemble._outcomes import Outcome, Response, read_exposure
from sparsemble._settings import list_names, spelt
from sparsemble._text import enumerate_names
from sparsemble._typing import Bools, Floats, Ints, TableLike
from sparsemble._validation.conformal import Noise
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning

# The mean fourth power of an exponential column, once standardised. A normal one has 3.
_HEAVY_TAILS = 9.0


@dataclass(frozen=True)
class TrainingFacts:
    """The range of what each of the models' coefficients multiplied, and the facts about the outcome.

    `bounded` lists the columns whose outlying cells are clipped, so that one cannot decide a prediction.
    """

    lowest: Floats
    highest: Floats
    outcome: Mapping[str, float]
    bounded: Ints
    # The numbers of columns whose gaps were "declared" low or found "low", and of those with either sign.
    gaps: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, used: Floats, response: Response, may_bound: Bools, gaps: Mapping[str, float]) -> Self:
        """Return the facts of the rows that have weight, given the models' own columns."""
        rows, counts = response.counted, response.weights[:, np.newaxis] > 0
        facts = {one.name: one.value for one in response.outcome.describe(response.take(rows))}
        candidates = np.flatnonzero(may_bound)
        squares = standardise(used[:, candidates], rows, response.weights)[0] ** 2
        return cls(
            used.min(axis=0, where=counts, initial=np.inf),
            used.max(axis=0, where=counts, initial=-np.inf),
            {"rows": float(len(rows))} | {name: value for name, value in facts.items() if np.isfinite(value)},
            candidates[response.shares[rows] @ squares**2 > _HEAVY_TAILS],
            gaps,
        )

    def within_bounds(self, used: Floats) -> Floats:
        """Return new rows of the models' own columns, with the outlying cells clipped."""
        if not len(places := self.bounded):
            return used
        clipped = used.copy()
        clipped[:, places] = Bounded().apply(
            used[:, places], np.array([self.lowest, self.highest])[:, places]
        )
        return clipped


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedModel:
    """All that it takes to turn a table into predictions, in the order that it is used."""

    encoding: Encoding
    pipeline: Pipeline
    imputer: LowRankImputer
    ensemble: LinearEnsemble
    outcome: Outcome
    training: TrainingFacts
    # The unit of a standardised effect.
    response_scale: float | Floats = 1.0
    # The training table's names for the "target" and the other roles, as far as it had them.
    roles: Mapping[str, str] = field(default_factory=dict)
    # What finds wrong cells in new rows, if the fit was robust.
    screen: CellScreen | None = None
    # What makes prediction intervals, once the model is calibrated.
    noise: Noise | None = None
    # What tells an unusual row, if the model has numeric columns and is not from an earlier release.
    usual: UsualRows | None = None
    spectrum: Spectrum | None = None

    @property
    def column_names(self) -> list[str]:
        """What each coefficient multiplies."""
        return self.pipeline.term_names()

    @property
    def needed_columns(self) -> Ints:
        """The encoding's columns that prediction needs."""
        return self.pipeline.parents(self.ensemble.models.columns)

    @property
    def needed_variables(self) -> Ints:
        """The variables that prediction needs: the used ones, and any that are transformed with them."""
        return np.unique(self.encoding.owners[self.needed_columns])

    @property
    def used_variables(self) -> Ints:
        """The table's variables that have a coefficient, or whose modifiers have."""
        return np.unique(self.encoding.sources[self.encoding.owners[self.ensemble.models.columns]])

    @property
    def variable_use(self) -> Bools:
        """The models x variables matrix of who uses what."""
        models = self.ensemble.models
        use = np.zeros((len(models), len(self.encoding.names)), dtype=bool)
        model, position = np.nonzero(models.coefs.any(axis=1))
        use[model, self.encoding.owners[models.columns[position]]] = True
        return use

    @property
    def column_counts(self) -> Ints:
        """The number of models that use each column."""
        counts, models = np.zeros(len(self.encoding.owners), dtype=np.int64), self.ensemble.models
        counts[models.columns] = models.coefs.any(axis=1).sum(axis=0)
        return counts

    @property
    def coefs(self) -> Floats:
        """The K x columns coefficients of the averaged model."""
        return self.ensemble.average().dense(len(self.encoding.owners))[0]

    @property
    def effect_units(self) -> Floats:
        """`response_scale` as a column, with 1 for a response that is constant."""
        return np.reshape(np.where(self.response_scale, self.response_scale, 1.0), (-1, 1))

    @property
    def averaged_effects(self) -> Floats:
        """The K x columns standardised effects of the averaged model."""
        columns = self.ensemble.models.columns
        used = self.ensemble.effects(self.imputer.scaling.scale[columns])
        effects = np.zeros((len(used), len(self.encoding.owners)))
        effects[:, columns] = used / self.effect_units
        return effects

    @property
    def model_effects(self) -> Floats:
        """The models x K x used columns changes in a score, for one standard deviation of a column."""
        models = self.ensemble.models
        return models.coefs / self.effect_units * self.imputer.scaling.scale[models.columns]

    def matches_by_name(self, frame: pd.DataFrame) -> bool:
        """Return whether columns go by name. Training's count from 0 names nothing among real names."""
        names = self.encoding.inputs.names
        is_count = all(name == str(j) for j, name in enumerate(names))
        return self.encoding.is_named and not (is_count and set(names).isdisjoint(column_names(frame)))

    def design(self, X: TableLike, *, quietly: bool = False, arm: int | None = None) -> Floats:
        """Return the design matrix of new rows, transformed, with its gaps. They may be put in one `arm`."""
        design, absent = self.encoded(X, quietly=quietly, arm=arm)
        return self.pipeline.apply(design, self.needed_columns, absent)

    def encoded(self, X: TableLike, *, quietly: bool = False, arm: int | None = None) -> tuple[Floats, Ints]:
        """Return the same before the pipeline, and the columns that the table lacks."""
        inputs, frame, used = self.encoding.inputs, as_frame(X), self.needed_variables
        names, is_absent = inputs.names, np.zeros(len(inputs.names), dtype=bool)
        used = used if arm is None else used[used != self.encoding.treatment]
        if frame is None:
            frame = pd.DataFrame(X if inputs.levels else as_matrix(X), copy=False)
        elif self.matches_by_name(frame):
            stand_ins = frame.conventions.absent_columns if isinstance(frame, FrameWithConventions) else []
            frame = with_text_names(frame)
            if absent := [names[j] for j in used if names[j] not in frame.columns]:
                self.check_grid(frame)
                raise DataError(
                    f"The model uses columns that the table lacks: {list_names(absent, most=100)}. "
                    "Add them; their cells may be empty where nothing was measured."
                )
            is_absent = ~pd.Index(names).isin(frame.columns.difference(stand_ins, sort=False))
            frame = frame.reindex(columns=names)
        if frame.shape[1] != len(names):
            raise DataError(f"X has {frame.shape[1]} columns, and the model was fitted to {len(names)}.")
        design = as_matrix(inputs.encode(frame, needed=used[:0] if quietly else used))
        # An infinity in a column that no model uses is only a stand-in lost.
        if (infinite := np.isinf(design)).any():
            infinite[:, self.needed_columns] = False
            design = np.where(infinite, np.nan, design)
            refuse_infinite(design, inputs)
        if arm is not None:
            design = np.where(inputs.owners == self.encoding.treatment, arm, design)
            is_absent[self.encoding.treatment] = False
        return design, np.flatnonzero(is_absent[inputs.owners])

    def used_columns(self, X: TableLike) -> Floats:
        """Return the columns that the models use, with their gaps, and any wrong cells, filled."""
        rows = self._as_compact(X)
        return self._used_of(self.design(X)) if rows is None else self._used_of_compact(rows)

    def design_in_batches(self, X: TableLike) -> Iterator[Matrix]:
        """Yield the design whole or, if a compact table must be made dense, a few rows at a time."""
        if (rows := self._as_compact(X)) is None:
            yield self.design(X)
        elif rows.is_in_order and not self.pipeline.steps and not rows.matrix.stores_gaps:
            yield rows.matrix
        else:
            yield from (self.design(part) for _, part in rows.dense_batches(np.arange(len(rows.matrix))))

    def _used_of(self, design: Floats) -> Floats:
        if self.screen is not None:
            design = np.where(self.screen.wrong_cells(self.imputer, design), np.nan, design)
        return self.imputer.fill(design, self.ensemble.models.columns)

    def _used_of_compact(self, rows: CompactRows) -> Floats:
        """Return `used_columns`. Only rows that are needed whole are made dense, a few at a time."""
        used = rows.columns(columns := self.ensemble.models.columns)
        for row, place in np.argwhere(np.isinf(used))[:1]:
            raise infinite_cell(self.encoding.names[columns[place]], used[row, place], row)
        whole = np.flatnonzero(np.isnan(used).any(axis=1) | bool(self.pipeline.steps or self.screen))
        for batch, part in rows.dense_batches(whole):
            used[batch] = self._used_of(self.design(part))
        return used

    def warn_of_wrong_cells(self, X: TableLike) -> None:
        """Name the cells of new rows that prediction needs, and passes over as wrong."""
        if self.screen is None:
            return
        # Whatever else is amiss in the rows is told when they are predicted.
        design, columns = self.design(X, quietly=True), self.ensemble.models.columns
        rows, places = np.nonzero(self.screen.wrong_cells(self.imputer, design)[:, columns])
        if len(rows):
            names = self.column_names
            cells = [
                f"{design[i, j]:.6g} in data row {i + 1} of {names[j]!r}"
                for i, j in zip(rows, columns[places], strict=True)
            ]
            warnings.warn(
                f"Treated as gaps, since the rest of the row contradicts them: {enumerate_names(cells)}. "
                "Correct them or, if they are right, use a model that is not robust.",
                SparsembleWarning,
                stacklevel=2,
            )

    def model_scores(self, X: TableLike, *, tell: bool = False) -> Floats:
        """Return the models x K x rows scores. With `tell`, warn of any cells that were clipped."""
        used = self.used_columns(X)
        clipped = self.training.within_bounds(used)
        if tell and clipped is not used and len(places := np.flatnonzero((clipped != used).any(axis=0))):
            names = self.column_names
            warnings.warn(
                f"Some cells of {list_names([names[j] for j in self.ensemble.models.columns[places]])} are "
                "extreme outliers, and were clipped to within one range of the training values. Check their "
                "units, or fit with a transformation such as the logarithm.",
                SparsembleWarning,
                stacklevel=2,
            )
        return self.ensemble.models.scores_of_used(clipped)

    def scores(self, X: TableLike, *, tell: bool = False) -> Floats:
        """Return the K x rows scores of the ensemble."""
        return self.ensemble.averaged(self.model_scores(X, tell=tell))

    def scores_by_arm(self, X: TableLike) -> tuple[Floats, Floats]:
        """Return the scores were every row a control, and were every row treated."""
        control, treated = (
            self.scores_of_design(self.design(X, quietly=bool(arm), arm=arm)) for arm in (0, 1)
        )
        return control, treated

    def filled_and_bounded(self, design: Floats) -> Floats:
        """Return what the coefficients multiply, in rows that have been through the pipeline."""
        return self.training.within_bounds(self._used_of(design))

    def scores_of_design(self, design: Floats) -> Floats:
        """Return the K x rows scores of such rows."""
        return self.ensemble.average().scores_of_used(self.filled_and_bounded(design))[0]

    def distances(self, X: TableLike) -> Floats:
        """Return the rows x 2 Q and T² of new rows, as multiples of their limits."""
        if self.usual is not None:
            return self.usual.distances(self._columns_of(X, self.usual.columns))
        if self.encoding.is_numeric[self.needed_columns].any():
            raise SettingError(
                "This model's file is from an earlier release, and cannot judge rows. Fit it again."
            )
        return np.zeros((len(self.used_columns(X)), 2))

    def is_unusual(self, X: TableLike) -> Bools:
        """Return whether each row is beyond either limit."""
        return np.asarray(self.distances(X).max(axis=1) > 1)

    def check_grid(self, frame: pd.DataFrame) -> None:
        """Refuse a table whose reason for lacking columns is another wavelength grid."""
        if self.spectrum is not None:
            remedy = "pass sparsemble.interpolate_spectra(X, model)"
            refuse_other_grid(self.encoding.inputs.names, list(frame.columns), remedy)

    def _columns_of(self, X: TableLike, columns: Ints) -> Floats:
        """Return some columns of the design, with their gaps, without making a compact table dense."""
        if not self.pipeline.changes_units and (rows := self._as_compact(X)) is not None:
            return rows.columns(columns)
        return self.design(X, quietly=True)[:, columns]

    def _as_compact(self, X: TableLike) -> CompactRows | None:
        """Return a compact table that has the variables which prediction needs, and for any other None."""
        if self.encoding.levels or self.encoding.treatment is not None or (cells := compact_cells(X)) is None:
            return None
        names = self.encoding.names
        if isinstance(X, pd.DataFrame) and self.matches_by_name(X):
            places = pd.Index(column_names(as_frame(X))).get_indexer(names)
        elif cells.shape[1] == len(names):
            places = np.arange(len(names))
        else:
            return None
        return (
            None
            if (places[self.needed_variables] < 0).any()
            else CompactRows(X, CompactMatrix.of(cells), places)
        )

    def arms(self, X: TableLike) -> Floats:
        """Return 1 for each treated row, 0 for a control, and NaN if that is not known."""
        return self.design(X, quietly=True)[:, self.encoding.owners == self.encoding.treatment][:, 0]

    def check_roles(self, response: Response) -> None:
        """Refuse rows that lack an exposure or strata which training had, or have one that it lacked."""
        self._check_role("exposure", response.offset is not None)
        self._check_role("strata", response.strata is not None)

    def _check_role(self, role: str, is_given: bool) -> None:
        if role in self.roles and not is_given:
            for_rates = ", or 1 for rates" * (role == "exposure")
            raise SettingError(f"The model was fitted with {spelt(role)}. Give the rows' own{for_rates}.")
        if role not in self.roles and is_given:
            raise SettingError(f"The model was fitted with no {spelt(role)}. Leave it out, or fit with it.")

    def exposed(self, scores: Floats, exposure: ArrayLike | None) -> Floats:
        """Return scores with the offset of an exposure, which is needed if and only if training had one."""
        self._check_role("exposure", exposure is not None)
        offset = read_exposure(self.outcome, exposure, scores.shape[-1])
        return scores if offset is None else scores + offset


def without_single_score(values: Floats, axis: int = 0) -> Floats:
    """Return an array as users see it: without its K axis if K is 1."""
    return values.squeeze(axis) if values.shape[axis] == 1 else values


def over_scores(effects: Floats) -> Floats:
    """Return one effect for each column of ... x K x columns: itself, or the root mean square of several."""
    return effects[..., 0, :] if effects.shape[-2] == 1 else np.sqrt(np.mean(effects**2, axis=-2))
