"""`sparsemble fit`: from a table to a saved ensemble, with its error on held-out rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsemble._text import count, figure, percent
from sparsemble.cli._console import say, show_table
from sparsemble.cli._data import Source, TrainingTable, assessed_table, load_training
from sparsemble.cli._options import (
    assessment_options,
    column_names,
    ensemble_options,
    given_settings,
    make_ensemble,
)
from sparsemble.cli._results import calibrate, say_evidence, say_preprocessing, say_verdict, variable_files
from sparsemble.cli._runtime import computes, naming_rows, results_folder, saving_results, seed_option
from sparsemble.exceptions import SettingError, SparsembleError

if TYPE_CHECKING:
    import pandas as pd

    from sparsemble._outcomes import Outcome
    from sparsemble.evaluation import Stability
    from sparsemble.linear_model._base import EnsembleEstimator

_LEADING, _LEVELS = 10, 6
_TUNED = ("model_size", "max_sharing", "shrinkage", "alpha", "diversity")


@click.command(short_help="Fit an ensemble, and measure its error on held-out rows.")
@assessed_table
@ensemble_options
@click.option(
    "--block",
    "blocks",
    multiple=True,
    metavar="NAME=COLUMNS",
    help="Report this block's share of the model and the error without it, as in 'protein=protein_*'.",
)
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
    "modifiers.csv",
    "bands.csv",
    "treatment_effects.csv",
)
@seed_option
@computes
@assessment_options
def fit(
    source: Source,
    method: str,
    always_include: tuple[str, ...],
    preprocessing: dict[str, object],
    folds: int,
    judging: dict[str, Any] | None,
    blocks: tuple[str, ...],
    n_subsamples: int | None,
    out: Path,
    seed: int,
    **flags: object,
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

    from sparsemble._outcomes import Cutoffs
    from sparsemble.evaluation import assess, stability
    from sparsemble.evaluation._refit import Sample
    from sparsemble.io._model_file import model_text
    from sparsemble.report import _evidence as words
    from sparsemble.report import fit_report
    from sparsemble.report._unusual_rows import is_robust, outlier_summary, outlier_table

    table = load_training(source)
    settings["always_include"] = column_names(always_include, table.X.columns)
    settings |= preprocessing
    model = make_ensemble(
        method, settings, table.response, cv=folds, random_state=seed, positive=source.coding.positive
    )
    if judging is not None:
        # Faults in these flags are found before the fit.
        judged = table.response.judged()
        judged.outcome.cutoffs(judged, Cutoffs(*(judging[name] for name in vars(Cutoffs()))))
        judging["blocks"] = _read_blocks(blocks, table)
    shared: dict[str, Any] = {"groups": table.groups, "random_state": seed}
    assessment = refits = None
    with naming_rows(table.X.index):
        model.fit(table.X, table.response, groups=table.groups)
        if judging is not None:
            with _advising("To fit without the outer cross-validation, add --no-assess."):
                assessment = assess(model, table.X, table.response, by=table.by, **shared, **judging)
        if n_subsamples is not None:
            with _advising("To fit without refits on halves, leave out --stability."):
                refits = stability(model, table.X, table.response, n_subsamples=n_subsamples, **shared)
    calibrate(model, assessment)
    variables = model.summary() if refits is None else _with_stability(model.summary(), refits)

    evidence, sample = None if assessment is None else assessment._evidence, Sample(table.X, table.response)
    results = {"model.json": model_text(model), **variable_files(model, variables)}
    results |= {} if assessment is None else assessment._files("held_out.csv")
    results |= {"outliers.csv": outlier_table(model, sample, table.target)} if is_robust(model) else {}
    with saving_results(out, results) as files:
        say_verdict(table, assessment)
        _say_model(model, method)
        say_evidence(model, table, assessment)
        for paragraph in outlier_summary(model, sample, evidence):
            say(paragraph, label="Outliers")
        if refits is not None:
            say(words.stability_verdict(refits), label="Stability")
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


@contextmanager
def _advising(remedy: str) -> Iterator[None]:
    try:
        yield
    except SparsembleError as error:
        raise error.within(after=remedy) from None


def _with_stability(variables: "pd.DataFrame", refits: "Stability") -> "pd.DataFrame":
    names = variables["variable"]
    return variables.assign(
        stability=names.map(dict(zip(refits.variables, refits.shares, strict=True))),
        chance_level=refits.chance_level,
        above_chance=names.isin(refits.variables[refits.above_chance]),
    )


def _say_model(model: "EnsembleEstimator", method: str) -> None:
    models, used = count(len(model.model_weights_), "model"), count(len(model.used_features_), "variable")
    say(f"{method}: {models}, {used} in all", label="Model")
    say_preprocessing(model)
    chosen = {name.replace("_", " "): getattr(model, f"{name}_", None) for name in _TUNED}
    if settings := [f"{name} {value:.4g}" for name, value in chosen.items() if value is not None]:
        say(", ".join(settings), label="Settings")


def _largest_effect(row: "pd.Series", labels: Sequence[str], is_factor: bool) -> str:
    """Name the score that a variable moves most, and which way. A factor's effect has no sign."""
    label = max(labels, key=lambda label: abs(row[f"effect_{label}"]))
    if is_factor:
        return f"on {label}, by level"
    return f"{'towards' if row[f'effect_{label}'] > 0 else 'away from'} {label}"


def _show_leading(variables: "pd.DataFrame", outcome: "Outcome") -> None:
    variables = variables if "n_models" in variables else variables.assign(n_models=1)
    used = variables[(variables["level"] == "") & (variables["n_models"] > 0)]
    is_shown = variables["variable"].isin(used["variable"].head(_LEADING)) & (variables["n_models"] > 0)
    leading = variables[is_shown].groupby("variable", sort=False).head(1 + _LEVELS)
    names = leading.get("term", leading["variable"]).fillna(leading["variable"])
    columns = {"variable": names.where(leading["level"] == "", "  = " + leading["level"])}
    for title in ("coefficient", outcome.ratio_name):
        if (name := title.replace(" ", "_")) in leading:
            columns[title] = leading[name].map(figure)
    if "shape" in leading:
        columns["shape"] = leading["shape"].fillna("")
    if len(outcome.score_labels) > 1:
        factors = set(variables["variable"][variables["level"] != ""])
        columns["largest effect"] = [
            _largest_effect(row, outcome.score_labels, row["variable"] in factors and not row["level"])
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
