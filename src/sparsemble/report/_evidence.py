"""What a page and the terminal say and tabulate of held-out predictions, in folds or in a new cohort."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from sparsemble._losses import safe_exp
from sparsemble._text import count, enumerate_names, figure, percent
from sparsemble.evaluation import Stability
from sparsemble.evaluation._assess import Assessment
from sparsemble.evaluation._evidence import Evidence, Result, round_values
from sparsemble.evaluation._refit import check_type
from sparsemble.evaluation._rounds import Gain, Rounds
from sparsemble.report._charts import Chart
from sparsemble.report._page import Section, Table
from sparsemble.report._presenters import present


def check_assessment(assessment: Assessment) -> Evidence:
    """Return what lies behind a result of `assess`."""
    wanted = "what sparsemble.assess(model, X, y) returns"
    return check_type("assessment", assessment, Assessment, wanted)._evidence


def held_out_figures(evidence: Evidence, target: str | None = None) -> list[Chart | Table]:
    """Return the outcome's charts and tables of held-out predictions."""
    name = target or evidence.predicted.response.roles.get("target", "the response")
    return present(evidence.outcome).figures(evidence.first_round, name)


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
            f"This model is {_not_better(gain)} than the covariates{where}: "
            f"{_against(evidence, gain, _covariates(evidence))}. These rows do not show that the other "
            "variables add anything."
        )
    if not evidence.gain.is_clear:
        figures = _against(evidence, evidence.gain, f"predicting {outcome.baseline_name}")
        warnings.append(
            f"This model is {_not_better(evidence.gain)} than {outcome.baseline_name}{where}: {figures}. "
            f"{_advice(evidence)}"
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
    if rounds.overlap > 1 and rounds.n_units < rounds.n_rows:
        sentences.append("All the rows of a group stayed in one fold.")
    if rounds.overlap > 1:
        sentences.append(
            f"Variances were those of a single round of folds, multiplied by {rounds.overlap:g} to allow for "
            "the overlap of the training sets."
        )
    sentences.append(
        "A gain was claimed if the error was lower, and either the 95% interval of the paired difference lay "
        "above zero or a score test showed that the predictions followed the outcome (one-sided, at 2.5%)."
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
        at = f", for a prevalence of {cutoffs.prevalence:g}" if cutoffs.prevalence else ""
        sentences.append(
            f"Sensitivity, specificity and predictive values were taken at a probability of "
            f"{cutoffs.threshold:g}{at}."
        )
    if cutoffs.horizon is not None:
        sentences.append(f"Risks were judged at a horizon of {cutoffs.horizon:g}.")
    units = "whole groups" if rounds.n_units < rounds.n_rows else "rows"
    sentences += filter(None, [present(evidence.outcome).judging])
    sentences.append(f"The 95% intervals of the measures came from a jackknife over {units}.")
    if evidence.training is not None:
        sentences.append(
            "Since the folds train on fewer rows than the final model, each interval was extended on its "
            "better side by half the relative difference between the held-out and training losses."
        )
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
    ends = f"95% interval {figure(gain.lower, 2)} to {figure(gain.upper, 2)}"
    if gain.is_clear and gain.lower <= 0:
        return (
            f"{text}. That its predictions follow the outcome is clear (p = {figure(gain.p_value, 1)}), but "
            f"how much error they save is not (a gain of {figure(gain.value, 2)}; {ends})"
        )
    remark = ", too small to matter" if gain.value <= gain.least else ", which chance could explain"
    return (
        f"{text} (a gain of {figure(gain.value, 2)}{remark * (not gain.is_clear and gain.value > 0)}; {ends})"
    )


def _not_better(gain: Gain) -> str:
    return "no better" if gain.is_excluded else "not shown to be better"


def _advice(evidence: Evidence) -> str:
    if evidence.is_external and evidence.is_off_level:
        return (
            "It does tell these rows apart, but its predictions are too high or too low here: see the "
            "calibration."
        )
    ranks = (one for one in evidence.results if one.measure.name in ("auc", "concordance"))
    if evidence.within_gain is None and (rank := next((one for one in ranks if one.lower > 0.5), None)):
        return (
            f"It does put rows in order better than chance ({rank.measure.title} {rank.value:.2f}), so use "
            "it at most to rank them."
        )
    if evidence.is_external:
        return "This cohort does not support its use."
    return "Do not read meaning into the variables that it uses."


def shown(result: Result, value: float) -> str:
    """Return a value of a measure as text."""
    if np.isnan(value):
        return ""
    if result.measure.scale == "count":
        return f"{value:,.0f}"
    return f"{value:.3f}" if result.measure.scale in ("share", "below one") and value > -10 else figure(value)


def _interval(result: Result) -> str:
    return "" if np.isnan(result.lower) else f"{shown(result, result.lower)} to {shown(result, result.upper)}"


def measure_table(evidence: Evidence) -> Table:
    """Return each measure with its interval, beside that of any covariates alone."""
    results = [one for one in evidence.results if not one.measure.part]
    columns = {
        "Measure": [one.measure.title for one in results],
        "Value": [shown(one, one.value) for one in results],
        "95% interval": [_interval(one) for one in results],
    }
    if evidence.covariates is not None:
        others = round_values(evidence.rounds, evidence.covariates.predicted).mean()
        columns["Covariates alone"] = [
            "" if one.measure.scale == "fact" else shown(one, others.get(one.measure.name, np.nan))
            for one in results
        ]
    columns["How to read it"] = [one.measure.guide for one in results]
    rounds, has_gaps = evidence.rounds, any(np.isnan(one.value) for one in results)
    caption = "An empty value is one that these rows cannot give." * has_gaps
    if (n_repeats := len(rounds.by_repeat)) > 1:
        caption += f" Values are means over {n_repeats} repeats of the folds; plots show the first."
    if rounds.has_sites:
        caption += (
            f" These figures pool all the rows, and their intervals rest on only {rounds.n_units} groups."
        )
    if evidence.is_external and evidence.has_verdict:
        caption += " What the model is compared with was fitted to this cohort, and so is hard to beat."
    return Table.of(columns, caption.strip(), (0, len(columns) - 1))


def _grid(corner: str, rows: Sequence[tuple[str, Sequence[Result]]], caption: str) -> Table:
    """Return a row for each label, and a column for each measure that some row has."""
    titles = dict.fromkeys(one.measure.title for _, own in rows for one in own if not np.isnan(one.value))
    cells = [
        (label, {one.measure.title: (shown(one, one.value), _interval(one)) for one in own})
        for label, own in rows
    ]
    lines = [[label, *(own.get(title, "") for title in titles)] for label, own in cells]
    return Table([corner, *titles], lines, f"{caption} Beneath a value is its 95% interval.")


def part_tables(evidence: Evidence) -> list[Table]:
    """Return the measures that each class or outcome has of its own, if there are such."""
    parts = groupby((one for one in evidence.results if one.measure.part), lambda one: one.measure.part)
    rows = [(label, list(own)) for label, own in parts]
    corner, caption = present(evidence.outcome).parts
    return [_grid(corner, rows, caption)] if rows else []


def subgroup_tables(evidence: Evidence) -> list[Table]:
    """Return a table for the sites, and one for the subgroups that were asked for."""
    caption = "The same predictions, judged in each part of the rows. Small parts differ widely by chance."
    return [
        _grid(by, [(group.label, group.results) for group in groups], caption)
        for by, groups in groupby(evidence.subgroups, lambda group: group.by)
    ]


def block_tables(assessment: Assessment) -> list[Table]:
    """Return each block's share of the model, and the error without it."""
    blocks = assessment.blocks
    columns = {
        "Block": blocks["block"],
        "Variables": [f"{n:,}" for n in blocks["variables"]],
        "Share": ["" if np.isnan(share) else percent(share) for share in blocks["share"]],
        "Error without": map(figure, blocks["error_without"]),
        f"Gain{_where(assessment._evidence)}": [figure(gain, 2) for gain in blocks["gain"]],
        "95% interval": [f"{figure(one.lower, 2)} to {figure(one.upper, 2)}" for one in blocks.itertuples()],
    }
    caption = (
        "The share is of the summed sizes of the standardised effects. Without a block, everything was "
        "tuned and fitted afresh on the same folds; with all blocks the error is "
        f"{figure(assessment.error)}. A large share with no gain means that other variables can stand in."
    )
    return [Table.of(columns, caption)] if len(blocks) else []


def treatment_tables(evidence: Evidence) -> list[Table]:
    """Return the observed effect of any treatment, by the benefit that was predicted."""
    if (effects := evidence.treatment_effects).empty:
        return []
    ratio = evidence.outcome.ratio_name
    values = effects[["effect", "lower", "upper"]].to_numpy()
    effect, lower, upper = (
        [figure(value) for value in one] for one in (safe_exp(values) if ratio else values).T
    )
    columns = {
        "Predicted benefit": effects["group"],
        "Rows": [f"{n:,}" for n in effects["rows"]],
        "Treated": [f"{n:,}" for n in effects["treated"]],
        "Mean benefit": map(figure, effects["benefit"]),
        f"Observed {ratio or 'difference'}": effect,
        "95% interval": [a and f"{a} to {b}" for a, b in zip(lower, upper, strict=True)],
    }
    caption = (
        "The treated against the controls, among rows that were grouped by the benefit which a model that "
        "never saw them predicted. If the groups' effects are alike, the model does not tell who benefits. "
        "The comparison assumes that the treatment was randomised."
    )
    return [Table.of(columns, caption)]


def evidence_sections(assessment: Assessment | None, title: str) -> list[Section]:
    """Return the sections of tables, of which the first has that title."""
    if assessment is None:
        return []
    evidence = assessment._evidence
    return [
        Section(title, [measure_table(evidence), *part_tables(evidence)]),
        Section("The treatment effect by predicted benefit", treatment_tables(evidence)),
        Section("Results by group", subgroup_tables(evidence)),
        Section("Blocks of variables", block_tables(assessment)),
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
