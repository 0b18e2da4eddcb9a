"""`sparsemble check`: the faults of a table, before any model is fitted."""

import click

from sparsemble._text import count
from sparsemble.cli._console import say
from sparsemble.cli._data import Source, any_table, load_rows
from sparsemble.cli._findings import say_finding
from sparsemble.cli._response import as_response
from sparsemble.cli._runtime import reports_errors


@click.command(short_help="Look for faults in a table.")
@any_table
@reports_errors
def check(source: Source) -> None:
    """Look for faults in the table DATA that would make a result wrong without a sign.

    It finds codes for missing values, zeros that stand apart, extreme values, repeated subjects and rows,
    and columns with too little in them. With --target it also finds leaks of the response, separation, and a
    response that may be of another kind. fit, select and compare run the same check.
    """
    from sparsemble.checking import check_table

    X, columns, _ = load_rows(source)
    response = as_response(columns, source.coding) if "target" in columns else None
    findings = check_table(X, response, groups=columns.get("groups"))
    for finding in findings:
        say_finding(finding)
    n_warnings = sum(finding.level == "warning" for finding in findings)
    tally = f"{count(n_warnings, 'warning')} and {count(len(findings) - n_warnings, 'note')}."
    skipped = "" if response is not None else " Add --target to check the response, and for leaks of it."
    say((tally if findings else "No fault was found.") + skipped, label="Check")
