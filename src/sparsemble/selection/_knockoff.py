"""The knockoff filter: the one selector that can bound the false discovery rate."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.problem import TrainingData
from sparsemble._parallel import run_tasks, task_seeds
from sparsemble._settings import check_integer, check_number, list_names
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._solvers.selection.knockoffs import (
    FixedX,
    ModelX,
    copies,
    e_value_filter,
    e_values,
    knockoff_filter,
    knockoff_statistics,
    model_x_entries,
    poorly_mimicked,
    signed_max,
)
from sparsemble._solvers.selection.likelihood import looks_normal, scaled_residuals
from sparsemble._solvers.selection.subsets import KnockoffRule
from sparsemble._typing import Bools, Ints, RandomState
from sparsemble.selection._single import SingleSelector

_NO_BOUND = "The false discovery rate has no bound here: "
_FIXED_X = "if the response is linear in the variables, with independent normal noise of one variance."
_MODEL_X = (
    "whatever the response's model, if the rows are independent, any gaps fall at random, and the variables "
    "follow the model that the knockoffs were drawn from. That model was estimated from this table, so the "
    "bound is approximate."
)


@dataclass(kw_only=True, repr=False, eq=False)
class KnockoffSelector(SingleSelector):
    """Select the variables that do clearly better than artificial copies of them.

    This is the knockoff+ filter, which holds the false discovery rate at `fdr` under the assumptions in
    `guarantee_`, and selects at least ``1 / fdr`` variables or none. It compares each variable with its
    knockoff by the sampler of `ConditionedSubsetSelector`, and combines several draws through e-values.

    With ``offset=0``, or inside `RandomSubsetSelector`, it takes one draw of equicorrelated knockoffs and
    compares where they enter the lasso path. That has no bound.

    Parameters
    ----------
    fdr : float, default=0.1
        The target false discovery rate.
    offset : {0, 1}, optional
        1 gives knockoff+, and is the default. 0 is more liberal, and warns of that. Inside
        `RandomSubsetSelector` the default is 0, as in the published method.
    n_draws : int, default=10
        The draws of knockoffs that knockoff+ combines. With more, the list depends less on the seed.
    always_include : sequence of str or int, optional
        Variables to adjust for, by name or position, when used alone.
    transforms, gaps, treatment, family, positive
        As in `ConditionedSubsetSelector`.
    n_jobs : int, optional
        The number of draws run at once. It does not change the result.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the knockoffs. Inside `RandomSubsetSelector`, that selector's seed is used.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        Whether each variable is selected.
    guarantee_ : str
        The bound and its assumptions, or why there is none. Like the next three, it is absent if no
        variable or response varies.
    construction_ : {"fixed-X", "model-X"}
        The kind of knockoffs. Fixed-X needs 2p + 1 rows and no collinear columns and, for knockoff+, no
        gaps, groups or weights, and normal noise.
    e_values_ : ndarray of shape (n_features,)
        For knockoff+, each variable's mean e-value. A list of k variables needs ``p / (k * fdr)`` of each.
    likelihood_ : str
        For knockoff+, the sampler's model of the response.
    coef_, intercept_, coef_names_, used_features_
        The family's model, refitted on the selected variables, in original units.
    """

    fdr: float = 0.1
    offset: int | None = None
    n_draws: int = 10
    always_include: Any = None
    n_jobs: int | None = None
    random_state: RandomState = None

    def _rule(self) -> KnockoffRule:
        fdr = check_number("fdr", self.fdr, high=1, strict=True)
        check_integer("n_draws", self.n_draws)
        return KnockoffRule(fdr, check_integer("offset", self.offset or 0, low=0, high=1))

    def _prepare(self, data: TrainingData) -> tuple[SelectionDesign, LowRankImputer]:
        if self.offset == 0:
            return super()._prepare(data)
        clipped = data.clipped()
        self.n_gross_cells_ = clipped.n_clipped
        return SelectionDesign.build(clipped), LowRankImputer.fit(clipped.X)

    def _choose(self, design: SelectionDesign, seed: int) -> Bools:
        if self.offset != 0:
            return self._knockoff_plus(design, seed)
        self._lose_guarantee(["offset is 0. Leave it out for knockoff+."])
        return super()._choose(design, seed)

    def _select(self, design: SelectionDesign, seed: int) -> Bools:
        rule, rng = self._rule(), np.random.default_rng(seed)
        free, forced = (design.table.columns[design.columns_of(v)].T for v in (design.free, design.forced))
        has_rows = design.n_rows >= rule.rows_needed(free.shape[1], forced.shape[1])
        if has_rows and (selected := self._apply_rule(design, rng)) is not None:
            self.construction_ = FixedX.name
            return selected
        self.construction_ = ModelX.name
        entries = model_x_entries(free, design.table.y[0], forced, rng)[np.newaxis]
        bounds = np.append(0, np.cumsum(design.widths[design.free]))[np.newaxis]
        return knockoff_filter(signed_max(entries, bounds), rule.fdr, rule.offset)[0]

    def _knockoff_plus(self, design: SelectionDesign, seed: int) -> Bools:
        # Knockoffs are of the rows as they were observed. The weights enter only their statistics.
        is_weighted = design.response.is_weighted
        design, outcome, fdr = (
            design.by_row if is_weighted else design,
            design.response.outcome,
            self._rule().fdr,
        )
        is_tall = not (design.has_gaps or design.level_codes) and design.n_rows > 2 * len(
            design.table.columns
        )
        fixed = FixedX.of(design) if is_tall else None
        construction = fixed if fixed and self._has_normal_noise(design) else ModelX.of(design)
        # Only the response may choose the likelihood: the variables would know it, and their knockoffs not.
        is_normal = isinstance(construction, FixedX) or (
            outcome.may_be_normal and looks_normal(design.table.y[0])
        )
        latent = None if is_normal or is_weighted else outcome.latent(design.response)
        latent = None if latent is None or latent.is_observed else latent
        *seeds, check_seed = task_seeds(seed, self.n_draws + 1)
        shared = (design, construction, latent)
        draws = run_tasks(knockoff_statistics, seeds, shared=shared, n_jobs=self.n_jobs, label="Knockoffs")
        self.e_values_ = np.zeros(len(design.widths))
        self.e_values_[design.free] = e_values(np.array(list(draws)), fdr)
        self.construction_, self.likelihood_ = (
            construction.name,
            design.least_squares_name if latent is None else latent.name,
        )
        selected = e_value_filter(self.e_values_[design.free], fdr)
        assumptions = _FIXED_X if isinstance(construction, FixedX) else _MODEL_X
        self.guarantee_ = f"The false discovery rate is at most {fdr:g}, {assumptions}"
        if isinstance(construction, ModelX):
            suspect = poorly_mimicked(design, construction, design.free[selected], check_seed)
            self._lose_guarantee(_broken_assumptions(design, is_tall and not fixed, suspect))
        return selected

    def _has_normal_noise(self, design: SelectionDesign) -> bool:
        """Judge by the residuals of all the columns, which say nothing of which ones matter."""
        is_plain = design.data.subjects is None and not (
            self.n_gross_cells_.any() or design.response.is_weighted
        )
        return (
            is_plain
            and design.response.outcome.may_be_normal
            and looks_normal(scaled_residuals(design, design.narrow))
        )

    def _lose_guarantee(self, causes: list[str]) -> None:
        if causes:
            self.guarantee_ = _NO_BOUND + " Also, ".join(causes)

    def _warnings(self, design: SelectionDesign) -> Iterator[str]:
        if not design.offers_choice:
            return
        if self.guarantee_.startswith(_NO_BOUND):
            yield self.guarantee_
        if self.offset != 0 and not self.support_[design.free].any():
            yield (
                f"At a rate of {self.fdr:g}, knockoff+ selects at least "
                f"{KnockoffRule(self.fdr, 1).min_variables} variables or none, so it could not have found "
                "fewer. If only a few may matter, raise the rate or use conditioned subset selection."
            )


def _broken_assumptions(design: SelectionDesign, is_collinear: bool, suspect: Ints) -> list[str]:
    """Return each reason to distrust model-X knockoffs, with its remedy."""
    names, causes, copied = np.array(design.data.encoding.names, dtype=object), [], copies(design)
    if design.data.subjects is not None:
        causes.append("the rows of a subject are not independent. Give one row for each subject.")
    if design.response.entries is not None:
        causes.append(
            "a variable may tell when a row entered, and not its hazard. Use conditioned selection."
        )
    if len(copied):
        causes.append(
            f"some variables are copies of one another: {list_names(names[copied])}. Keep one of each."
        )
    elif is_collinear:
        causes.append("some variables are sums of multiples of others. Drop one of each such set.")
    if len(suspect := np.setdiff1d(suspect, copied)):
        causes.append(
            "the knockoffs do not mimic how close these are to other variables: "
            f"{list_names(names[suspect])}. Keep one of each set of near-duplicates."
        )
    return causes
