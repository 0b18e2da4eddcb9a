"""Random-subset selection, as published by Audigier and Bar-Hen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from sparsemble._design.problem import TrainingData
from sparsemble._outcomes import Response
from sparsemble._parallel import run_tasks, task_seeds
from sparsemble._settings import check_choice, check_integer
from sparsemble._solvers.selection.chains import checkpoints
from sparsemble._solvers.selection.clusters import Similarity
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._solvers.selection.intercepts import decorrelated
from sparsemble._solvers.selection.subsets import (
    CustomRule,
    KnockoffRule,
    Rule,
    as_instances,
    complete_rows,
    draw_subsets,
    judge_subsets,
)
from sparsemble._typing import Bools, Ints
from sparsemble.exceptions import DataError, SettingError
from sparsemble.selection._frequencies import FrequencySelector, Run
from sparsemble.selection._knockoff import KnockoffSelector
from sparsemble.selection._planning import plan_n_subsets, plan_subset_size
from sparsemble.selection._single import LassoSelector, SingleSelector, StepwiseSelector

_BASE_SELECTORS = {"lasso": LassoSelector, "knockoff": KnockoffSelector, "stepwise": StepwiseSelector}
# The most subsets in one task, so that it takes well under a second.
_COMPILED_TASK = 2000
_CUSTOM_TASK = 25


@dataclass(kw_only=True, repr=False, eq=False)
class RandomSubsetSelector(FrequencySelector):
    """Apply a selection procedure to many small random subsets of the variables, and count its choices.

    A variable's frequency is the share of its subsets in which it was selected. Small subsets need few
    rows and are easy to impute. The ensemble does not inherit the error rate of its procedure: a variable
    that is correlated with a relevant one stands in for it wherever that one is absent. For correlated
    variables, use `ConditionedSubsetSelector`.

    The built-in procedures are least squares. Counts and times enter as the normal scores of their ranks.
    Several classes are each set against the rest, and a variable keeps its highest frequency.

    Parameters
    ----------
    selector : {"lasso", "knockoff", "stepwise"}, selector or callable, default="lasso"
        The procedure: a name, a configured `LassoSelector`, `KnockoffSelector` or `StepwiseSelector`, any
        scikit-learn selector, or a function of ``(X, y)`` that returns a boolean mask or column
        positions. X is standardised and complete. A subset on which it raises ValueError has failed.
    subset_size : int, optional
        The number k of variables in a subset, reduced to their number if that is smaller. By default the
        largest, up to 10, that `plan_subset_size` allows for these rows and gaps.
    n_subsets : int, optional
        The number B of subsets. By default `plan_n_subsets`, which draws each variable over 100 times.
    threshold : float or "cv", default=0.95
        A variable is selected if its frequency is above this. A number can be changed after `fit`.
        "cv" chooses it by the cross-validated error of prediction.
    missing : {"impute", "complete_case"}, default="impute"
        Within each subset, draw the gaps from a Gaussian model of its variables and the response, or
        leave out the rows that have a gap.
    always_include, n_permutations, transforms, gaps, treatment, family, positive, cv, n_jobs, random_state
        As in `ConditionedSubsetSelector`. Variables in `always_include` join every subset, unpenalised.

    Attributes
    ----------
    selection_frequencies_ : ndarray of shape (n_features,)
        ``n_selected_ / n_fitted_``. It is 0 for a variable that was never judged, such as a constant.
    n_drawn_, n_fitted_, n_selected_ : ndarray of shape (n_features,)
        The number of subsets that held each variable, of those that could be fitted, and of those that
        selected it.
    n_rows_used_ : ndarray of shape (n_features,)
        With ``missing="complete_case"``, the mean number of rows in each variable's fitted subsets.
    n_failed_ : int
        The number of subsets that could not be fitted.
    subset_size_, n_subsets_ : int
        The values of k and B in use.
    monte_carlo_errors_ : ndarray of shape (n_features,)
        The binomial standard error of each frequency.
    running_frequencies_ : ndarray of shape (n_checkpoints, n_traced)
        The frequencies of `running_variables_`, the 100 most frequent, after `running_steps_` subsets.
    clusters_, cluster_probabilities_
        Always empty: near-duplicates seldom meet in a subset, so each keeps its full frequency.
    p_value_, p_value_is_exact_, permuted_maxima_, noise_level_, threshold_, cv_results_, best_index_
        As in `ConditionedSubsetSelector`.
    coef_, intercept_, coef_names_, used_features_, missing_shares_, adjusted_for_, classes_
        Likewise.

    References
    ----------
    V. Audigier and A. Bar-Hen, "An ensemble learning method for variable selection", Journées de la
    statistique, 2018.
    """

    selector: Any = "lasso"
    subset_size: int | None = None
    n_subsets: int | None = None
    threshold: float | str = 0.95
    missing: str = "impute"

    def _built_in_rule(self) -> Rule | None:
        selector = self.selector
        if isinstance(selector, str):
            selector = _BASE_SELECTORS[check_choice("selector", selector, _BASE_SELECTORS)]()
        return selector._rule() if isinstance(selector, SingleSelector) else None

    @property
    def _procedure(self) -> str:
        return (self._built_in_rule() or CustomRule).description

    def _rule(self, response: Response) -> Rule:
        if rule := self._built_in_rule():
            return rule
        selector = self.selector
        if isinstance(selector, type) or not (hasattr(selector, "get_support") or callable(selector)):
            raise SettingError(
                f"selector is {selector!r}; give 'lasso', 'knockoff', 'stepwise', a function of (X, y), or a "
                "selector object with get_support. Wrap a regressor in SelectFromModel."
            )
        return CustomRule(selector, response.outcome.as_target(response))

    def _plan(self, design: SelectionDesign, rule: Rule, impute: bool) -> tuple[int, int]:
        """Return the size and number of the subsets, or refuse settings that could select nothing."""
        size = None if self.subset_size is None else check_integer("subset_size", self.subset_size)
        count = None if self.n_subsets is None else check_integer("n_subsets", self.n_subsets)
        if not design.offers_choice:
            return 0, 0
        n_free, n_forced = len(design.free), int(design.widths[design.forced].sum())
        if size is None:
            size = max(_default_size(design, rule, impute, n_forced), rule.min_variables)
        size = min(size, n_free)
        rule.check_size(size)
        narrowest = int(np.sort(design.widths[design.free])[:size].sum())
        available = design.n_rows if impute else _most_complete_rows(design, size)
        if available < (needed := rule.rows_needed(narrowest, n_forced)):
            raise SettingError(
                f"This selector needs {needed} rows for subsets of {size}, and none can have more than "
                f"{available}{'' if impute else ' complete rows'}. Use smaller subsets or another selector."
            )
        return size, count or plan_n_subsets(n_free, size)

    def _measure(self, data: TrainingData, seed: int) -> Run:
        design = SelectionDesign.build(data)
        rule = self._rule(design.response)
        impute = check_choice("missing", self.missing, ("impute", "complete_case")) == "impute"
        size, count = self._plan(design, rule, impute)
        rng = np.random.default_rng(seed)
        subsets = draw_subsets(design.free, size, count, rng) if count else np.empty((0, 0), dtype=np.int64)
        steps = checkpoints(count, 0)
        parts = [design] if isinstance(rule, CustomRule) else decorrelated(design).for_each_response()
        outcomes = [self._judge(part, rule, impute, subsets, seed) for part in parts]
        fitted = np.all([could_fit for could_fit, _ in outcomes], axis=0)
        if count and not fitted.any():
            _explain_failure(design, rule, impute, subsets, rng)

        n_variables = len(design.widths)
        n_fitted = np.zeros(n_variables, dtype=np.int64)
        tallies = np.zeros((len(parts), n_variables), dtype=np.int64)
        running = np.empty((len(steps), n_variables))
        for checkpoint, part in enumerate(map(slice, [0, *steps], steps)):
            n_fitted += np.bincount(subsets[part][fitted[part]].ravel(), minlength=n_variables)
            for tally, (_, selected) in zip(tallies, outcomes, strict=True):
                tally += np.bincount(
                    subsets[part][selected[part] & fitted[part, None]], minlength=n_variables
                )
            running[checkpoint] = tallies.max(axis=0) / np.maximum(n_fitted, 1)

        def keep() -> None:
            self.subset_size_, self.n_subsets_, self.n_failed_ = size, count, int(count - fitted.sum())
            self.n_drawn_ = np.bincount(subsets.ravel(), minlength=n_variables)
            self.n_fitted_, self.n_selected_ = n_fitted, tallies.max(axis=0)
            if not impute:
                rows = np.repeat(complete_rows(design, subsets[fitted]), size)
                totals = np.bincount(subsets[fitted].ravel(), rows, n_variables)
                self.n_rows_used_ = totals / np.maximum(n_fitted, 1)

        errors = np.sqrt(running[-1] * (1 - running[-1]) / np.maximum(n_fitted, 1))
        return Run(design, running, steps, errors, keep)

    def _judge(
        self, design: SelectionDesign, rule: Rule, impute: bool, subsets: Ints, seed: int
    ) -> tuple[Bools, Bools]:
        """Return which subsets could be fitted, and which variables of each were selected."""
        is_custom = isinstance(rule, CustomRule)
        prefer: Literal["threads", "processes"] = "processes" if is_custom else "threads"
        most = _CUSTOM_TASK if is_custom else max(_COMPILED_TASK * 200 // max(design.n_rows, 200), 1)
        parts = np.array_split(subsets, max(-(-len(subsets) // most), 8))
        tasks = list(zip(parts, task_seeds(seed, len(parts)), strict=True))
        shared = (design, rule, impute)
        outcomes = run_tasks(
            judge_subsets, tasks, shared=shared, n_jobs=self.n_jobs, label="Subsets", prefer=prefer
        )
        fitted, selected = zip(*outcomes, strict=True)
        return np.concatenate(fitted), np.concatenate(selected)

    def _warnings(self, design: SelectionDesign) -> Iterator[str]:
        yield from super()._warnings(design)
        if not self.n_permutations:
            yield from self._noise_warning(design)
        if design.data.subjects is not None and not self._built_in_rule():
            yield (
                "Your own selector takes a subject's rows as independent, and so overstates the evidence. "
                "The built-in ones allow for the groups."
            )
        if self.n_failed_ > 0.1 * self.n_subsets_:
            yield (
                f"{self.n_failed_:,} of {self.n_subsets_:,} subsets could not be fitted, and do not count. "
                "Smaller subsets fail less often."
            )
        if self.n_subsets_ and (unseen := np.count_nonzero(self.n_fitted_[design.free] == 0)):
            yield (
                f"{unseen:,} of the variables were in no subset that could be fitted, and have frequency 0. "
                "Use more subsets, or smaller ones."
            )
        if _look_like_proxies(design, design.free[self._selected()[design.free]]):
            yield (
                "The selected variables are correlated with one another, so many may only stand in for the "
                "few that matter. Conditioned subset selection tells them apart."
            )


def _default_size(design: SelectionDesign, rule: Rule, impute: bool, n_forced: int) -> int:
    first_columns = design.table.starts[design.free]
    missing_rate = float(np.diff(design.table.gap_starts)[first_columns].mean()) / design.n_rows
    rows_per_variable = int(np.ceil(design.widths[design.free].mean())) * (1 + isinstance(rule, KnockoffRule))
    size = plan_subset_size(
        max(design.n_rows - n_forced, 1), missing_rate, rows_per_variable=rows_per_variable
    )
    # Imputation can do without complete rows, and one variable alone is no subset.
    return max(size, 2) if impute and design.has_gaps else size


def _most_complete_rows(design: SelectionDesign, size: int) -> int:
    """Return the number of rows that have the forced variables and at least `size` others."""
    observed = ~np.isnan(design.table.columns)
    forced, free = (observed[design.table.starts[variables]] for variables in (design.forced, design.free))
    return int(np.count_nonzero(forced.all(axis=0) & (free.sum(axis=0) >= size)))


def _explain_failure(
    design: SelectionDesign, rule: Rule, impute: bool, subsets: Ints, rng: np.random.Generator
) -> None:
    """Raise an error that says why no subset could be fitted."""
    cause = "They have too few complete rows, or collinear columns."
    if isinstance(rule, CustomRule):
        instances = as_instances(design, subsets[:1], impute)
        try:
            rule.select(instances, instances.columns[0], rng)
        except ValueError as error:
            cause = f"The first failed with: {error}"
    remedy = "Use smaller subsets or another selector" + ("." if impute else ", or impute the gaps.")
    raise DataError(f"None of the {len(subsets):,} subsets could be fitted. {cause} {remedy}")


def _look_like_proxies(design: SelectionDesign, selected: Ints) -> bool:
    """Return whether most selected variables are correlated with another, well beyond chance."""
    if len(selected) < 4:
        return False
    sample = selected[:: -(-len(selected) // 100)]
    similarity = Similarity(design, sample)
    nearest = [np.delete(similarity.to(variable), index).max() for index, variable in enumerate(sample)]
    chance = np.sqrt(2 * np.log(len(sample)) / design.n_rows)
    return bool(np.median(nearest) > max(0.3, 1.25 * chance))
