"""How each ensemble was fitted, as the end of a sentence for the methods paragraph."""

from typing import Any

from sparsemble._text import count, enumerate_names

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
        "blending best split ensembles (Christidis et al., 2023) and ridge fits to views of the predictors"
        f"{found}: {enumerate_names([_VIEWS[view] for view in views], len(views))}. Each of these members "
        "was an average over its own settings. Settings and members were weighted by the tempered "
        "likelihood of their errors on shared folds, within which the views were learnt"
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
