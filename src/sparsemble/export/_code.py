"""A formula as a function in Python or in R: the model as data, beneath a short program that reads it."""

import math
from collections.abc import Callable, Iterable, Mapping
from importlib import resources
from string import Template

from sparsemble._version import __version__
from sparsemble.export._formula import Formula


def python_code(formula: Formula) -> str:
    """Return a module with no dependency."""
    scores = [f"s[{k}]" for k in range(len(formula.intercepts))]
    outputs = (
        f"{_python(name)}: lambda s: {text.format(*scores)}," for name, text in formula.outputs.items()
    )
    return _filled(
        "model.py.txt", formula, lambda rows: (f"{_python(row)}," for row in rows), _python, outputs
    )


def r_code(formula: Formula) -> str:
    """Return a script for base R."""
    scores = [f"s[{k + 1}]" for k in range(len(formula.intercepts))]
    outputs = [
        f"list({_r(name)}, function(s) {text.format(*scores)})" for name, text in formula.outputs.items()
    ]
    return _filled(
        "model.R.txt", formula, lambda rows: _with_commas(list(map(_r, rows))), _r, _with_commas(outputs)
    )


def _filled(
    template: str,
    formula: Formula,
    lines: Callable[[list[object]], Iterable[str]],
    literal: Callable[[object], str],
    outputs: Iterable[str],
) -> str:
    blocks = {
        "columns": lines([one._asdict() for one in formula.columns]),
        "pairs": lines(list(formula.pairs)),
        "terms": lines([one._asdict() for one in formula.terms]),
        "outputs": outputs,
    }
    return Template(resources.files(__package__).joinpath(template).read_text("utf-8")).substitute(
        {name: "\n".join(f"    {line}" for line in own) for name, own in blocks.items()},
        intercepts=literal(formula.intercepts),
        labels=literal(formula.labels),
        notes="\n".join(f"# {note}" for note in formula.notes),
        version=__version__,
    )


def _with_commas(lines: list[str]) -> list[str]:
    return [line + "," * (k < len(lines)) for k, line in enumerate(lines, start=1)]


def _python(value: object) -> str:
    # An infinity prints as the name `inf`, which the module imports.
    return ascii(value)


def _r(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case str():
            return (
                '"'
                + "".join(
                    c if c.isascii() and c.isprintable() and c not in '"\\' else f"\\U{{{ord(c):x}}}"
                    for c in value
                )
                + '"'
            )
        case int() | float():
            return repr(value).replace("inf", "Inf") if math.isinf(value) else repr(value)
        case Mapping():
            return f"list({', '.join(f'{name} = {_r(item)}' for name, item in value.items())})"
    assert isinstance(value, list | tuple)
    is_nested = any(isinstance(item, list | tuple) for item in value)
    return f"{'list' if is_nested else 'c'}({', '.join(map(_r, value))})"
