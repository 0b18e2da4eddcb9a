"""A study's tables: our means and standard errors beside the published figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import pandas as pd

# The talk describes one search, and its package computes another, so its figures stand beside both.
TALKS_SEARCHES = ["best-split-gradient", "best-split-marginal"]
_TALKS_NAME = "Fast-BSpS"


@dataclass(frozen=True)
class StudyTable:
    """`cells` has the `keys`, then `measure`, `ours`, `standard_error` and `published`."""

    name: str
    title: str
    keys: list[str]
    cells: pd.DataFrame

    def text(self) -> pd.DataFrame:
        """Return a row for each key and a column for each measure, as ``ours±error [published]``."""
        rows: dict[tuple[str, ...], dict[str, str]] = {}
        for *key, measure, ours, error, published in self.cells.itertuples(index=False):
            text = _figure("{:.2f}", ours) + _figure("±{:.2f}", error) + _figure(" [{:.2f}]", published)
            rows.setdefault(tuple(key), {})[measure] = text.strip()
        index = pd.MultiIndex.from_tuples(rows, names=self.keys)
        return pd.DataFrame(rows.values(), index, self.cells["measure"].unique()).fillna("")

    def markdown(self) -> str:
        """Return the table under its title."""
        text = self.text().reset_index()
        rule = ["---"] * len(self.keys) + ["--:"] * (text.shape[1] - len(self.keys))
        lines = [" | ".join(row) for row in [text.columns, rule, *text.to_numpy()]]
        return f"{self.title}\n\n" + "".join(f"| {line} |\n" for line in lines)


def means(results: pd.DataFrame, keys: list[str], measures: Sequence[str]) -> pd.DataFrame:
    """Return the cells of each measure's mean for each key. A missing figure does not count."""
    long = results.astype(dict.fromkeys(keys, str)).melt(keys, list(measures), "measure")
    values = long.groupby([*keys, "measure"], sort=False)["value"]
    return values.agg(ours="mean", standard_error="sem").reset_index()


def beside_published(name: str, title: str, keys: list[str], cells: pd.DataFrame) -> StudyTable:
    """Return a table of our cells, with the figures of ``published/<name>.csv`` where it has any."""
    with files(__package__).joinpath("published", f"{name}.csv").open() as file:
        published = pd.read_csv(file, dtype=dict.fromkeys(keys, str))
    published["method"] = [TALKS_SEARCHES if m == _TALKS_NAME else m for m in published["method"]]
    published = published.explode("method").melt(keys, var_name="measure", value_name="published")
    return StudyTable(name, title, keys, cells.merge(published, how="left", on=[*keys, "measure"]))


def ours_alone(name: str, title: str, keys: list[str], cells: pd.DataFrame) -> StudyTable:
    """Return a table for which the talks give no figures."""
    return StudyTable(name, title, keys, cells.assign(published=float("nan")))


def _figure(form: str, value: float) -> str:
    return "" if pd.isna(value) else form.format(value)
