"""What is said of a fitted ensemble, on the page and in the terminal alike."""

from typing import Any

import numpy as np

from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.inputs import find_variables
from sparsemble._methods import method_of
from sparsemble._text import count, enumerate_names
from sparsemble.evaluation import Assessment, Stability
from sparsemble.evaluation._assessment import evidence_of
from sparsemble.report._evidence_text import describe_folds, measure_methods
from sparsemble.report._methods import software
from sparsemble.report._presenters import present
from sparsemble.report._tuning_plot import varied_settings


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


def fit_methods(
    model: Any, assessment: Assessment | None, stability: Stability | None, *, gaps: bool, weighted: bool
) -> str:
    """Return the methods paragraph."""
    fitted, varied = fitted_model(model), [name.replace("_", " ") for name in varied_settings(model)]
    presenter = present(fitted.outcome)
    tuned = f"; cross-validation chose the {enumerate_names(varied)}" if varied else ""
    sentences = [
        f"We fitted an ensemble of {count(len(model.model_weights_), presenter.model)} to the standardised "
        f"predictors by {method_of(model).describe(model)}{tuned}."
    ]
    if fitted.screen is not None:
        sentences.append(
            "Before fitting, cells that the rest of their row contradicted were treated as missing (after "
            "Rousseeuw and Van den Bossche, 2018), and rows with outlying held-out errors were left out, in "
            "a share chosen by a robust held-out error (after Christidis and Cohen-Freue, 2023)."
        )
    if steps := fitted.pipeline.describe():
        sentences += [*steps, "In any cross-validation, transformations were learnt inside each fold."]
    if len(fitted.training.bounded):
        sentences.append(
            "In prediction, heavy-tailed predictors were held within one range of their training range."
        )
    if presenter.scale:
        sentences.append(f"The models were averaged on the {presenter.scale} scale.")
    if presenter.fitting:
        sentences.append(presenter.fitting)
    if "exposure" in fitted.roles:
        sentences.append(f"The logarithm of {fitted.roles['exposure']} was an offset.")
    if weighted:
        sentences.append("Rows were weighted in scaling, imputation, fitting and every error.")
    if forced := [
        fitted.encoding.names[j]
        for j in find_variables("always_include", model.always_include, fitted.encoding)
    ]:
        sentences.append(f"Every model included {enumerate_names(forced, 20)}, unpenalised.")
    if gaps:
        sentences.append(
            "Missing predictors were replaced by their conditional means under a probabilistic low-rank "
            "model."
        )
    if assessment is not None:
        rounds = (evidence := evidence_of(assessment)).rounds
        sentences.append(
            f"The {fitted.outcome.error_name} on new rows was estimated by an outer cross-validation of "
            f"{describe_folds(rounds)}, with all scaling, imputation and tuning repeated "
            "inside each fold."
        )
        if rounds.n_units < rounds.n_rows:
            sentences.append("All the rows of a group stayed in one fold.")
        sentences += measure_methods(evidence)
    if stability is not None:
        sentences.append(
            f"We counted how often each variable was used in {stability.n_subsamples} refits on random "
            "halves of the data (after Meinshausen and Bühlmann, 2010), and compared that with the highest "
            f"share reached for {count(len(stability.permuted_shares), 'permuted response')}."
        )
    return " ".join([*sentences, software(getattr(model, "random_state", None))])
