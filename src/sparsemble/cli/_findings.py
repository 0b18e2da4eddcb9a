"""The check of a table, as every command that learns from one runs it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from sparsemble._text import enumerate_names
from sparsemble.cli._console import say

if TYPE_CHECKING:
    import pandas as pd

    from sparsemble._outcomes import Response
    from sparsemble.checking import Finding


def check_training_table(
    X: "pd.DataFrame", response: "Response", groups: "pd.Series | None", declared: Sequence[str]
) -> tuple["pd.DataFrame", list[str], list[str]]:
    """Print the findings. Return X without its identifiers, the warnings as text, and then the notes.

    An identifier stays if it is among the `declared` columns, as they were typed.
    """
    from sparsemble._design.identifiers import identifier_columns
    from sparsemble.checking import check_table
    from sparsemble.io._tables.cells import NameIndex

    identifiers = identifier_columns(X)
    index = NameIndex(identifiers)
    kept = {identifiers[j] for j in index.expand_all(declared)}
    findings = [
        finding
        for finding in check_table(X, response, groups=groups)
        if not (finding.rule == "identifier" and kept.issuperset(finding.columns))
        and not (finding.rule == "zeros" and _are_ranked(finding.columns))
    ]
    said = [(finding.level, say_finding(finding, err=True)) for finding in findings]
    cautions, notes = ([text for own, text in said if own == level] for level in ("warning", "note"))
    if not (dropped := [name for name in identifiers if name not in kept]):
        return X, cautions, notes
    note = (
        f"Set aside {enumerate_names([repr(name) for name in dropped])}: an identifier is no predictor. "
        "--categorical or --numeric keeps a column."
    )
    say(note, label=" ")
    return X.drop(columns=dropped), cautions, [*notes, note]


def _are_ranked(names: Sequence[str]) -> bool:
    """Return whether the command's --transform turns all of these columns into quantiles."""
    from sparsemble._settings import match_names

    context = click.get_current_context(silent=True)
    steps = [text.rpartition("=") for text in (context.params.get("transforms", ()) if context else ())]
    patterns = [
        part for chosen, _, kind in steps if kind == "quantile" for part in (chosen or "*").split(",")
    ]
    return len({j for pattern in patterns for j in match_names(pattern, names)}) == len(names)


def say_finding(finding: "Finding", *, err: bool = False) -> str:
    """Print a finding with the flag that settles it, and return that text."""
    text = f"{finding.problem} {finding.command_remedy}".strip()
    say(text, label=f"{finding.level.capitalize()}:", err=err)
    return text
