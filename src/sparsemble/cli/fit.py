"""`sparsemble fit`: from a table to a saved ensemble, with its error on held-out rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsemble._text import count, figure, percent
from sparsemble.cli._console import say, show_table
from sparsemble.cli._data import Source, TrainingTable, assessed_table, load_training
from sparsemble.cli._ensembles import (
    column_names,
    ensemble_options,
    given_settings,
    make_ensemble,
)
from sparsemble.cli._evidence import cut_options, evidence_files, repeats_option, show_parts
from sparsemble.cli._runtime import computes, naming_rows, results_folder, saving_results, seed_option
from sparsemble.exceptions import SettingError, SparsembleError

if TYPE_CHECKING:
    import pandas as pd

    from sparsemble._outcomes import Outcome
    from sparsemble.evaluation import Assessment, Stability

_LEADING = 10
_TUNED = ("model_size", "max_sharing", "shrinkage", "alpha", "diversity")


@click.command(short_help="Fit an ensemble, and measure its error on held-out rows.")
@assessed_table
@ensemble_options
@click.option(
    "--folds", type=click.IntRange(min=2), default=5, metavar="K", help="Folds, to tune and to assess."
)
@repeats_option
@click.option(
    "--block",
    "blocks",
    multiple=True,
    metavar="NAME=COLUMNS",
    help="Report this block's share of the model and the error without it, as in 'protein=protein_*'.",
)
@cut_options
@click.option("--no-assess", is_flag=True, help="Skip the outer cross-validation.")
@click.option(
    "--stability",
    "n_subsamples",
    type=click.IntRange(2, 1000),
    metavar="N",
    help="Refit on N random halves of the rows, and as often for each of 9 permuted responses, to see which "
    "variables stand above chance.",
)
@results_folder(
    "model.json",
    "variables.csv",
    "report.html",
    "outliers.csv",
    "metrics.csv",
    "held_out.csv",
    "subgroups.csv",
    "blocks.csv",
)
@seed_option
@computes
def fit(
    source: Source,
    method: str,
    always_include: tuple[str, ...],
    transforms: tuple[str, ...],
    folds: int,
    repeats: int | None,
    blocks: tuple[str, ...],
    threshold: float | None,
    horizon: float | None,
    no_assess: bool,
    n_subsamples: int | None,
    out: Path,
    seed: int,
    **flags: Any,
) -> None:
    """Fit an ensemble of sparse linear models to the table DATA.

    The methods are best-split, best-subset, stepwise-split, split-lasso, split-elastic-net, random-glm and
    blend, which is slower and not sparse, but usually predicts best.

    A target with two values gets logistic models, and one with more labels multinomial models. --event gives
    Cox models, and --family the others.

    Sizes, sharing and penalties are chosen by cross-validation. Give one value to fix a setting, or several,
    as in --model-size 5,10,20, to choose among them.
    """
    settings = given_settings(method, flags)
    judging = {
        "repeats": repeats,
        "block": blocks or None,
        "by": source.roles.get("by"),
        "threshold": threshold,
        "horizon": horizon,
    }
    for flag in (flag for flag, value in judging.items() if no_assess and value is not None):
        raise SettingError(f"--{flag} needs the outer cross-validation. Drop it, or drop --no-assess.")

    from sparsemble._outcomes import Cutoffs
    from sparsemble.io._csv_text import csv_text
    from sparsemble.io._model_file import model_text
    from sparsemble.report import fit_report
    from sparsemble.report._fit_text import stability_verdict
    from sparsemble.report._presenters import present

    table = load_training(source)
    settings["always_include"] = column_names(always_include, table.X.columns)
    settings |= {"transforms": list(transforms)} if transforms else {}
    model = make_ensemble(
        method, settings, table.response, cv=folds, random_state=seed, positive=source.positive
    )
    cutoffs = table.response.outcome.cutoffs(table.response, Cutoffs(threshold, horizon))
    asked = {"cv": folds, "n_repeats": repeats, "blocks": _read_blocks(blocks, table), **vars(cutoffs)}
    with naming_rows(table.X.index):
        model.fit(table.X, table.response, groups=table.groups)
        assessment = None if no_assess else _assess(model, table, seed, **asked)
        refits = None if n_subsamples is None else _refit(model, table, n_subsamples, seed)
    if assessment is not None and table.response.outcome.has_intervals:
        model.calibrate(assessment.residuals[assessment.repeats == 0])
    variables = model.summary() if refits is None else _with_stability(model.summary(), refits)

    results = {"model.json": model_text(model), "variables.csv": csv_text(variables)}
    results |= {} if assessment is None else evidence_files(assessment, "held_out.csv")
    with saving_results(out, results) as files:
        _say_warnings(assessment)
        if account := present(table.response.outcome).reading(table.response, table.target):
            say(account, label="Response")
        _say_model(model, method)
        _say_error(assessment)
        files |= _outliers(model, table, assessment)
        if refits is not None:
            say(stability_verdict(refits), label="Stability")
        if assessment is not None:
            show_parts(assessment)
        _show_leading(variables, table.response.outcome)
        files["report.html"] = fit_report(
            model,
            table.X,
            table.response,
            assessment=assessment,
            stability=refits,
            notes=table.account,
            cautions=table.cautions,
        )


def _read_blocks(texts: tuple[str, ...], table: TrainingTable) -> dict[str, list[int]]:
    """Return each block's columns. A name that is given again gains more."""
    from sparsemble._settings import suggest
    from sparsemble.io._tables.cells import NameIndex

    blocks: dict[str, list[int]] = {}
    index = NameIndex(list(table.X.columns) if texts else [])
    for text in texts:
        name, _, columns = (part.strip() for part in text.partition("="))
        if not name or not columns:
            raise SettingError(f"--block is {text!r}; give a name and columns, as in 'protein=protein_*'.")
        for part in index.split([columns]):
            if not (found := index.expand(part)):
                raise SettingError(
                    f"--block names {part!r}, which matches no predictor. {suggest(part, table.X.columns)}"
                )
            blocks.setdefault(name, []).extend(found)
    return blocks


def _assess(model: Any, table: TrainingTable, seed: int, **asked: Any) -> "Assessment":
    from sparsemble.evaluation import assess

    try:
        return assess(
            model, table.X, table.response, groups=table.groups, by=table.by, random_state=seed, **asked
        )
    except SparsembleError as error:
        raise error.within(after="To fit without the outer cross-validation, add --no-assess.") from None


def _refit(model: Any, table: TrainingTable, n_subsamples: int, seed: int) -> "Stability":
    from sparsemble.evaluation import stability

    try:
        return stability(
            model, table.X, table.response, groups=table.groups, n_subsamples=n_subsamples, random_state=seed
        )
    except SparsembleError as error:
        raise error.within(after="To fit without refits on halves, leave out --stability.") from None


def _outliers(model: Any, table: TrainingTable, assessment: "Assessment | None") -> dict[str, str]:
    """Say what a robust fit flagged, and return the file that lists it."""
    from sparsemble.evaluation._refit import Sample
    from sparsemble.io._csv_text import csv_text
    from sparsemble.report._outliers import is_robust, outlier_account, outlier_table

    if not is_robust(model):
        return {}
    sample = Sample(table.X, table.response)
    say(" ".join(outlier_account(model, sample, assessment)), label="Outliers")
    return {"outliers.csv": csv_text(outlier_table(model, sample, table.target))}


def _with_stability(variables: "pd.DataFrame", refits: "Stability") -> "pd.DataFrame":
    names = variables["variable"]
    return variables.assign(
        stability=names.map(dict(zip(refits.variables, refits.shares, strict=True))),
        chance_level=refits.chance_level,
        above_chance=names.isin(refits.variables[refits.above_chance]),
    )


def _say_model(model: Any, method: str) -> None:
    from sparsemble._estimator.base import fitted_model

    models, used = count(len(model.model_weights_), "model"), count(len(model.used_features_), "variable")
    say(f"{method}: {models}, {used} in all", label="Model")
    for sentence in fitted_model(model).pipeline.describe():
        say(sentence, label="Transform")
    chosen = {name.replace("_", " "): getattr(model, f"{name}_", None) for name in _TUNED}
    if settings := [f"{name} {value:.4g}" for name, value in chosen.items() if value is not None]:
        say(", ".join(settings), label="Settings")


def _say_warnings(assessment: "Assessment | None") -> None:
    from sparsemble.evaluation._assessment import evidence_of
    from sparsemble.report._evidence_text import verdict_warnings

    for warning in verdict_warnings(None if assessment is None else evidence_of(assessment)):
        say(warning, label="Warning:")


def _say_error(assessment: "Assessment | None") -> None:
    if assessment is None:
        say("not measured (--no-assess)", label="Held-out")
        return

    from sparsemble.evaluation._assessment import evidence_of
    from sparsemble.report._evidence_text import describe_folds, highlights, verdict_sentences

    evidence = evidence_of(assessment)
    outcome, others = (
        evidence.outcome,
        "".join(f"; {value} {phrase}" for phrase, value in highlights(evidence)),
    )
    folds = f"outer cross-validation, {describe_folds(evidence.rounds)}"
    if evidence.covariates is not None or evidence.rounds.has_sites:
        # The plain comparison with the baseline would mislead.
        say(f"{outcome.error_name} {figure(assessment.error)}{others} ({folds})", label="Held-out")
        if sentences := verdict_sentences(evidence):
            say(" ".join(sentences), label="Verdict")
    else:
        baseline = f"{figure(assessment.baseline_error)} for predicting {outcome.baseline_name}"
        say(
            f"{outcome.error_name} {figure(assessment.error)}, against {baseline}{others} ({folds})",
            label="Held-out",
        )


def _largest_effect(row: "pd.Series", labels: Sequence[str], is_factor: bool) -> str:
    """Name the score that a variable moves most, and which way. A factor's effect has no sign."""
    label = max(labels, key=lambda label: abs(row[f"effect_{label}"]))
    if is_factor:
        return f"on {label}, by level"
    return f"{'towards' if row[f'effect_{label}'] > 0 else 'away from'} {label}"


def _show_leading(variables: "pd.DataFrame", outcome: "Outcome") -> None:
    used = variables[(variables["level"] == "") & (variables["n_models"] > 0)]
    leading = used.head(_LEADING)
    columns = {"variable": leading.get("term", leading["variable"]).fillna(leading["variable"])}
    for title in ("coefficient", outcome.ratio_name):
        if (name := title.replace(" ", "_")) in leading:
            columns[title] = [figure(value) or "by level" for value in leading[name]]
    if "shape" in leading:
        columns["shape"] = leading["shape"].fillna("by level")
    if len(outcome.score_labels) > 1:
        factors = set(variables["variable"][variables["level"] != ""])
        columns["largest effect"] = [
            _largest_effect(row, outcome.score_labels, row["variable"] in factors)
            for _, row in leading.iterrows()
        ]
    columns |= {"standardised effect": leading["effect"].map(figure), "models": leading["n_models"].map(str)}
    if "stability" in leading:
        columns["refits"] = leading["stability"].map(percent)
    say()
    if len(leading):
        show_table(list(columns), list(zip(*columns.values(), strict=True)))
    else:
        say("No variable entered a model, so every prediction is the same.")
    if len(used) > _LEADING:
        say(f"and {len(used) - _LEADING:,} more in variables.csv")
    say()
