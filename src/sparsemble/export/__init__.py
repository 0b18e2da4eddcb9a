"""A model in forms that need no sparsemble."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from sparsemble._estimator.base import TableEstimator
from sparsemble._settings import check_choice
from sparsemble.export._code import python_code, r_code
from sparsemble.export._formula import Formula
from sparsemble.export._points import points_tables
from sparsemble.export._workbook import workbook
from sparsemble.io._atomic import write_files
from sparsemble.io._csv_text import csv_text

__all__ = ["export_model"]


def export_files(formula: Formula, format: str) -> dict[str, str | bytes]:
    """Return the contents of a format's files, by their names."""
    match check_choice("format", format, ("xlsx", "r", "python", "points")):
        case "xlsx":
            return {"model.xlsx": workbook(formula)}
        case "r":
            return {"model.R": r_code(formula)}
        case "python":
            return {"model.py": python_code(formula)}
    return dict(zip(("points.csv", "risks.csv"), map(csv_text, points_tables(formula)), strict=True))


def export_model(
    model: TableEstimator,
    folder: str | PathLike[str],
    format: str,
    *,
    horizons: Sequence[float] = (),
    used_only: bool = False,
) -> list[Path]:
    """Write a fitted model in a form that reproduces its predictions without sparsemble.

    Parameters
    ----------
    model : estimator
        A fitted panel, sparse ensemble or selector.
    folder : str or path
        Where to write. It is made if it does not exist.
    format : {"xlsx", "r", "python", "points"}
        A workbook with live formulas, `model.xlsx`; a function in `model.R` or `model.py`; or, for a risk,
        the tables `points.csv` and `risks.csv`.
    horizons : sequence of float, default=()
        For a censored time, the times at which to give the risk.
    used_only : bool, default=False
        Whether to leave out the variables that only help to fill gaps. The result is then that of `predict`
        for a table without them. A panel has none.

    Returns
    -------
    list of Path
        The files that were written.

    Raises
    ------
    SettingError
        If the model cannot be written so, with the reason.
    """
    files = export_files(Formula.of(model, horizons, used_only=used_only), format)
    Path(folder).mkdir(parents=True, exist_ok=True)
    write_files(paths := {Path(folder) / name: content for name, content in files.items()})
    return list(paths)
