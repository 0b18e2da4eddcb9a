"""What a study is, and its tables: our means and standard errors beside the published figures."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import product
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from sparsemble._settings import suggest
from sparsemble.exceptions import SettingError

# The talk describes one search, and its package computes another, so its figures stand beside both.
TALKS_SEARCHES = ["best-split-gradient", "best-split-marginal"]
_TALKS_NAME = "Fast-BSpS"
Setting = dict[str, Any]
Figures = dict[str, float]


@dataclass(frozen=True)
class StudyTable:
    """`entries` has the `keys`, then `measure`, `ours`, `standard_error` and `published`."""

    name: str
    title: str
    keys: list[str]
    entries: pd.DataFrame

    def text(self) -> pd.DataFrame:
        """Return a row for each key and a column for each measure, as ``ours±error [published]``."""
        rows: dict[tuple[str, ...], dict[str, str]] = {}
        for *key, measure, ours, error, published in self.entries.itertuples(index=False):
            text = _figure("{:.2f}", ours) + _figure("±{:.2f}", error) + _figure(" [{:.2f}]", published)
            rows.setdefault(tuple(key), {})[measure] = text.strip()
        index = pd.MultiIndex.from_tuples(rows, names=self.keys)
        return pd.DataFrame(rows.values(), index, self.entries["measure"].unique()).fillna("")

    def markdown(self) -> str:
        """Return the table under its title."""
        text = self.text().reset_index()
        rule = ["---"] * len(self.keys) + ["--:"] * (text.shape[1] - len(self.keys))
        lines = [" | ".join(row) for row in [text.columns, rule, *text.to_numpy()]]
        return f"{self.title}\n\n" + "".join(f"| {line} |\n" for line in lines)


def means(results: pd.DataFrame, keys: list[str], measures: Sequence[str]) -> pd.DataFrame:
    """Return the entries of each measure's mean for each key. A missing figure does not count."""
    long = results.astype(dict.fromkeys(keys, str)).melt(keys, list(measures), "measure")
    values = long.groupby([*keys, "measure"], sort=False)["value"]
    return values.agg(ours="mean", standard_error="sem").reset_index()


def beside_published(name: str, title: str, keys: list[str], entries: pd.DataFrame) -> StudyTable:
    """Return a table of our entries, with the figures of ``published/<name>.csv`` where it has any."""
    if not (path := files(__package__).joinpath("published", f"{name}.csv")).is_file():
        return StudyTable(name, title, keys, entries.assign(published=float("nan")))
    with path.open() as file:
        published = pd.read_csv(file, dtype=dict.fromkeys(keys, str))
    published["method"] = [TALKS_SEARCHES if m == _TALKS_NAME else m for m in published["method"]]
    published = published.explode("method").melt(keys, var_name="measure", value_name="published")
    return StudyTable(name, title, keys, entries.merge(published, how="left", on=[*keys, "measure"]))


def _figure(form: str, value: float) -> str:
    return "" if pd.isna(value) else form.format(value)


class Study(ABC):
    """Methods, each measured on replicates of each setting."""

    name: str
    settings: list[Setting]
    methods: dict[str, BaseEstimator]
    default_replicates = 50
    # Tells results on different data files apart.
    data_digest = ""

    @abstractmethod
    def measure(self, method: BaseEstimator, setting: Setting, data_seed: int, fit_seed: int) -> Figures:
        """Return the figures of one method on one replicate."""

    @abstractmethod
    def tables(self, results: pd.DataFrame) -> list[StudyTable]:
        """Summarise a frame that has a row for each setting, method and replicate."""

    def extras(self, results: pd.DataFrame) -> dict[str, pd.DataFrame | bytes]:
        """Return any further files, by name."""
        return {}


def grid(**values: Sequence[Any]) -> list[Setting]:
    """Return every combination of the values, the last varying fastest."""
    return [dict(zip(values, combination, strict=True)) for combination in product(*values.values())]


def chosen_methods(study: Study, names: Collection[str]) -> list[str]:
    """Return the named methods in the study's order, or all of them if none is named."""
    for name in names:
        if name not in study.methods:
            raise SettingError(f"This study has no method {name!r}. {suggest(name, study.methods)}")
    return [name for name in study.methods if name in names or not names]
