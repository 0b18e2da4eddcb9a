"""A formula as a workbook. Users type into its first sheet, and each later one holds a step of the sum."""

import io
import math
from datetime import datetime
from itertools import pairwise
from typing import Any

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from sparsemble.exceptions import SettingError
from sparsemble.export._formula import Column, Formula, Term

_MOST_COLUMNS = 2000
# Rows are prepared as far as about this many formulas on a sheet allow.
_ROWS, _CELLS = (20, 500), 40_000
_SHEETS = ("Predict", "Notes", "Model", "Values", "Scaled", "Factors", "Terms", "Scores", "Imputer", "Levels")


def workbook(formula: Formula) -> bytes:
    """Return an xlsx file. Users' names and levels stand only in cells of text, and never in a formula."""
    if len(formula.columns) > _MOST_COLUMNS:
        raise SettingError(
            f"A workbook takes {_MOST_COLUMNS:,} columns, and this model reads {len(formula.columns):,}. "
            f"Leave out those that only fill gaps, with --used-only or used_only=True."
        )
    with xlsxwriter.Workbook(
        file := io.BytesIO(), {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    ) as book:
        # The same model gives the same bytes.
        book.set_properties({"created": datetime(2000, 1, 1)})
        _Sheets(book, formula).write()
    return file.getvalue()


def _row(sheet: str, row: int, n_columns: int, first: int = 0) -> str:
    """Return a range. One of constants is fixed, and any other moves with a copied formula."""
    fixed = "$" * (sheet in ("Model", "Levels"))
    ends = (f"${xl_col_to_name(column)}{fixed}{row + 1}" for column in (first, first + n_columns - 1))
    return f"{sheet}!{':'.join(ends)}"


def _cell(sheet: str, row: int, column: int) -> str:
    return f"{sheet}!{xl_col_to_name(column)}{row + 1}"


def _clipped(value: str, low: float, high: float) -> str:
    return value if math.isinf(low) else f"MEDIAN({low!r},{high!r},{value})"


class _Sheets:
    """Every sheet of steps has a header, and then the same rows as the first."""

    def __init__(self, book: Any, formula: Formula) -> None:
        self.formula, self.sheets = formula, {name: book.add_worksheet(name) for name in _SHEETS}
        self.bold, self.shaded = (
            book.add_format({"bold": True}),
            book.add_format({"bold": True, "bg_color": "#DDEBF7"}),
        )
        variables = formula.variables
        self.outputs = [*formula.outputs, *["prediction"] * bool(formula.labels)]
        n_needed = sum(one.is_needed for one in variables.values())
        # The results stand between the needed variables and the others.
        self.first_output = 1 + n_needed
        self.inputs = {name: 1 + k + len(self.outputs) * (k >= n_needed) for k, name in enumerate(variables)}
        self.level_rows = {
            name: k for k, name in enumerate(name for name in variables if variables[name].levels)
        }
        self.n_columns = len(formula.columns)
        self.rank = len(formula.columns[0].loadings) if formula.columns else 0

    def write(self) -> None:
        formula, sheets, n_rows = (
            self.formula,
            self.sheets,
            int(np.clip(_CELLS // max(self.n_columns, 1), *_ROWS)),
        )
        self._write_constants(n_rows)
        for row in range(1, n_rows + 1):
            for j, column in enumerate(formula.columns):
                value = _cell("Values", row, j)
                self._put("Values", row, j, self._value(column, row))
                self._put(
                    "Scaled",
                    row,
                    j,
                    f"IF(ISNUMBER({value}),({value}-({column.mean!r}))/{column.scale!r},0)"
                    if column.scale
                    else "0",
                )
            if self.rank:
                sheets["Factors"].write_array_formula(
                    row, 0, row, self.rank - 1, f"{{={self._factors(row)}}}", None, ""
                )
            for place, term in enumerate(formula.terms):
                self._put("Terms", row, place, self._term(term, row))
            for k in range(len(formula.intercepts)):
                n_terms = len(formula.terms)
                products = f"+SUMPRODUCT({_row('Model', k + 1, n_terms, 2)},{_row('Terms', row, n_terms)})"
                self._put("Scores", row, k, f"Model!$B${k + 2}{products * bool(n_terms)}")
            self._write_outputs(row)

    def _put(self, sheet: str, row: int, column: int, text: str) -> None:
        # With no stored result, every program works it out on opening.
        self.sheets[sheet].write_formula(row, column, f"={text}", None, "")

    def _write_constants(self, n_rows: int) -> None:
        formula, sheets = self.formula, self.sheets
        names = [one.variable + (f"={one.level}" if one.levels else "") for one in formula.columns]
        terms = [names[one.column] + f" above {one.knot:g}" * (one.knot == one.low) for one in formula.terms]
        sheets["Predict"].write(0, 0, "sample" if "sample" not in self.inputs else "label", self.bold)
        for name, place in self.inputs.items():
            sheets["Predict"].write_string(0, place, name, self.bold)
        sheets["Predict"].write_row(0, self.first_output, self.outputs, self.shaded)
        sheets["Predict"].set_column(0, self.first_output + len(self.outputs), 16)
        sheets["Predict"].freeze_panes(1, 1)
        for sheet, header in {
            "Values": names,
            "Scaled": names,
            "Terms": terms,
            "Model": ["score", "intercept", *terms],
        }.items():
            for place, text in enumerate(header):
                sheets[sheet].write_string(0, place, text, self.bold)
        for k, label in enumerate(formula.fitted.outcome.score_labels):
            sheets["Model"].write_string(k + 1, 0, label)
            sheets["Model"].write_row(
                k + 1, 1, [formula.intercepts[k], *(one.coefs[k] for one in formula.terms)]
            )
        # The labels come last, after each factor's levels.
        rows = [*([name, *formula.variables[name].levels] for name in self.level_rows), ["", *formula.labels]]
        for row, texts in enumerate(rows):
            for place, text in enumerate(texts):
                sheets["Levels"].write_string(row, place, text)
        loadings = np.array([one.loadings for one in formula.columns]).reshape(self.n_columns, self.rank).T
        blocks = [*loadings, *(loadings / [one.noise for one in formula.columns]), *np.eye(self.rank)]
        for row, values in enumerate(blocks):
            sheets["Imputer"].write_row(row, 0, values.tolist())
        notes = [
            f"Type or paste up to {n_rows} rows into Predict. For more, copy the last row down on every "
            f"sheet that has it.",
            "An empty cell is a gap, and so is a level that is not on the sheet Levels. Text among numbers "
            "gives #N/A.",
            *formula.notes,
            "Model has the coefficients. Values, Terms and Scores are the steps; Scaled, Factors and Imputer "
            "fill gaps.",
        ]
        sheets["Notes"].write_column(0, 0, notes)

    def _value(self, column: Column, row: int) -> str:
        cell = _cell("Predict", row, self.inputs[column.variable])
        gaps = [f'{cell}=""', f'{cell}="NA"', *(f"{cell}={code!r}" for code in column.gap_codes)]
        is_gap, value = f"OR({','.join(gaps)})", f"IF(ISTEXT({cell}),NA(),{cell}+0)"
        if column.levels:
            own, text = (
                self.level_rows[column.variable],
                f'IF(ISLOGICAL({cell}),IF({cell},"True","False"),TRIM({cell}))',
            )
            level = f"Levels!${xl_col_to_name(1 + column.levels.index(str(column.level)))}${own + 1}"
            is_gap = f"SUMPRODUCT(--EXACT({text},{_row('Levels', own, len(column.levels), 1)}))=0"
            value = f"IF(EXACT({text},{level}),1,0)"
        elif column.steps:
            # Text then fails in the first step, and each step repeats less.
            value = f"({cell}+0)"
        for step, learnt in column.steps:
            if step == "detection limit":
                is_gap, value = "FALSE", f"IF({is_gap},{learnt[0]!r},{value})"
            elif step == "log":
                is_gap = is_gap if column.is_needed else f"IF({is_gap},TRUE,{value}<0)"
                value = f"LN(IF({value}=0,{learnt[0]!r},{value}))"
            elif step == "clip":
                value = _clipped(value, *learnt)
            elif step == "transfer":
                value = f"({1 + learnt[2]!r}*{value}+({learnt[1] - learnt[2] * learnt[0]!r}))"
            elif step == "quantile":
                ramps = [
                    f"SIGN({value}-({a!r}))/2"
                    if a == b
                    else _clipped(f"({value}-({(a + b) / 2!r}))/{b - a!r}", -0.5, 0.5)
                    for a, b in pairwise(learnt)
                ]
                value = f"(0.5+AVERAGE({','.join(ramps)}))"
            else:
                arm = _cell("Values", row, int(learnt[2]))
                is_gap, value = f'OR({is_gap},{arm}="")', f"({value}-({learnt[0]!r}))*({arm}-{learnt[1]!r})"
        return f'IF({is_gap},"",{value})'

    def _block(self, number: int, n_columns: int) -> str:
        return (
            f"Imputer!$A${number * self.rank + 1}:${xl_col_to_name(n_columns - 1)}${(number + 1) * self.rank}"
        )

    def _factors(self, row: int) -> str:
        """Return the means of the factors, given the columns that the row has."""
        loadings, weighted, identity = (
            self._block(0, self.n_columns),
            self._block(1, self.n_columns),
            self._block(2, self.rank),
        )
        scaled, values = (_row(sheet, row, self.n_columns) for sheet in ("Scaled", "Values"))
        system = f"{identity}+MMULT({weighted}*ISNUMBER({values}),TRANSPOSE({loadings}))"
        return f"MMULT(MMULT({scaled},TRANSPOSE({weighted})),MINVERSE({system}))"

    def _mean(self, column: int, row: int) -> str:
        name = xl_col_to_name(column)
        factors = _row("Factors", row, self.rank) if self.rank else ""
        return f"SUM(MMULT({factors},Imputer!${name}$1:${name}${self.rank}))" if self.rank else "0"

    def _term(self, term: Term, row: int) -> str:
        column, value, correction = self.formula.columns[term.column], _cell("Values", row, term.column), "0"
        for _, other, slope in (pair for pair in self.formula.pairs if pair[0] == term.column):
            residual = f"{_cell('Scaled', row, other)}-{self._mean(other, row)}"
            correction = f"IF(ISNUMBER({_cell('Values', row, other)}),{slope!r}*({residual}),{correction})"
        estimate = f"{column.mean!r}+{column.scale!r}*({self._mean(term.column, row)}+{correction})"
        return _clipped(
            f'IF({value}="",{estimate},{value})', term.low, term.high
        ) + f"-({term.knot!r})" * bool(term.knot)

    def _write_outputs(self, row: int) -> None:
        formula, first = self.formula, self.first_output
        scores = [_cell("Scores", row, k) for k in range(len(formula.intercepts))]
        texts = [
            text.format(*scores).replace("exp(", "EXP(").replace(" ", "") for text in formula.outputs.values()
        ]
        if n_labels := len(formula.labels):
            shares = _row("Predict", row, n_labels, first)
            labels = _row("Levels", len(self.level_rows), n_labels, 1)
            texts.append(f"INDEX({labels},1,MATCH(MAX({shares}),{shares},0))")
        typed = _row("Predict", row, first)
        for place, text in enumerate(texts, start=first):
            self._put("Predict", row, place, f'IF(COUNTA({typed})=0,"",{text})')
