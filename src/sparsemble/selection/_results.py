"""What a fitted selector found, as the typed record that its summary, the report and the terminal read.

A field holds the selector's fitted attribute of that name, less the underscore. Those attributes are what a
model file keeps. A method has only some of the parts.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.fitted import FittedModel
from sparsemble._estimator.summary import by_score, intercept_columns, terms_column, variables_table
from sparsemble._losses import safe_exp
from sparsemble._typing import Bools, Floats, Ints

if TYPE_CHECKING:
    from sparsemble.selection._base import TableSelector

_NONE: Ints = np.empty(0, dtype=np.int64)


class Frequencies(NamedTuple):
    """The results of a subset selector."""

    selection_frequencies: Floats
    threshold: float
    monte_carlo_errors: Floats
    clusters: list[Ints]
    cluster_probabilities: Floats
    running_variables: Ints
    running_frequencies: Floats
    running_steps: Ints
    unsettled_variables: Ints = _NONE
    expected_false_share: float | None = None


class SubsetCounts(NamedTuple):
    """The tallies of random subsets."""

    n_fitted: Ints
    n_failed: int
    n_rows_used: Floats | None = None


class PermutationTest(NamedTuple):
    """The test of whether any variable matters."""

    p_value: float
    p_value_is_exact: bool
    permuted_maxima: Floats
    noise_level: float


class Effects(NamedTuple):
    """Each coefficient's mean over the sampled models, and its interval."""

    posterior_means: Floats
    posterior_intervals: Floats


@dataclass(frozen=True, kw_only=True)
class SelectionResults:
    """The results of any selector, and what its settings say of them."""

    model: FittedModel
    support: Bools
    fdr: float | None
    is_threshold_tuned: bool
    is_latent_asked: bool
    has_transforms: bool
    frequencies: Frequencies | None
    counts: SubsetCounts | None
    test: PermutationTest | None
    effects: Effects | None
    adjusted_for: Bools
    missing_shares: Floats
    n_gross_cells: Ints | None = None
    n_subjects: int | None = None
    subjects_averaged: bool = False
    likelihood: str | None = None
    construction: str | None = None
    guarantee: str | None = None
    e_values: Floats | None = None

    @classmethod
    def of(cls, selector: "TableSelector") -> Self:
        """Return the record of a fitted or loaded selector."""

        def attributes(*names: str) -> dict[str, Any]:
            return {name: getattr(selector, f"{name}_") for name in names if hasattr(selector, f"{name}_")}

        def part(kind: Any) -> Any:
            return kind(**found) if (found := attributes(*kind._fields)) else None

        settings = selector.get_params(deep=False)
        return cls(
            model=fitted_model(selector),
            support=selector._selected(),
            fdr=settings.get("fdr"),
            is_threshold_tuned=settings.get("threshold") == "cv",
            is_latent_asked=settings.get("likelihood") == "latent",
            has_transforms=bool(settings["transforms"]) or settings["treatment"] is not None,
            frequencies=part(Frequencies),
            counts=part(SubsetCounts),
            test=part(PermutationTest),
            effects=part(Effects),
            **attributes(*(field.name for field in fields(cls) if field.name != "support")),
        )

    def names(self, chosen: Bools | Ints) -> list[str]:
        """Return the names of the variables that a mask or some positions pick."""
        return list(np.array(self.model.encoding.names, dtype=object)[chosen])

    @cached_property
    def table(self) -> pd.DataFrame:
        """The variables table."""
        model, support, adjusted = self.model, self.support, self.adjusted_for
        figures = {"selected": support, "missing_share": self.missing_shares, **self._evidence()}
        strengths = figures.get("frequency", figures.get("e_value", np.zeros(len(support))))
        figures["role"] = np.select([adjusted, support], ["adjusted for", "selected"], "not selected")
        coefficients, further = by_score(model, "coefficient", model.coefs), dict[str, Floats]()
        if ratio := model.outcome.ratio_name:
            further |= by_score(model, ratio.replace(" ", "_"), safe_exp(model.coefs))
        if self.effects:
            means, (lower, upper) = self.effects
            # Shrinkage, or another threshold, can take a coefficient outside.
            values = means, np.minimum(lower, model.coefs), np.maximum(upper, model.coefs)
            for name, column in zip(("posterior_mean", "lower_95", "upper_95"), values, strict=True):
                further |= by_score(model, name, np.atleast_2d(column))
        if self.has_transforms:
            coefficients = terms_column(model) | coefficients
        order = np.lexsort((-strengths, adjusted, ~support))
        table = variables_table(model.encoding, order, figures, coefficients | further)
        leading = [name for name in ("variable", "level", "frequency", "selected") if name in table]
        rest = [name for name in figures if name not in leading]
        return table[[*leading, *coefficients, *rest, *further]].assign(**intercept_columns(model))

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """The rows of the table that are variables, and were free to be selected."""
        return self.table[(self.table["level"] == "") & (self.table["role"] != "adjusted for")]

    @property
    def n_selected(self) -> int:
        """The number of those that are selected."""
        return int(self.candidates["selected"].sum())

    @property
    def selected_clusters(self) -> list[pd.DataFrame]:
        """The members of each cluster that is selected, the most probable cluster first."""
        clusters = self.candidates.groupby("cluster") if self.frequencies else []
        return [members for _, members in clusters if members["selected"].any()]

    def _evidence(self) -> dict[str, Any]:
        columns: dict[str, Any] = {} if self.e_values is None else {"e_value": self.e_values}
        if found := self.frequencies:
            numbers, probabilities = np.full((2, len(self.support)), np.nan)
            for index, members in enumerate(found.clusters):
                numbers[members], probabilities[members] = index + 1, found.cluster_probabilities[index]
            columns["frequency"] = found.selection_frequencies
            columns["monte_carlo_error"] = found.monte_carlo_errors
            columns["cluster"] = pd.array(numbers, dtype="Int64")
            columns["cluster_probability"] = probabilities
        if self.counts and self.counts.n_rows_used is not None:
            columns["rows_used"] = self.counts.n_rows_used
        return columns
