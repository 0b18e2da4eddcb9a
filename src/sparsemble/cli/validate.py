"""`sparsemble validate`: a saved model's performance in a new cohort."""

from dataclasses import replace
from pathlib import Path

import click

from sparsemble.cli._console import say, show_figures
from sparsemble.cli._data import Source, cohort_table, load_rows
from sparsemble.cli._options import cutoff_options
from sparsemble.cli._response import as_response
from sparsemble.cli._runtime import naming_rows, reports_errors, results_folder, saving_results
from sparsemble.exceptions import SettingError


@click.command(short_help="Measure a saved model on a new cohort.")
@click.argument("model_file", metavar="MODEL", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@cohort_table
@click.option(
    "--time-scale",
    type=click.FloatRange(min=0, min_open=True),
    metavar="FACTOR",
    help="Multiplies the times, to put them in training's unit.",
)
@cutoff_options
@results_folder(
    "metrics.csv",
    "predictions.csv",
    "subgroups.csv",
    "cohort.csv",
    "treatment_effects.csv",
    "report.html",
    default="validation",
)
@reports_errors
def validate(
    model_file: Path,
    source: Source,
    time_scale: float | None,
    threshold: float | None,
    horizon: float | None,
    prevalence: float | None,
    out: Path,
) -> None:
    """Measure MODEL, the model.json that `fit` or `select` wrote, on the table DATA.

    The rows must have taken no part in making the model. Variables and the outcome are found under their
    names in training. The report sets the cohort beside the training data.
    """
    if (out / "report.html").exists() and (out / "variables.csv").exists():
        raise SettingError(
            f"{out} holds the report of a fit, which this one would replace. Choose another --out."
        )

    from sparsemble import evaluation
    from sparsemble._estimator.base import fitted_model
    from sparsemble.io import load_model
    from sparsemble.report._evidence import (
        measure_table,
        part_tables,
        subgroup_tables,
        treatment_tables,
        verdict_sentences,
        verdict_warnings,
    )
    from sparsemble.report._validation_page import validation_report

    fitted = fitted_model(model := load_model(model_file))
    source = replace(source, roles={**fitted.roles, **source.roles})
    if "target" not in source.roles:
        raise SettingError("The model does not know the name of its outcome. Give the column with --target.")
    X, columns, notes = load_rows(source, model)
    with naming_rows(X.index):
        validation = evaluation.validate(
            model,
            X,
            as_response(columns, source.coding, fitted.outcome),
            groups=columns.get("groups"),
            by=columns.get("by"),
            threshold=threshold,
            horizon=horizon,
            prevalence=prevalence,
            time_scale=time_scale,
        )
    tables = validation._files("predictions.csv") | {"cohort.csv": validation.cohort}
    with saving_results(out, tables) as files:
        evidence = validation._evidence
        for warning in verdict_warnings(evidence):
            say(warning, label="Warning:")
        if sentences := verdict_sentences(evidence):
            say(" ".join(sentences), label="Verdict")
        if fitted.usual is not None:
            say(f"{validation._cohort.unusual_count()} unlike those of training", label="Unusual")
        for table in (
            measure_table(evidence),
            *part_tables(evidence),
            *subgroup_tables(evidence),
            *treatment_tables(evidence),
        ):
            show_figures(table)
        say()
        origin = f"The model was read from {model_file.name}, and the cohort from {source.path.name}."
        files["report.html"] = validation_report(validation, notes=[origin, *notes])
