"""What `fit` and `validate` share: the flags of the measures, their summary, and their files."""

from typing import TYPE_CHECKING

import click

from sparsemble.cli._console import say, show_table
from sparsemble.cli._runtime import Command

if TYPE_CHECKING:
    from sparsemble.evaluation import Assessment
    from sparsemble.report._page import Table

repeats_option = click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Rounds of outer folds.  [default: 3 up to 300 rows, else 1]",
)


def cut_options(command: Command) -> Command:
    """Add `--threshold` and `--horizon`."""
    command = click.option(
        "--horizon",
        type=click.FloatRange(min=0),
        metavar="T",
        help="For a censored time, when to judge the risks.  [default: the median time]",
    )(command)
    return click.option(
        "--threshold",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        metavar="P",
        help="For classes, the probability for sensitivity and specificity.  [default: 0.5]",
    )(command)


def show_parts(assessment: "Assessment") -> None:
    """Print the results of any sites, subgroups and blocks."""
    from sparsemble.evaluation._assessment import evidence_of
    from sparsemble.report._evidence_blocks import block_tables, subgroup_tables

    for table in [*subgroup_tables(evidence_of(assessment)), *block_tables(assessment)]:
        show_figures(table)


def show_figures(table: "Table") -> None:
    """Print a table of a page, without the notes beneath its figures or its later columns of text."""
    kept = [j for j in range(len(table.header)) if j == 0 or j not in table.text_columns]
    cells = [[row[j] for j in kept] for row in table.rows]
    rows = [[cell if isinstance(cell, str) else cell[0] for cell in row] for row in cells]
    say()
    show_table([table.header[j] for j in kept], rows)


def evidence_files(assessment: "Assessment", predictions_name: str) -> dict[str, str]:
    """Return the files of the measures and the predictions, and of any subgroups and blocks."""
    from sparsemble.io._csv_text import csv_text

    tables = {
        "metrics.csv": assessment.metrics,
        predictions_name: assessment.to_frame(),
        "subgroups.csv": assessment.subgroups,
        "blocks.csv": assessment.blocks,
    }
    return {name: csv_text(table) for name, table in tables.items() if len(table)}
