"""How each ensemble or selector was fitted, in words for the methods paragraph."""

from typing import TYPE_CHECKING, Any, NamedTuple

from sparsemble._text import count, enumerate_names

if TYPE_CHECKING:
    from sparsemble.selection import ConditionedSubsetSelector, KnockoffSelector, RandomSubsetSelector
    from sparsemble.selection._single import SingleSelector

_DRAWN = "drawn afresh within each subset, given its variables and the response"
_SEARCHES = {
    "swap": "with the models grown in turn and then refined by exchanging variables",
    "gradient": "by projected subset gradient descent",
    "marginal": "with each model taking the allowed variables most correlated with the response",
}
_VIEWS = {
    "values": "their values",
    "quantiles": "their quantiles",
    "bends": "the quantiles' distances from the median",
    "snv": "the standard normal variate",
    "derivative": "the Savitzky-Golay first derivative",
    "second derivative": "the second derivative",
    "derivative snv": "the standard normal variate of the first derivative",
    "narrow second derivative snv": "that of a second derivative over a narrower window",
    "snv derivative": "the first derivative of the standard normal variate",
    "snv second derivative": "its second derivative",
}


def in_force(model: Any, setting: str) -> float:
    """Return the value that tuning chose, or else the one that was given."""
    return getattr(model, f"{setting}_", getattr(model, setting))


def best_split(model: Any) -> str:
    """Describe best split selection."""
    shrinkage = f"a ridge penalty of {model.shrinkage_:.3g} followed by rescaling"
    if (slope := getattr(model, "slope_", 1.0)) != 1:
        shrinkage += f", and a final slope of {slope:.2f} from the held-out rows"
    return (
        f"best split selection (Christidis et al., 2023), {_SEARCHES[model.search]}. Each model held at "
        f"most {count(model.model_size_, 'term')} and each term sat in at most "
        f"{count(model.max_sharing_, 'model')}, with {shrinkage if model.shrinkage_ else 'no shrinkage'}"
    )


def blend(model: Any) -> str:
    """Describe the blend."""
    views = list(dict.fromkeys(" and ".join(model.members_["views"]).split(" and ")))
    spectrum = model.spectrum_
    found = f", of which {spectrum[0]} to {spectrum[-1]} were taken for a spectrum" if len(spectrum) else ""
    return (
        "blending best split ensembles (Christidis et al., 2023) and ridge fits to the predictors in several "
        f"forms{found}: {enumerate_names([_VIEWS[view] for view in views], len(views))}. Each of these "
        f"members was an average over its own settings. Settings and members were weighted by the tempered "
        "likelihood of their errors on shared folds, within which the transformations were learnt"
    )


def panel(model: Any) -> str:
    """Describe a panel."""
    reference = (
        "a blend of sparse ensembles and ridge fits"
        if model.reference is None
        else f"a {type(model.reference).__name__}"
    )
    size = "the fewest that lost little" if model.size is None else f"at most {model.size}"
    return (
        f"imitating {reference} with a panel of variables, {size} (after Piironen et al., 2020). They were "
        "chosen by forward selection, pruning and exchanges to reproduce its scores on synthetic rows, in "
        "which residuals from the leading principal components were exchanged between the training rows. "
        "Each entered as a line or as a linear spline with knots at its quartiles"
    )


def split_net(model: Any) -> str:
    """Describe the split elastic net."""
    return (
        f"split regularised regression (Christidis et al., 2019), with an L1 share of {model.l1_ratio:g}. "
        f"The elastic-net penalty was {in_force(model, 'alpha'):.3g} and the diversity penalty "
        f"{in_force(model, 'diversity'):.3g}"
    )


def stepwise_split(model: Any) -> str:
    """Describe stepwise split."""
    return (
        "stepwise split selection (Christidis et al., 2023), in which the models compete for variables "
        f"and share none. Each model was then fitted by {model.final_fit.replace('_', ' ')}"
    )


def random_glm(model: Any) -> str:
    """Describe Random GLM."""
    return (
        "Random GLM (Song et al., 2013), in which each model is chosen by forward selection on a bootstrap "
        "sample and a random subset of the variables"
    )


class SelectorDescription(NamedTuple):
    """A selector's method, in full and for the terminal; what it does with gaps; and how to read it."""

    method: str
    brief: str
    gaps: str
    meaning: str = ""


def conditioned_subsets(selector: "ConditionedSubsetSelector") -> SelectorDescription:
    """Describe conditioned subset selection."""
    effort = f"{selector.n_chains} chains of {selector.running_steps_[-1]:,} passes"
    return SelectorDescription(
        "conditioned subset selection, a variant of ensemble variable selection (Audigier and Bar-Hen, "
        "2018) in which each random subset is judged beside the variables selected so far; on complete "
        f"data it is a spike-and-slab Gibbs sampler. We ran {effort}",
        brief=f"conditioned subsets: {effort}",
        gaps=_DRAWN,
        meaning="A frequency is the probability that a variable matters, given the others and the model.",
    )


def random_subsets(selector: "RandomSubsetSelector") -> SelectorDescription:
    """Describe the published ensemble."""
    subsets = f"{count(selector.n_subsets_, 'random subset')} of {count(selector.subset_size_, 'variable')}"
    failed = f", of which {selector.n_failed_:,} could not be fitted" if selector.n_failed_ else ""
    return SelectorDescription(
        "ensemble variable selection (Audigier and Bar-Hen, 2018), applying "
        f"{selector._procedure} to {subsets}",
        brief=f"{selector.selector} on {subsets}{failed}",
        gaps="drawn from a Gaussian model of each subset and the response"
        if selector.missing == "impute"
        else "handled by using each subset's complete rows",
        meaning="A frequency is the share of a variable's random subsets in which it was selected. One "
        "that is only correlated with a relevant one can score as high, and no error rate is controlled.",
    )


def knockoffs(selector: "KnockoffSelector") -> SelectorDescription:
    """Describe the knockoff filter on a whole table."""
    from sparsemble.selection._results import SelectionResults

    if (results := SelectionResults.of(selector)).e_values is None:
        return whole_table(selector)
    draws = f"{count(selector.n_draws, 'draw')} of {results.construction} knockoffs"
    return SelectorDescription(
        f"the knockoff+ filter at a false discovery rate of {selector.fdr:g}, comparing each variable's "
        f"inclusion probability with its knockoff's, and combining {draws} through e-values (Ren and "
        "Barber, 2024)",
        brief=f"knockoff+ filter: {draws}",
        gaps=f"copied to the knockoffs, and {_DRAWN}",
    )


def whole_table(selector: "SingleSelector") -> SelectorDescription:
    """Describe a base selector that ran alone."""
    method = f"{selector._rule().description} on the whole table"
    return SelectorDescription(
        method,
        brief=method,
        gaps="replaced by their conditional means under a probabilistic low-rank model",
        meaning="The procedure ran once on the whole table, so nothing here shows how stable its choice is.",
    )
