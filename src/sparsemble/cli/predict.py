"""`sparsemble predict`: a saved model's predictions for new rows, as CSV."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsemble._text import printable
from sparsemble.cli._console import say
from sparsemble.cli._data import Source, load_rows, new_table
from sparsemble.cli._runtime import check_outputs, naming_rows, reports_errors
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
    "--horizon",
    type=click.FloatRange(min=0),
    metavar="T",
    help="For a censored time, add the risk of an event by time T.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the CSV to this file, and not to standard output.",
)
@reports_errors
def predict(
    model_file: Path, source: Source, level: float | None, horizon: float | None, out: Path | None
) -> None:
    """Predict the rows of the table DATA with MODEL, the model.json that `fit` or `select` wrote.

    Columns are matched by name, in any order. Only those that the model uses are needed, and their cells may
    be empty. Standard output holds only CSV; notes go to standard error. The column `unusual` marks the rows
    that are unlike those of training. If rows lie far outside the training data, a last column, `outside`,
    names the variables.
    """
    check_outputs([] if out is None else [out])

    from sparsemble._estimator.base import fitted_model
    from sparsemble.evaluation._cohort import Cohort, warn_of
    from sparsemble.io import load_model
    from sparsemble.io._atomic import write_files
    from sparsemble.io._csv_text import csv_text

    model = load_model(model_file)
    if level is not None:
        _check_has_intervals(model)
    fitted, needed = fitted_model(model), ["exposure"] if horizon is None else ["exposure", "strata"]
    source = replace(
        source, roles={role: fitted.roles[role] for role in needed if role in fitted.roles} | source.roles
    )
    X, columns, _ = load_rows(source, model, is_judged=False)
    with naming_rows(X.index):
        predictions, cohort = _predictions(model, X, columns, level, horizon), Cohort(fitted, X)
    warn_of(cohort.empty_warnings() if source.reading["allow_missing_columns"] else [])
    warn_of(outside := cohort.outside_warnings())
    if fitted.usual is not None:
        predictions["unusual"] = cohort.unusual
        warn_of(cohort.unusual_warnings())
        say(f"{cohort.unusual_count()} unlike those of training", label="Unusual", err=True)
    text = csv_text(predictions.assign(outside=cohort.marks()) if outside else predictions)
    if out is None and sys.stdout.isatty():
        click.echo("\n".join(map(printable, text.split("\n"))), nl=False)
    elif out is None:
        # As bytes, so that a redirected file is UTF-8 whatever the locale.
        click.echo(text.encode(), nl=False)
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_files({out: text})
        say(str(out), label="Wrote", err=True)


def _check_has_intervals(model: Any) -> None:
    from sparsemble._estimator.base import fitted_model
    from sparsemble._validation.conformal import check_has_intervals

    check_has_intervals(fitted_model(model).outcome)
    if fitted_model(model).noise is None:
        raise SettingError(
            "This model holds no held-out residuals, which --interval needs. "
            "Make one with `sparsemble fit`, without --no-assess."
        )


def _predictions(
    model: Any, X: "pd.DataFrame", roles: dict[str, "pd.Series"], level: float | None, horizon: float | None
) -> "pd.DataFrame":
    import numpy as np
    import pandas as pd

    from sparsemble._estimator.base import fitted_model
    from sparsemble._estimator.summary import by_score
    from sparsemble._outcomes.reading import for_each_row, read_strata

    fitted = fitted_model(model)
    fitted.warn_of_wrong_cells(X)
    scores = fitted.exposed(fitted.scores(X, tell=True), roles.get("exposure"))
    columns = fitted.outcome.prediction_columns(scores)
    arms = () if model.treatment is None else fitted.scores_by_arm(X)
    if arms:
        if n_unknown := int(np.isnan(fitted.arms(X)).sum()):
            say(
                f"{n_unknown:,} rows have no arm, so their predictions are averages over the two.",
                label="Note",
                err=True,
            )
        benefits = fitted.outcome.benefit(*arms)
        columns |= {"benefit": benefits} if benefits.ndim == 1 else by_score(fitted, "benefit", benefits.T)
    if horizon is not None:
        strata = read_strata(roles["strata"], len(X)) if "strata" in roles else None
        entries = for_each_row(roles["entry"], len(X), "time of entry") if "entry" in roles else None
        risks, *by_arm = (
            fitted.outcome.risks(one, np.array([horizon]), strata, entries)[..., 0] for one in (scores, *arms)
        )
        columns |= {"risk": risks[fitted.outcome.main_score]} | by_score(fitted, "risk", risks)
        if by_arm:
            columns["risk_reduction"] = (by_arm[0] - by_arm[1])[fitted.outcome.main_score]
    elif "entry" in roles:
        raise SettingError("--entry says from when a risk counts. Give the --horizon of that risk.")
    if level is not None:
        columns["lower"], columns["upper"] = model.predict_interval(
            X, level, exposure=roles.get("exposure")
        ).T
    if X.index.name is not None:
        columns = {"id" if X.index.name in columns else X.index.name: X.index.to_numpy(), **columns}
    return pd.DataFrame(columns)
