"""Results for each site, and for each value of a column that the user names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sparsemble._outcomes import Predicted
from sparsemble._outcomes.base import Measure
from sparsemble._text import level_label
from sparsemble.evaluation._measures import Result, measured
from sparsemble.evaluation._rounds import Rounds
from sparsemble.exceptions import DataError

MAX_SUBGROUPS = 50
_MISSING = "(missing)"


@dataclass(frozen=True)
class Subgroup:
    """The main results of the rows that have one `label` in the column `by`."""

    by: str
    label: str
    results: list[Result]


def read_labels(values: Any, n_rows: int, name: str) -> pd.Series:
    """Return each row's label as text, in sorted categories, under the column's name or `name`."""
    if np.shape(values) != (n_rows,):
        raise DataError(
            f"There are {n_rows} rows, but {name} has shape {np.shape(values)}. Give one label a row."
        )
    known = pd.Categorical(values).remove_unused_categories()
    if not known.ordered:
        known = known.reorder_categories(sorted(known.categories, key=_natural))
    texts = np.array([*map(level_label, known.categories.tolist()), _MISSING], dtype=object)
    labels = pd.Categorical(texts[known.codes], categories=pd.unique(texts)).remove_unused_categories()
    return pd.Series(labels, name=name if getattr(values, "name", None) is None else str(values.name))


def _natural(label: object) -> list[int | str]:
    """Return a key that puts site 2 before site 10."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", str(label)))]


def read_divisions(groups: Any, by: Any, n_rows: int) -> dict[str, pd.Series]:
    """Return the labels that were given as "groups" and as "by"."""
    divisions = {}
    if groups is not None:
        divisions["groups"] = read_labels(
            groups if np.ndim(groups) == 1 else np.ravel(groups), n_rows, "groups"
        )
    if by is not None:
        divisions["by"] = labels = read_labels(by, n_rows, "by")
        if (n_labels := labels.nunique()) > MAX_SUBGROUPS:
            raise DataError(
                f"{labels.name!r} would make {n_labels:,} subgroups, and the limit is {MAX_SUBGROUPS}. Give "
                "a column of a few bands or labels."
            )
    return divisions


def subgroups(rounds: Rounds, predicted: Predicted, divisions: Mapping[str, pd.Series]) -> list[Subgroup]:
    """Return the results of each site, whose rows are then the units, and of each label of "by"."""
    parts = [(divisions["groups"], rounds.over_rows())] if rounds.has_sites else []
    if "by" in divisions and not any(labels.equals(divisions["by"]) for labels, _ in parts):
        parts.append((divisions["by"], rounds))
    found = []
    for labels, whole in parts:
        codes = labels.cat.codes.to_numpy()[whole.held_out.rows]
        for code in np.unique(codes):
            part = whole.take(places := np.flatnonzero(codes == code))
            own = predicted.take(places)
            described = own.response.outcome.describe(own.response.take(part.by_repeat[0]))
            facts = [
                Measure.fact("rows", "Rows", part.n_rows, "count"),
                *(one for one in described if one.is_key),
            ]
            results = [*(Result(one, one.value) for one in facts), *measured(part, own, key_only=True)]
            found.append(Subgroup(str(labels.name), labels.cat.categories[code], results))
    return found
