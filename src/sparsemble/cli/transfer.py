"""`sparsemble transfer`: a saved model, moved to a second instrument, site or batch."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sparsemble._settings import list_names
from sparsemble._text import count, figure
from sparsemble.cli._console import say
from sparsemble.cli._data import Source, cohort_table, load_rows
from sparsemble.cli._response import as_response
from sparsemble.cli._runtime import naming_rows, reports_errors, results_folder, write_results
from sparsemble.exceptions import DataError, SettingError

if TYPE_CHECKING:
    import pandas as pd

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(short_help="Move a saved model to a second instrument or site.")
@click.argument("model_file", metavar="MODEL", type=_FILE)
@cohort_table
@click.option(
    "--old", type=_FILE, metavar="FILE", help="The same samples, as the first instrument measured them."
)
@results_folder("model.json", default="transferred")
@reports_errors
def transfer(model_file: Path, source: Source, old: Path | None, out: Path) -> None:
    """Make a copy of MODEL for the instrument, site or batch that gave the few samples in DATA.

    With --old, new values are corrected towards the first instrument's. Without it, or with --target too,
    DATA must hold the outcome, to which the model is recalibrated. MODEL is left as it is.
    """
    from sparsemble import evaluation
    from sparsemble._estimator.base import fitted_model
    from sparsemble.io import load_model
    from sparsemble.io._model_file import model_text

    for flag in sorted(source.roles.keys() & {"groups", "by", "sample-weight", "frequency-weight"}):
        raise SettingError(f"--{flag} does not apply to a transfer. Leave it out.")
    fitted, has_outcome = (
        fitted_model(model := load_model(model_file)),
        old is None or "target" in source.roles,
    )
    source = replace(source, roles={**fitted.roles, **source.roles} if has_outcome else {})
    if has_outcome and "target" not in source.roles:
        raise SettingError(
            "Give the outcome with --target, or the samples on the first instrument with --old."
        )
    X, columns, _ = load_rows(source, model, is_judged=has_outcome)
    reading = source.reading | {"response": None, "response_sheet": None, "join_by_order": False}
    X_old = None if old is None else _paired(X, load_rows(Source(old, reading), model, is_judged=False)[0])
    with naming_rows(X.index):
        moved = evaluation.transfer(
            model, X, X_old, as_response(columns, source.coding, fitted.outcome) if has_outcome else None
        )
    found = moved.transfer_
    say(
        f"On {count(found['samples'], 'sample')}, the {found['error']} is {figure(found['before'])} before "
        f"the transfer and, on held-out ones, {figure(found['after'])} after it.",
        label="Transfer",
    )
    if not found["after"] < found["before"]:
        say(
            "These samples do not show that the transfer helps. Keep the first model, or add samples.",
            label="Warning:",
        )
    write_results(out, {"model.json": model_text(moved)})


def _paired(new: "pd.DataFrame", old: "pd.DataFrame") -> "pd.DataFrame":
    """Return the old rows of the new samples: by their identifiers if both have some, or else in order."""
    if new.index.name is None or old.index.name is None:
        say("The two files are paired by the order of their rows.", label="Note", err=True)
        return old
    if old.index.has_duplicates:
        raise DataError(
            f"--old repeats the samples {list_names(old.index[old.index.duplicated()])}. Keep one row of "
            f"each."
        )
    if len(lacking := new.index.difference(old.index)):
        raise DataError(f"--old lacks the samples {list_names(lacking)}. Give each sample in both files.")
    return old.loc[new.index]
