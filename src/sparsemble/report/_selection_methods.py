"""The methods paragraph of a selector's report."""

from typing import Any

from sparsemble._text import count, enumerate_names
from sparsemble.report._methods import software
from sparsemble.report._selection_text import describe_likelihood, describe_rows, names_where
from sparsemble.selection import (
    ConditionedSubsetSelector,
    KnockoffSelector,
    LassoSelector,
    RandomSubsetSelector,
    StepwiseSelector,
)
from sparsemble.selection._random_subset import BASE_SELECTORS


def selection_methods(selector: Any) -> str:
    """Return what was done, in words that a paper can use."""
    method, gaps = _procedure(selector)
    sentences = [
        f"We selected variables by {method}.",
        f"Variables were judged by {describe_likelihood(selector)}.",
    ]
    sentences += describe_rows(selector)
    if adjusted := names_where(selector, selector.adjusted_for_):
        sentences.append(f"Every model was adjusted for {enumerate_names(adjusted, 20)}.")
    if hasattr(selector, "threshold"):
        sentences.append(_cut(selector))
    if hasattr(selector, "p_value_"):
        sentences.append(
            "We tested whether any variable matters by repeating the selection on "
            f"{count(len(selector.permuted_maxima_), 'permuted response')}, and comparing the highest "
            "frequency."
        )
    if selector.missing_shares_.any():
        sentences.append(f"Missing values were {gaps}.")
    return " ".join([*sentences, software(getattr(selector, "random_state", None))])


def _procedure(selector: Any) -> tuple[str, str]:
    """Return the method, and what it does with gaps."""
    drawn = "drawn afresh within each subset, given its variables and the response"
    if isinstance(selector, ConditionedSubsetSelector):
        return (
            "conditioned subset selection, a variant of ensemble variable selection (Audigier and Bar-Hen, "
            "2018) in which each random subset is judged beside the variables selected so far; on complete "
            f"data it is a spike-and-slab Gibbs sampler. We ran {selector.n_chains} chains of "
            f"{selector.running_steps_[-1]:,} passes"
        ), drawn
    if isinstance(selector, RandomSubsetSelector):
        return (
            "ensemble variable selection (Audigier and Bar-Hen, 2018), applying "
            f"{_base_selector(selector.selector)} to "
            f"{count(selector.n_subsets_, 'random subset')} of {count(selector.subset_size_, 'variable')}"
        ), (
            "drawn from a Gaussian model of each subset and the response"
            if selector.missing == "impute"
            else "handled by using each subset's complete rows"
        )
    if hasattr(selector, "e_values_"):
        return (
            f"the knockoff+ filter at a false discovery rate of {selector.fdr:g}, comparing each variable's "
            f"inclusion probability with its knockoff's, and combining {count(selector.n_draws, 'draw')} of "
            f"{selector.construction_} knockoffs through e-values (Ren and Barber, 2024)"
        ), f"copied to the knockoffs, and {drawn}"
    filled = "replaced by their conditional means under a probabilistic low-rank model"
    return f"{_base_selector(selector)} on the whole table", filled


def _base_selector(selector: Any) -> str:
    """Return a base selector in words, given its name, itself, or the user's own."""
    selector = (
        BASE_SELECTORS[selector]() if isinstance(selector, str) and selector in BASE_SELECTORS else selector
    )
    if isinstance(selector, LassoSelector):
        return "the cross-validated lasso"
    if isinstance(selector, StepwiseSelector):
        return f"stepwise selection by {selector.criterion.upper()}"
    if isinstance(selector, KnockoffSelector):
        return f"the knockoff filter at a level of {selector.fdr:g}, with an offset of {selector.offset},"
    return "a selector of our own"


def _cut(selector: Any) -> str:
    if getattr(selector, "fdr", None) is not None:
        clusters = ", counting a cluster of near-duplicates as one" if len(selector.clusters_) else ""
        return (
            "We kept the longest list whose expected share of false selections was at most "
            f"{selector.fdr:g}{clusters}."
        )
    tuned = ", a threshold chosen by cross-validation" if selector.threshold == "cv" else ""
    clusters = ", as was the leader of any cluster of near-duplicates that did so as a whole"
    return (
        f"A variable was selected if its frequency exceeded {selector.threshold_:g}{tuned}"
        f"{clusters if len(selector.clusters_) else ''}."
    )
