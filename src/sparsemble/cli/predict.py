"""`sparsemble predict`: a saved model's predictions for new rows, as CSV."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsemble.cli._console import say
from sparsemble.cli._data import Source, load_new_rows, new_table
from sparsemble.cli._runtime import check_outputs, reports_errors
from sparsemble.exceptions import SettingError

if TYPE_CHECKING:
    import pandas as pd


@click.command(short_help="Predict new rows with a saved model.")
@click.argument("model_file", metavar="MODEL", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@new_table
@click.option(
    "--interval",
    "level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="LEVEL",
    help="Add the ends of a prediction interval at this level, such as 0.9.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the CSV to this file, and not to standard output.",
)
@reports_errors
def predict(model_file: Path, source: Source, level: float | None, out: Path | None) -> None:
    """Predict the rows of the table DATA with MODEL, the model.json that `fit` or `select` wrote.

    Columns are matched by name, in any order. Only those that the model uses are needed, and their cells may
    be empty. Standard output holds only CSV; notes go to standard error.
    """
    check_outputs([] if out is None else [out])

    from sparsemble.io import load_model
    from sparsemble.io._atomic import write_files
    from sparsemble.io._csv_text import csv_text

    model = load_model(model_file)
    if level is not None:
        _check_has_intervals(model)
    text = csv_text(_predictions(model, load_new_rows(source, model), level))
    if out is None:
        # As bytes, so that a redirected file is UTF-8 whatever the locale.
        click.echo(text.encode(), nl=False)
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_files({out: text})
        say(str(out), label="Wrote", err=True)


def _check_has_intervals(model: Any) -> None:
    if hasattr(model, "classes_"):
        raise SettingError("--interval needs a numeric response. Leave it out, and use the probabilities.")
    if not hasattr(model, "held_out_residuals_"):
        raise SettingError(
            "This model holds no held-out residuals, which --interval needs. "
            "Make one with `sparsemble fit`, without --no-assess."
        )


def _predictions(model: Any, X: "pd.DataFrame", level: float | None) -> "pd.DataFrame":
    import pandas as pd

    if hasattr(model, "classes_"):
        probabilities = model.predict_proba(X)
        columns = {
            "prediction": model.classes_[probabilities.argmax(axis=1)],
            "probability": probabilities.max(axis=1),
            f"probability_{model.classes_[1]}": probabilities[:, 1],
        }
    else:
        columns = {"prediction": model.predict(X)}
    if level is not None:
        columns["lower"], columns["upper"] = model.predict_interval(X, level).T
    if X.index.name is not None:
        columns = {"id" if X.index.name in columns else X.index.name: X.index.to_numpy(), **columns}
    return pd.DataFrame(columns)
