"""What is said of held-out predictions, of a cross-validation and a new cohort, on a page and a terminal."""

import numpy as np

from sparsemble._text import count, enumerate_names, figure, percent
from sparsemble.evaluation._evidence import Evidence
from sparsemble.evaluation._rounds import Gain, Rounds
from sparsemble.report._presenters import present


def verdict_warnings(evidence: Evidence | None) -> list[str]:
    """Return what must be said first if the model gains nothing or does not carry over."""
    if evidence is None:
        return []
    outcome, where = evidence.outcome, _where(evidence)
    if not evidence.has_verdict:
        lack = evidence.outcome.lack(evidence.predicted.response) or "one value"
        return [
            f"The outcome does not vary in these rows ({lack}), so they cannot show how well the model tells "
            "rows apart. Measures that need that are left empty."
        ]
    warnings = []
    if (rise := evidence.rise) is not None:
        warnings.append(
            f"The model does not carry over to this cohort: its {outcome.error_name} has risen from "
            f"{figure(rise[0])}, on held-out rows when it was made, to {figure(rise[1])}. Its prediction "
            "intervals are too narrow here. Check how the cohort was chosen and measured."
        )
    if (gain := evidence.covariate_gain) is not None and not gain.is_clear:
        warnings.append(
            f"This model is no better than the covariates{where}: "
            f"{_against(evidence, gain, _covariates(evidence))}. These rows do not show that the other "
            "variables add anything."
        )
    if not evidence.gain.is_clear:
        figures = _against(evidence, evidence.gain, f"predicting {outcome.baseline_name}")
        warnings.append(
            f"This model is no better than {outcome.baseline_name}{where}: {figures}. {_advice(evidence)}"
        )
    return warnings


def verdict_sentences(evidence: Evidence) -> list[str]:
    """Return the gains that are clear, with that over any covariates first, and what qualifies them."""
    outcome, gain, sentences = evidence.outcome, evidence.covariate_gain, []
    baseline, where = f"predicting {outcome.baseline_name}", _where(evidence)
    if not evidence.has_verdict:
        return []
    if evidence.gain.is_clear:
        if gain is not None and gain.is_clear:
            figures = _against(evidence, gain, _covariates(evidence))
            sentences.append(f"The other variables add to the covariates{where}: {figures}.")
        subject = "The model" if gain is None else "With the covariates, the model"
        verb = "beats" if evidence.rise is None else "does worse than expected, though it beats"
        sentences.append(
            f"{subject} {verb} {outcome.baseline_name}{where}: {_against(evidence, evidence.gain, baseline)}."
        )
    n_groups, overall = count(evidence.rounds.n_units, "group"), evidence.overall_gain
    if evidence.within_gain is not None:
        sentences.append(
            f"The rows form only {n_groups}, so the verdict gives each its own level and asks how well rows "
            f"are told apart inside it. Over all the rows together the error is {figure(overall.error)}, "
            f"against {figure(overall.reference_error)} for {baseline}; that also counts differences between "
            "the groups."
        )
    elif evidence.rounds.has_sites:
        sentences.append(
            f"The outcome hardly varies within the {n_groups}, so the verdict rests on those few alone."
        )
    return sentences


def key_figures(evidence: Evidence) -> list[tuple[str, str]]:
    """Return the error, its gain over the strictest reference, and the outcome's highlights."""
    outcome, where = evidence.outcome, _where(evidence)
    figures = [(f"held-out {outcome.error_name}{where}", figure(evidence.gain.error))]
    gain, name, phrase = evidence.gain, outcome.baseline_name, f"predicting {outcome.baseline_name}"
    if evidence.covariate_gain is not None and gain.is_clear:
        gain, name, phrase = evidence.covariate_gain, "the covariates", "the covariates alone"
    if gain.is_clear and evidence.has_verdict:
        figures.append((f"less error than {name}{where}", percent(gain.value / gain.reference_error)))
    elif evidence.has_verdict:
        figures.append((f"for {phrase}{where}", figure(gain.reference_error)))
    return figures + highlights(evidence)


def highlights(evidence: Evidence) -> list[tuple[str, str]]:
    """Return the outcome's own summary, unless sites make figures of all the rows together misleading."""
    values = {one.measure.name: one.value for one in evidence.results}
    return [] if evidence.within_gain is not None else present(evidence.outcome).highlights(values)


def describe_folds(rounds: Rounds) -> str:
    """Return ``5 folds, repeated 3 times``."""
    n_repeats, n_folds = len(rounds.by_repeat), len(np.unique(rounds.held_out.folds))
    if n_repeats == 1 or n_folds % n_repeats or n_folds == n_repeats:
        return count(n_folds, "fold")
    return f"{count(n_folds // n_repeats, 'fold')}, repeated {n_repeats:,} times"


def rule_methods(rounds: Rounds, is_within: bool) -> list[str]:
    """Return the sentences on the standard errors and the verdict."""
    sentences = []
    if rounds.overlap > 1:
        sentences.append(
            f"Variances were those of a single round of folds, multiplied by {rounds.overlap:g} to allow for "
            "the overlap of the training sets."
        )
    sentences.append(
        "A gain was claimed only if the 95% interval of the paired difference in error lay above zero."
    )
    if is_within:
        sentences.append(
            f"As the rows formed only {count(rounds.n_units, 'group')}, gains were judged within groups, "
            "after refitting the level of each model in each group, with rows as the independent units."
        )
    return sentences


def measure_methods(evidence: Evidence) -> list[str]:
    """Return the sentences on the measures, their intervals and what the model was compared with."""
    rounds, cutoffs, sentences = evidence.rounds, evidence.predicted.cutoffs, []
    if len(rounds.by_repeat) > 1:
        sentences.append("Each measure was computed on the pooled predictions of a repeat, and averaged.")
    if cutoffs.threshold is not None:
        sentences.append(f"Sensitivity and specificity were taken at a probability of {cutoffs.threshold:g}.")
    if cutoffs.horizon is not None:
        sentences.append(f"Risks were judged at a horizon of {cutoffs.horizon:g}.")
    units = "whole groups" if rounds.n_units < rounds.n_rows else "rows"
    sentences += filter(None, [present(evidence.outcome).judging])
    sentences.append(f"The 95% intervals of the measures came from a jackknife over {units}.")
    if evidence.covariates is not None:
        rows = "the same cohort" if evidence.is_external else "the same folds"
        sentences.append(f"For comparison, a regression on {_covariates(evidence)} was fitted to {rows}.")
    if evidence.blocks:
        sentences.append(
            f"The whole procedure was repeated on the same folds without each block of variables "
            f"({enumerate_names(list(evidence.blocks), 20)})."
        )
    if "by" in evidence.divisions:
        sentences.append(f"Results were also computed for each value of {evidence.divisions['by'].name}.")
    return sentences + rule_methods(rounds, evidence.within_gain is not None)


def _where(evidence: Evidence) -> str:
    return " within groups" * (evidence.within_gain is not None)


def _covariates(evidence: Evidence) -> str:
    variables = () if evidence.covariates is None else evidence.covariates.variables
    return f"{enumerate_names([evidence.variable_names[j] for j in variables], 8)} alone"


def _against(evidence: Evidence, gain: Gain, reference: str) -> str:
    text = (
        f"its held-out {evidence.outcome.error_name} is {figure(gain.error)}, against "
        f"{figure(gain.reference_error)} for {reference}"
    )
    if not np.isfinite(gain.lower) or gain.lower == gain.upper:
        return text
    doubt = (
        ""
        if gain.is_clear or gain.value <= 0
        else ", too small to matter"
        if gain.lower > 0
        else ", which chance could explain"
    )
    return (
        f"{text} (a gain of {figure(gain.value, 2)}{doubt}; 95% interval {figure(gain.lower, 2)} to "
        f"{figure(gain.upper, 2)})"
    )


def _advice(evidence: Evidence) -> str:
    if not evidence.is_external:
        return "Do not read meaning into the variables that it uses."
    if evidence.is_off_level:
        return (
            "It does tell these rows apart, but its predictions are too high or too low here: see the "
            "calibration."
        )
    return "This cohort does not support its use."
