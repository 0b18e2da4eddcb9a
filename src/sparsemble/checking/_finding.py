"""What a rule reports."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing about a table that its analyst should know. ``str(finding)`` is the whole message.

    Attributes
    ----------
    rule : str
        The rule that found it, such as ``"missing code"``.
    level : {"warning", "note"}
        A warning puts the result in doubt. A note tells what a fit will do, or what might suit better.
    problem : str
        What was found, and what it would do to the result.
    remedy : str
        What settles it in Python.
    command_remedy : str
        What settles it on the command line.
    columns : tuple of str
        Every column concerned, though the message may name only the first few.
    rows : tuple
        The index label of every row concerned, or its position if the table has no index.
    """

    rule: str
    level: Literal["warning", "note"] = "warning"
    problem: str
    remedy: str
    command_remedy: str
    columns: tuple[str, ...] = ()
    rows: tuple[Hashable, ...] = ()

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}"
