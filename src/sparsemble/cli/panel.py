"""`sparsemble panel`: a formula of a few variables, and what it loses against a model of them all."""

from pathlib import Path
from typing import Any

import click

from sparsemble._methods import ENSEMBLES
from sparsemble.cli._console import say, show_figures
from sparsemble.cli._data import Source, assessed_table, load_training
from sparsemble.cli._options import (
    assessment_options,
    column_names,
    make_ensemble,
    preprocessing_options,
)
from sparsemble.cli._results import calibrate, say_evidence, say_preprocessing, say_verdict, variable_files
from sparsemble.cli._runtime import computes, naming_rows, results_folder, saving_results, seed_option

_MOST_RIVALS = 5


def _costs(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> dict[str, float]:
    try:
        return {columns: float(cost) for columns, cost in (text.rsplit("=", 1) for text in texts)}
    except ValueError:
        raise click.BadParameter("Give columns and a number, as in 'protein_*=20'.") from None


@click.command(short_help="Choose a few variables that predict nearly as well as all.")
@assessed_table
@click.option(
    "--size",
    type=click.IntRange(0, 100),
    metavar="K",
    help="The most variables.  [default: the fewest that lose little]",
)
@click.option(
    "--reference",
    type=click.Choice([name for name in ENSEMBLES if name != "panel"]),
    default="blend",
    metavar="NAME",
    help="The method to imitate: any that `fit` has.",
)
@click.option(
    "--always-include", multiple=True, metavar="COLUMNS", help="Put in the panel. They count in its size."
)
@click.option(
    "--cost",
    "costs",
    multiple=True,
    metavar="COLUMNS=X",
    callback=_costs,
    help="What each of these costs to measure. Any other costs 1.",
)
@click.option(
    "--rivals",
    "n_rivals",
    type=click.IntRange(0, _MOST_RIVALS),
    default=2,
    metavar="N",
    help="Further panels that share no variable.",
)
@preprocessing_options
@results_folder(
    *(
        "model.json",
        "variables.csv",
        "modifiers.csv",
        "bands.csv",
        "report.html",
        "metrics.csv",
        "held_out.csv",
    ),
    *("subgroups.csv", "treatment_effects.csv", "sizes.csv", "rivals.csv", "members.csv"),
    *(f"rival-{k}.json" for k in range(1, _MOST_RIVALS + 1)),
)
@seed_option
@computes
@assessment_options
def panel(
    source: Source,
    size: int | None,
    reference: str,
    always_include: tuple[str, ...],
    costs: dict[str, float],
    n_rivals: int,
    preprocessing: dict[str, object],
    folds: int,
    judging: dict[str, Any] | None,
    out: Path,
    seed: int,
) -> None:
    """Choose a panel of a few columns of DATA, which imitates an accurate model of them all.

    The report gives its formula, its held-out error at each size against that reference, how often each
    member was chosen, and rival panels. `sparsemble export` then writes the formula for a spreadsheet, R or
    Python.
    """
    from sparsemble._estimator.base import fitted_model
    from sparsemble.evaluation import assess_panel
    from sparsemble.evaluation._panels import fit_with_rivals
    from sparsemble.evaluation._refit import Sample
    from sparsemble.io._model_file import model_text
    from sparsemble.report import _panel as words
    from sparsemble.report import fit_report

    table, assessment = load_training(source), None
    settings = preprocessing | {
        "size": size,
        "always_include": column_names(always_include, table.X.columns),
        "costs": {
            name: cost for text, cost in costs.items() for name in column_names([text], table.X.columns) or ()
        }
        or None,
        "reference": None if reference == "blend" else make_ensemble(reference, {}, table.response, cv=folds),
    }
    model: Any = make_ensemble(
        "panel", settings, table.response, cv=folds, random_state=seed, positive=source.coding.positive
    )
    with naming_rows(table.X.index):
        if judging is None:
            panels = fit_with_rivals(model, Sample(table.X, table.grouped), n_rivals)
        else:
            given = {"groups": table.groups, "by": table.by, "random_state": seed, **judging}
            assessment = assess_panel(model, table.X, table.response, n_rivals=n_rivals, **given)
            panels = assessment.panels
    calibrate(model := panels[0], assessment)
    results = {"model.json": model_text(model), **variable_files(model, model.summary())}
    results |= {f"rival-{k}.json": model_text(rival) for k, rival in enumerate(panels[1:], start=1)}
    with saving_results(
        out, results | ({} if assessment is None else assessment._files("held_out.csv"))
    ) as files:
        say_verdict(table, assessment)
        say(words.describe_panel(model, table.target), label="Panel")
        for formula in words.formulas(fitted_model(model), table.target):
            say(str(formula), label="Formula")
        say_preprocessing(model)
        say_evidence(model, table, assessment)
        for sentence in words.describe_loss(assessment):
            say(sentence, label="Loss")
        for k, rival in enumerate(panels[1:], start=1):
            error = "" if assessment is None else f" (held-out error {assessment.rivals['error'][k]:.3g})"
            say(f"{', '.join(rival.used_features_)}{error}", label=f"Rival {k}")
        if assessment is not None and model.size_:
            show_figures(words.member_table(assessment))
        say()
        files["report.html"] = fit_report(
            model,
            table.X,
            table.response,
            assessment=assessment,
            notes=table.account,
            cautions=table.cautions,
        )
