"""What a robust fit did to the data: as a table, in a sentence, and as a map."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sparsemble._estimator.base import fitted_model
from sparsemble._text import count, enumerate_names, figure
from sparsemble.evaluation import Assessment
from sparsemble.evaluation._assessment import evidence_of
from sparsemble.evaluation._refit import Sample
from sparsemble.report._canvas import BLUE, GREY, PALE, RED, label_axes, named_rows
from sparsemble.report._page import Block, Plot, Table
from sparsemble.report._presenters import present

_TRIMMED, _UNUSUAL, _CELL = "row left out", "unusual row, kept", "cell made a gap"
_MOST_VARIABLES, _MOST_LINES = 15, 20


def is_robust(model: Any) -> bool:
    """Return whether a model was fitted robustly."""
    return fitted_model(model).screen is not None


def outlier_table(model: Any, sample: Sample, target: str) -> pd.DataFrame:
    """Return a line for each flagged row and cell, with its value and what the model expected there."""
    fitted, labels = fitted_model(model), sample.row_labels
    design = fitted.design(sample.X)
    cell_rows, columns = model.wrong_cells_.T
    with_gaps = design.copy()
    with_gaps[cell_rows, columns] = np.nan
    rows = np.concatenate([model.trimmed_rows_, model.unusual_rows_])
    response = sample.response.take(rows)
    scores = response.with_offset(fitted.scores(sample.X)[:, rows])
    expected = fitted.outcome.prediction_columns(scores)["prediction"]
    labelled = fitted.outcome.labels is not None
    observed = present(fitted.outcome).observed(response) if labelled else response.values
    sizes = [len(model.trimmed_rows_), len(model.unusual_rows_), len(cell_rows)]
    return pd.DataFrame(
        {
            "row": labels[np.concatenate([rows, cell_rows])],
            "kind": np.repeat([_TRIMMED, _UNUSUAL, _CELL], sizes),
            "variable": [*[target] * len(rows), *np.array(fitted.column_names, dtype=object)[columns]],
            "value": [*observed, *design[cell_rows, columns]],
            "expected": [*expected, *fitted.imputer.fill(with_gaps)[cell_rows, columns]],
        }
    )


def outlier_account(model: Any, sample: Sample | None, assessment: Assessment | None) -> list[str]:
    """Return a paragraph on what was flagged, if the fit was robust."""
    if not is_robust(model):
        return []

    def named(rows: Any) -> str:
        if sample is None or not len(rows):
            return ""
        return f" ({enumerate_names([str(label) for label in sample.row_labels[rows]], 10)})"

    trimmed, unusual = model.trimmed_rows_, model.unusual_rows_
    text = (
        f"The robust fit left out {count(len(trimmed), 'row')}{named(trimmed)}, and treated "
        f"{count(len(model.wrong_cells_), 'cell')} as wrong."
    )
    if len(unusual):
        text += f" It kept {count(len(unusual), 'row')} with unusual predictors{named(unusual)}."
    if assessment is not None and len(trimmed):
        text += (
            " The held-out error counts every row. Over the kept rows alone, which flatters the fit, it is "
            f"{figure(_error_of_kept_rows(model, assessment))}."
        )
    return [text]


def outlier_blocks(model: Any, sample: Sample | None, target: str) -> list[Block]:
    """Return the map and the first lines of the table, if anything was flagged."""
    if sample is None or not is_robust(model) or (table := outlier_table(model, sample, target)).empty:
        return []
    caption = (
        "A row was left out if models of the other rows predicted it far worse than they do most. A cell was "
        "made a gap if the rest of its row contradicted it. Check each against its source: an outlier may be "
        "a discovery."
    )
    lines = [[_shown(cell) for cell in line] for line in table.head(_MOST_LINES).itertuples(index=False)]
    rest = f"And {len(table) - _MOST_LINES:,} more." if len(table) > _MOST_LINES else ""
    return [
        Plot("The outlier map", caption, partial(_draw_map, model, len(sample.response))),
        Table([name.capitalize() for name in table.columns], lines, rest, text_columns=(0, 1, 2)),
    ]


def _shown(cell: object) -> str:
    return figure(cell, 4) if isinstance(cell, float) else str(cell)


def _error_of_kept_rows(model: Any, assessment: Assessment) -> float:
    evidence = evidence_of(assessment)
    response, errors = evidence.predicted.response, evidence.rounds.held_out.errors(evidence.predicted.scores)
    return float(
        np.average(errors, weights=response.weights * ~np.isin(assessment.rows, model.trimmed_rows_))
    )


def _draw_map(model: Any, n_rows: int) -> Axes:
    (rows, columns), names = model.wrong_cells_.T, fitted_model(model).column_names
    flagged, counts = np.unique(columns, return_counts=True)
    # Variables that the models use come first, since only their cells move a prediction.
    shown = flagged[np.lexsort((-counts, model.feature_counts_[flagged] == 0))][:_MOST_VARIABLES]
    lines = [
        ("Rows left out", model.trimmed_rows_, RED),
        ("Unusual rows, kept", model.unusual_rows_, GREY),
        *((f"Cells of {names[j]}", rows[columns == j], BLUE) for j in shown),
        (f"Cells of {len(flagged) - len(shown):,} others", np.unique(rows[~np.isin(columns, shown)]), BLUE),
    ]
    lines = [line for line in lines if len(line[1])]
    ax = named_rows(None, [name for name, _, _ in lines], top=0.15)
    for height, (_, marked, color) in enumerate(lines):
        ax.axhline(height, color=PALE, linewidth=0.8, zorder=0)
        ax.plot(marked + 1, np.full(len(marked), height), "s", color=color, markersize=4.5)
    ax.set_xlim(0, n_rows + 1)
    label_axes(ax, "Row, in the order of the table")
    return ax
