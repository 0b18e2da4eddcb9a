"""`sparsemble export`: a saved model as a workbook, R, Python or a points table."""

from pathlib import Path

import click

from sparsemble.cli._console import say
from sparsemble.cli._runtime import reports_errors, results_folder, write_results
from sparsemble.exceptions import SettingError

_FORMATS = ("xlsx", "r", "python", "points")


@click.command(short_help="Write a model for a spreadsheet, R, Python or paper.")
@click.argument("model_file", metavar="MODEL", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--format",
    "formats",
    type=click.Choice(_FORMATS, case_sensitive=False),
    multiple=True,
    help="May be repeated.  [default: all that suit the model]",
)
@click.option(
    "--horizon",
    "horizons",
    type=click.FloatRange(min=0),
    multiple=True,
    metavar="T",
    help="For a censored time, give the risk by then. May be repeated.",
)
@click.option("--used-only", is_flag=True, help="Leave out the variables that only help to fill gaps.")
@results_folder("model.xlsx", "model.R", "model.py", "points.csv", "risks.csv", default="export")
@reports_errors
def export(
    model_file: Path, formats: tuple[str, ...], horizons: tuple[float, ...], used_only: bool, out: Path
) -> None:
    """Write MODEL, a panel or a sparse ensemble, in forms that need no sparsemble.

    They are a workbook with live formulas, an R function, a Python function with no dependency and, for a
    risk, a points table with the risk of each total.
    """
    from sparsemble.export import Formula, export_files
    from sparsemble.io import load_model

    formula = Formula.of(load_model(model_file), horizons, used_only=used_only)
    files: dict[str, str | bytes | None] = {}
    for name in formats or _FORMATS:
        try:
            files |= export_files(formula, name)
        except SettingError as error:
            if formats:
                raise
            say(str(error), label="Skipped")
    for sentence in formula.notes:
        say(sentence, label="Note")
    write_results(out, files)
