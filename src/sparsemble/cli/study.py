"""`sparsemble study`: regenerate a table of the talks."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sparsemble._version import __version__
from sparsemble.cli._console import say, show_table
from sparsemble.cli._runtime import computes, results_folder, saving_results, seed_option
from sparsemble.exceptions import SettingError

if TYPE_CHECKING:
    from sparsemble.studies._study import Study, StudyTable

_NAMES = ["models", "ranks", "box-plots", "genes", "selection-complete", "selection-gaps", "selection-wide"]
_LEDGER = "progress.sqlite"
_MAX_REPLICATES = 1000


@click.command()
@click.argument("name", type=click.Choice(_NAMES), metavar="NAME")
@click.argument("data", type=click.Path(exists=True, dir_okay=False, path_type=Path), required=False)
@click.option("--target", metavar="COLUMN", help="The response in DATA, if not the first column.")
@click.option(
    "--replicates",
    type=click.IntRange(1, _MAX_REPLICATES),
    metavar="N",
    help="For each setting.  [default: 50; for ranks, 3]",
)
@click.option("--method", "methods", multiple=True, metavar="NAME", help="Run only this; may be repeated.")
@click.option("--fresh", is_flag=True, help="First discard the kept fits of the methods to run.")
@results_folder(
    "{name}.csv",
    "genes-shared.csv",
    "genes-sets.csv",
    "{name}-replicates.csv",
    "{name}.md",
    "{name}.png",
    _LEDGER,
)
@seed_option
@computes
def study(
    name: str,
    data: Path | None,
    target: str | None,
    replicates: int | None,
    methods: tuple[str, ...],
    fresh: bool,
    out: Path,
    seed: int,
) -> None:
    """Regenerate a published table, with our figures beside it.

    \b
    models              best split selection with 1 to 5 models
    ranks               every method over 108 simulated settings
    box-plots           every method in the one setting that was plotted
    genes               the Bardet-Biedl data, read from the file DATA
    selection-complete  variable selection on complete data
    selection-gaps      the same with MCAR and MAR gaps
    selection-wide      the same with more variables than rows

    Each fit is kept in DIR as it ends. Repeat the command to resume, or to add replicates.
    """  # noqa: D301
    from sparsemble.io._csv_text import csv_text
    from sparsemble.studies._ledger import collect, open_ledger, planned, run
    from sparsemble.studies._study import chosen_methods

    plan = _study(name, data, target)
    chosen, replicates = chosen_methods(plan, methods), replicates or plan.default_replicates
    out.mkdir(parents=True, exist_ok=True)
    with open_ledger(out / _LEDGER, f"{name} {__version__} {seed} {plan.data_digest}") as ledger:
        if fresh:
            ledger.forget(chosen)
        keys, kept = planned(plan, chosen, replicates), ledger.read()
        pending = [key for key in keys if key not in kept]
        say(f"{name}: {len(keys):,} fits, of which {len(keys) - len(pending):,} are done", label="Study")
        run(plan, pending, ledger, seed)
        results = collect(plan, ledger, replicates)

    tables = plan.tables(results)
    legend = f"Each cell is our mean ± its standard error [the published figure]. Replicates: {replicates}."
    if absent := [method for method in plan.methods if method not in set(results["method"])]:
        legend += f" Not yet run: {', '.join(absent)}."
    frames = {f"{table.name}.csv": table.entries for table in tables} | {f"{name}-replicates.csv": results}
    with saving_results(out, frames, reports=[f"{name}.md", f"{name}.png"]) as files:
        for table in tables:
            _show(table)
        say(legend)
        for file, extra in plan.extras(results).items():
            files[file] = extra if isinstance(extra, bytes) else csv_text(extra)
        files[f"{name}.md"] = "\n".join([*(table.markdown() for table in tables), legend]) + "\n"


def _study(name: str, data: Path | None, target: str | None) -> "Study":
    from sparsemble.studies._talks import BoxPlotsStudy, ModelsStudy, RanksStudy, SelectionStudy

    if name == "genes":
        return _genes(data, target)
    if data is not None or target is not None:
        raise SettingError(f"The study {name!r} simulates its data. Give no file and no --target.")
    simulations: dict[str, Callable[[], Study]] = {
        "models": ModelsStudy,
        "ranks": RanksStudy,
        "box-plots": BoxPlotsStudy,
    }
    return simulations[name]() if name in simulations else SelectionStudy(name)


def _genes(data: Path | None, target: str | None) -> "Study":
    from sparsemble.cli._data import Source, load_training
    from sparsemble.io import read_table
    from sparsemble.studies._talks import GenesStudy

    if data is None:
        raise SettingError(
            "This study needs the Bardet-Biedl data (eyedata, in R's flare package) as a table. "
            "Give its path: sparsemble study genes DATA."
        )
    table = load_training(Source(data, {}, {"target": target or read_table(data).columns[0]}))
    say(table.target, label="Response")
    return GenesStudy(table.X, table.response)


def _show(table: "StudyTable") -> None:
    text = table.text()
    labels = [" ".join(key) for key in text.index]
    across = 3 if text.shape[1] % 2 else 2
    for first in range(0, text.shape[1], across):
        part = text.iloc[:, first : first + across]
        say()
        say(table.title)
        rows = [[label, *cells] for label, cells in zip(labels, part.to_numpy(), strict=True)]
        show_table([" ".join(table.keys), *part.columns], rows)
    say()
