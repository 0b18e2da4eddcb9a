"""The base selectors. Each works alone on a whole table, or inside `RandomSubsetSelector`."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sklearn.linear_model import LassoCV
from sklearn.utils.validation import check_is_fitted

from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.problem import TrainingData
from sparsemble._parallel import task_seeds
from sparsemble._settings import check_choice, check_integer
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._solvers.selection.intercepts import decorrelated
from sparsemble._solvers.selection.subsets import LassoRule, Rule, StepwiseRule, as_instances
from sparsemble._typing import Bools, RandomState
from sparsemble._validation.splits import make_splits
from sparsemble.exceptions import DataError
from sparsemble.selection._base import TableSelector

# Stepwise search holds every cross-product: 200 MB at this many columns.
_MAX_STEPWISE_COLUMNS = 5000


class SingleSelector(TableSelector):
    """Runs a least-squares procedure once for each of the family's linear responses.

    Gaps get their conditional means, with no use of the response.
    """

    @abstractmethod
    def _rule(self) -> Rule:
        """Check the settings, and return the procedure in the form that subsets need."""

    @abstractmethod
    def _select(self, design: SelectionDesign, seed: int) -> Bools:
        """Return which of the free variables of a complete table are selected."""

    def _check_settings(self) -> None:
        self._rule()

    def _fit(self, given: TrainingData) -> SelectionDesign:
        (seed,) = task_seeds(self.get_params().get("random_state", 0), 1)
        design, imputer = self._prepare(given.preprocessed().by_subject())
        self.support_ = np.isin(np.arange(len(given.encoding.names)), given.forced_variables)
        if design.offers_choice:
            self.support_[design.free] = self._choose(design, seed)
        self._keep_model(design, imputer, self.support_, seed)
        return design

    def _warnings(self, design: SelectionDesign) -> Iterator[str]:
        return self._noise_warning(design)

    def _prepare(self, data: TrainingData) -> tuple[SelectionDesign, LowRankImputer]:
        imputer = LowRankImputer.fit(data.X)
        return SelectionDesign.build(replace(data, X=imputer.fill(data.X))), imputer

    def _choose(self, design: SelectionDesign, seed: int) -> Bools:
        parts = decorrelated(design).for_each_response()
        return np.logical_or.reduce([self._select(part, seed) for part in parts])

    def _apply_rule(self, design: SelectionDesign, rng: np.random.Generator) -> Bools | None:
        """Judge all the variables as one subset. Return None if it cannot be fitted."""
        fitted, selected = self._rule().apply(as_instances(design, design.free[np.newaxis], False), rng)
        return selected[0] if fitted[0] else None

    def _selected(self) -> Bools:
        check_is_fitted(self)
        return self.support_.copy()


@dataclass(kw_only=True, repr=False, eq=False)
class LassoSelector(SingleSelector):
    """Select the variables that the lasso keeps at the penalty with the least cross-validated error.

    A factor is selected if any of its contrasts is. Used alone, this keeps many false variables.

    Parameters
    ----------
    cv : int, default=5
        The number of folds.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the folds. Inside `RandomSubsetSelector`, that selector's seed is used.
    transforms, gaps, treatment, family, positive
        As in `ConditionedSubsetSelector`.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        Whether each variable is selected.
    coef_, intercept_, coef_names_, used_features_
        The family's model, refitted on the selected variables, in original units.
    """

    cv: int = 5
    random_state: RandomState = None

    def _rule(self) -> LassoRule:
        return LassoRule(check_integer("cv", self.cv, low=2))

    def _select(self, design: SelectionDesign, seed: int) -> Bools:
        X, y = design.table.columns.T, design.table.y[0]
        lasso = LassoCV(cv=make_splits(self.cv, design.response, random_state=seed), max_iter=10_000)
        return np.isin(design.free, design.owners[lasso.fit(X, y).coef_ != 0])


@dataclass(kw_only=True, repr=False, eq=False)
class StepwiseSelector(SingleSelector):
    """Add or drop one variable at a time, from the empty model, while an information criterion falls.

    A model has at most half as many columns as there are rows. Alone, it takes up to 5,000 columns.

    Parameters
    ----------
    criterion : {"bic", "aic"}, default="bic"
        The criterion. AIC keeps about one in six of the variables that do not matter.
    transforms, gaps, treatment, family, positive
        As in `ConditionedSubsetSelector`.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        Whether each variable is selected.
    coef_, intercept_, coef_names_, used_features_
        The family's model, refitted on the selected variables, in original units.
    """

    criterion: str = "bic"

    def _rule(self) -> StepwiseRule:
        return StepwiseRule(check_choice("criterion", self.criterion, ("bic", "aic")))

    def _select(self, design: SelectionDesign, seed: int) -> Bools:
        if len(design.owners) > _MAX_STEPWISE_COLUMNS:
            raise DataError(
                f"Stepwise search takes up to {_MAX_STEPWISE_COLUMNS:,} columns, and there are "
                f"{len(design.owners):,}. Use RandomSubsetSelector(selector='stepwise')."
            )
        selected = self._apply_rule(design, np.random.default_rng(seed))
        if selected is None:
            raise DataError(
                f"Stepwise search needs at least 4 rows, and there are {design.n_rows}. Add more."
            )
        return selected
