"""The base selectors. Each works alone on a whole table, or inside `RandomSubsetSelector`."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LassoCV
from sklearn.utils.validation import check_is_fitted

from sparsemble._design.ensemble import LinearEnsemble
from sparsemble._families import read_response
from sparsemble._parallel import one_blas_thread, task_seeds
from sparsemble._settings import check_choice, check_integer, check_number
from sparsemble._solvers.selection.coefficients import pooled_model
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._solvers.selection.knockoffs import knockoff_filter, model_x_entries, signed_max
from sparsemble._solvers.selection.rules import KnockoffRule, LassoRule, Rule, StepwiseRule
from sparsemble._solvers.selection.subsets import as_instances
from sparsemble._typing import Bools, Ints, RandomState, TableLike
from sparsemble._validation.splits import make_splits
from sparsemble.exceptions import DataError, SettingError
from sparsemble.selection._base import TableSelector

# Stepwise search holds every cross-product: 200 MB at this many columns.
_MAX_STEPWISE_COLUMNS = 5000


class SingleSelector(TableSelector):
    """Runs one selection procedure once. Gaps get their conditional means, with no use of the response."""

    @abstractmethod
    def _rule(self) -> Rule:
        """Check the settings, and return the procedure in the form that subsets need."""

    @abstractmethod
    def _select(self, design: SelectionDesign, seed: int) -> Bools:
        """Return which of the free variables of a complete table are selected."""

    def fit(self, X: TableLike, y: Any) -> Self:
        """Select variables on the whole table, and estimate their coefficients.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The variables, which may have gaps. A data frame may have categorical columns.
        y : array-like of shape (n_samples,)
            The response, with no gaps. One with two values is coded 0/1 and modelled linearly.

        Returns
        -------
        self
        """
        rule, (seed,) = self._rule(), task_seeds(getattr(self, "random_state", 0), 1)
        matrix, response = self._read_training_data(X, y)
        with one_blas_thread:
            filled = self._imputer.fill(matrix)
            design = SelectionDesign.build(filled, response.values, self._recipe, np.empty(0, dtype=np.int64))
            self.support_ = np.zeros(self.n_features_in_, dtype=bool)
            if design.offers_choice:
                refuse_too_few_variables(rule, len(design.free))
                self.support_[design.free] = self._select(design, seed)
            model = pooled_model(design, np.flatnonzero(self.support_), seed)
        self._keep(self._recipe, self._imputer, LinearEnsemble.equally_weighted(model), response, filled)
        return self

    def _apply_rule(self, design: SelectionDesign, rng: np.random.Generator) -> Bools | None:
        """Judge all the variables as one subset. Return None if it cannot be fitted."""
        fitted, selected = self._rule().apply(as_instances(design, design.free[np.newaxis], False), rng)
        return selected[0] if fitted[0] else None

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_.copy()

    def _ranking(self) -> Ints:
        return np.argsort(~self.support_, kind="stable")


def refuse_too_few_variables(rule: Rule, count: int) -> None:
    """Raise an error if the rule could never select any of that many variables."""
    if count < rule.min_variables:
        raise SettingError(
            f"Knockoffs with offset=1 select at least {rule.min_variables} variables or none at this fdr, "
            f"and would choose among {count}. Use offset=0, a higher fdr, or more variables at a time."
        )


class LassoSelector(SingleSelector):
    """Select the variables that the lasso keeps at the penalty with the least cross-validated error.

    A factor is selected if any of its contrasts is. Used alone, this keeps many false variables.

    Parameters
    ----------
    cv : int, default=5
        The number of folds.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the folds. Inside `RandomSubsetSelector`, that selector's seed is used.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        Whether each variable is selected.
    coef_, intercept_, coef_names_, used_features_
        The linear model refitted on the selected variables, in original units.
    """

    def __init__(self, *, cv: int = 5, random_state: RandomState = None) -> None:
        self.cv = cv
        self.random_state = random_state

    def _rule(self) -> LassoRule:
        return LassoRule(check_integer("cv", self.cv, low=2))

    def _select(self, design: SelectionDesign, seed: int) -> Bools:
        X, y = design.table.columns.T, design.table.y
        lasso = LassoCV(
            cv=make_splits(self.cv, read_response(y, len(y), family="gaussian"), random_state=seed),
            max_iter=10_000,
        )
        return np.isin(design.free, design.owners[lasso.fit(X, y).coef_ != 0])


class StepwiseSelector(SingleSelector):
    """Add or drop one variable at a time, from the empty model, while an information criterion falls.

    A model has at most half as many columns as there are rows. Alone, it takes up to 5,000 columns.

    Parameters
    ----------
    criterion : {"bic", "aic"}, default="bic"
        The criterion. AIC keeps about one in six of the variables that do not matter.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        Whether each variable is selected.
    coef_, intercept_, coef_names_, used_features_
        The linear model refitted on the selected variables, in original units.
    """

    def __init__(self, *, criterion: str = "bic") -> None:
        self.criterion = criterion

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


class KnockoffSelector(SingleSelector):
    """Select the variables that enter the lasso path well before artificial copies of them.

    The knockoffs are equicorrelated and fixed-X. Alone, with fewer than 2p + 1 rows or with collinear
    columns, it uses Gaussian model-X knockoffs from a shrunk estimate of the correlations instead.

    Parameters
    ----------
    fdr : float, default=0.1
        The target false discovery rate.
    offset : {0, 1}, default=0
        1 gives knockoff+. With fixed-X knockoffs, complete data and a Gaussian linear model, that holds
        the false discovery rate at `fdr`, but selects at least ``1 / fdr`` variables or none. 0 is more
        liberal, and has no such guarantee.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the knockoffs. Inside `RandomSubsetSelector`, that selector's seed is used.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        Whether each variable is selected.
    construction_ : {"fixed-X", "model-X"}
        The kind of knockoffs used. It is absent if no variable or response varies.
    coef_, intercept_, coef_names_, used_features_
        The linear model refitted on the selected variables, in original units.
    """

    def __init__(self, *, fdr: float = 0.1, offset: int = 0, random_state: RandomState = None) -> None:
        self.fdr = fdr
        self.offset = offset
        self.random_state = random_state

    def _rule(self) -> KnockoffRule:
        fdr = check_number("fdr", self.fdr, high=1, strict=True)
        return KnockoffRule(fdr, check_integer("offset", self.offset, low=0, high=1))

    def _select(self, design: SelectionDesign, seed: int) -> Bools:
        rule, table, rng = self._rule(), design.table, np.random.default_rng(seed)
        has_rows = design.n_rows >= rule.rows_needed(len(table.columns), 0)
        if has_rows and (selected := self._apply_rule(design, rng)) is not None:
            self.construction_ = "fixed-X"
            return selected
        self.construction_ = "model-X"
        entries, bounds = model_x_entries(table.columns.T, table.y, rng), np.unique(table.starts)
        return knockoff_filter(signed_max(entries[np.newaxis], bounds[np.newaxis]), rule.fdr, rule.offset)[0]
