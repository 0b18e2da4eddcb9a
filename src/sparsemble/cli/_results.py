"""What every command that fits a model writes and says of it."""

from typing import TYPE_CHECKING, Any

from sparsemble._settings import targets
from sparsemble._text import figure
from sparsemble.cli._console import say, show_figures
from sparsemble.cli._data import TrainingTable

if TYPE_CHECKING:
    import pandas as pd

    from sparsemble._estimator.base import TableEstimator
    from sparsemble.evaluation import Assessment
    from sparsemble.evaluation._evidence import Evidence


def variable_files(model: "TableEstimator", variables: "pd.DataFrame") -> dict[str, "pd.DataFrame"]:
    """Return the table of variables and those of any treatment's modifiers and any spectrum's bands."""
    from sparsemble._estimator.base import fitted_model
    from sparsemble._estimator.summary import split_modifiers

    prognostic, modifiers = split_modifiers(fitted_model(model).encoding, variables)
    files = {"variables.csv": prognostic} | ({} if model.treatment is None else {"modifiers.csv": modifiers})
    return files | ({"bands.csv": bands} if len(bands := model.bands()) else {})


def say_preprocessing(model: "TableEstimator") -> None:
    """Print what was done to the variables before the fit."""
    from sparsemble._estimator.base import fitted_model
    from sparsemble.report._methods import describe_limits, describe_transforms, describe_treatment
    from sparsemble.report._profile_plot import describe_bands

    fitted = fitted_model(model)
    sentences = {
        "Gaps": describe_limits(fitted),
        "Transform": describe_transforms(model),
        "Bands": describe_bands(model),
        "Treatment": describe_treatment(fitted),
    }
    for label, own in sentences.items():
        for sentence in own:
            say(sentence, label=label)


def calibrate(model: Any, assessment: "Assessment | None") -> None:
    """Give a model the residuals of the first round of folds, if it can have prediction intervals."""
    if assessment is not None and assessment._evidence.outcome.has_intervals:
        model.calibrate(assessment.residuals[assessment.repeats == 0])


def say_verdict(table: TrainingTable, assessment: "Assessment | None") -> None:
    """Print what must come first if the model gains nothing, and how the response was read."""
    from sparsemble.report._evidence import verdict_warnings
    from sparsemble.report._presenters import present

    for warning in verdict_warnings(None if assessment is None else assessment._evidence):
        say(warning, label="Warning:")
    if reading := present(table.response.outcome).reading(table.response, table.target):
        say(reading, label="Response")


def say_evidence(model: "TableEstimator", table: TrainingTable, assessment: "Assessment | None") -> None:
    """Print the held-out error, any assumption that fails, and the tables of parts of the rows."""
    from sparsemble._estimator.base import fitted_model
    from sparsemble.evaluation._refit import Sample
    from sparsemble.report import _evidence as words
    from sparsemble.report._assumptions import check_assumptions

    _say_error(evidence := None if assessment is None else assessment._evidence)
    for failure in check_assumptions(fitted_model(model), Sample(table.X, table.response)).failures:
        say(failure, label="Check")
    if assessment is not None and evidence is not None:
        outcomes = words.part_tables(evidence) if len(targets(table.response.roles)) > 1 else []
        for part in (
            *outcomes,
            *words.subgroup_tables(evidence),
            *words.block_tables(assessment),
            *words.treatment_tables(evidence),
        ):
            show_figures(part)


def _say_error(evidence: "Evidence | None") -> None:
    from sparsemble.report._evidence import describe_folds, highlights, verdict_sentences

    if evidence is None:
        say("not measured (--no-assess)", label="Held-out")
        return
    outcome, gain = evidence.outcome, evidence.overall_gain
    # With covariates or sites, the plain comparison with the baseline would mislead.
    is_plain = evidence.covariates is None and not evidence.rounds.has_sites
    text = f"{outcome.error_name} {figure(gain.error)}"
    text += f", against {figure(gain.reference_error)} for predicting {outcome.baseline_name}" * is_plain
    text += "".join(f"; {value} {phrase}" for phrase, value in highlights(evidence))
    say(f"{text} (outer cross-validation, {describe_folds(evidence.rounds)})", label="Held-out")
    if not is_plain and (sentences := verdict_sentences(evidence)):
        say(" ".join(sentences), label="Verdict")
