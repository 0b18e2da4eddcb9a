"""What is said of a fitted ensemble, on the page and in the terminal alike."""

from typing import Any

import numpy as np

from sparsemble._text import count, enumerate_names, figure
from sparsemble.evaluation import Assessment, Stability
from sparsemble.report._methods import estimator_call, software
from sparsemble.report._tuning_plot import varied_settings

_SEARCHES = {
    "swap": "with the models grown in turn and then refined by exchanging variables",
    "gradient": "by projected subset gradient descent",
    "marginal": "with each model taking the allowed variables most correlated with the response",
}


def error_name(binary: bool) -> str:
    """Return what an error is."""
    return "log loss" if binary else "mean squared error"


def outcome(model: Any, target: str) -> str:
    """Return what is predicted: the response or, with two classes, its taking the second."""
    return f"{target} = {model.classes_[1]}" if hasattr(model, "classes_") else target


def baseline_warning(assessment: Assessment | None) -> list[str]:
    """Return what must be said first if the model does not beat the mean, and otherwise nothing."""
    if assessment is None or assessment.beats_baseline:
        return []
    error, baseline = figure(assessment.error), figure(assessment.baseline_error)
    doubt = ", a gain that chance could explain" if assessment.error < assessment.baseline_error else ""
    return [
        f"This model is no better than the mean: its held-out {error_name(assessment.classes is not None)} "
        f"is {error}, against {baseline} for predicting the mean{doubt}. Do not read meaning into the "
        "variables that it uses."
    ]


def stability_verdict(stability: Stability) -> str:
    """Return which variables the refits use more often than chance would."""
    table = stability.summary()
    above = table["variable"][table["above_chance"]].tolist()
    setting = f"In {stability.n_subsamples} refits on half of the rows"
    level = f"any variable was for a permuted response ({stability.chance_level:.0%})"
    if not above:
        # One lucky permutation can set the level, so the usual one is worth knowing.
        usual = np.median(stability.permuted_shares[:, ~stability.always_included].max(axis=1, initial=0))
        return (
            f"{setting}, no variable was used more often than the most that {level}. The highest share was "
            f"{table['share'].to_numpy().max(initial=0):.0%}; for the median permuted response, {usual:.0%}."
        )
    verb = "was" if len(above) == 1 else "were"
    return (
        f"{setting}, {count(len(above), 'variable')} {verb} used more often than {level}: "
        f"{enumerate_names(above)}."
    )


def fit_methods(model: Any, assessment: Assessment | None, stability: Stability | None, *, gaps: bool) -> str:
    """Return the methods paragraph."""
    binary = hasattr(model, "classes_")
    models = count(len(model.model_weights_), "logistic model" if binary else "linear model")
    sentences = [f"We fitted an ensemble of {models} to the standardised predictors by {_method(model)}."]
    if binary:
        sentences.append("The models were averaged on the logit scale.")
    if forced := [] if model.always_include is None else np.ravel(model.always_include).tolist():
        sentences.append(
            f"Every model included {enumerate_names([str(name) for name in forced], 20)}, unpenalised."
        )
    if gaps:
        sentences.append(
            "Missing predictors were replaced by their conditional means under a probabilistic low-rank "
            "model."
        )
    if assessment is not None:
        sentences.append(
            f"The {error_name(binary)} on new rows was estimated by an outer cross-validation of "
            f"{count(assessment.folds.max() + 1, 'fold')}, with all scaling, imputation and tuning repeated "
            "inside each fold."
        )
        if len(np.unique(assessment._units)) < len(np.unique(assessment.rows)):
            sentences.append("All the rows of a subject stayed in one fold.")
    if stability is not None:
        sentences.append(
            f"We counted how often each variable was used in {stability.n_subsamples} refits on random "
            "halves of the data (after Meinshausen and Bühlmann, 2010), and compared that with the highest "
            f"share reached for {count(len(stability.permuted_shares), 'permuted response')}."
        )
    return " ".join([*sentences, software(estimator_call(model), getattr(model, "random_state", None))])


def _method(model: Any) -> str:
    varied = list(varied_settings(model))
    tuned = f"; cross-validation chose {enumerate_names(varied)}" if varied else ""
    if hasattr(model, "max_sharing_"):
        shrinkage = f"a ridge penalty of {model.shrinkage_:.3g} followed by rescaling"
        return (
            f"best split selection (Christidis et al., 2023), {_SEARCHES[model.search]}. Each model held at "
            f"most {count(model.model_size_, 'term')} and each term sat in at most "
            f"{count(model.max_sharing_, 'model')}, with "
            f"{shrinkage if model.shrinkage_ else 'no shrinkage'}{tuned}"
        )
    if hasattr(model, "diversity"):
        alpha, diversity = (
            getattr(model, "alpha_", model.alpha),
            getattr(model, "diversity_", model.diversity),
        )
        return (
            "split regularised regression (Christidis et al., 2019), with an L1 share of "
            f"{model.l1_ratio:g}. The elastic-net penalty was {alpha:.3g} and the diversity penalty "
            f"{diversity:.3g}{tuned}"
        )
    if hasattr(model, "final_fit"):
        return (
            "stepwise split selection (Christidis et al., 2023), in which the models compete for variables "
            f"and share none. Each model was then fitted by {model.final_fit.replace('_', ' ')}"
        )
    return (
        "Random GLM (Song et al., 2013), in which each model is chosen by forward selection on a bootstrap "
        "sample and a random subset of the variables"
    )
