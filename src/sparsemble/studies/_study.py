"""What a study is, and the loop that runs one and can be interrupted."""

import json
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from itertools import product
from typing import Any

import pandas as pd

from sparsemble._parallel import ignoring_warnings, run_tasks, task_seeds
from sparsemble._settings import suggest
from sparsemble.exceptions import SettingError
from sparsemble.studies._ledger import Key, Ledger
from sparsemble.studies._tables import StudyTable

Setting = dict[str, Any]
Figures = dict[str, float]


class Study(ABC):
    """Methods, each measured on replicates of each setting."""

    name: str
    settings: list[Setting]
    methods: dict[str, Any]
    default_replicates = 50
    # Tells results on different data files apart.
    data_digest = ""

    @abstractmethod
    def measure(self, method: Any, setting: Setting, data_seed: int, fit_seed: int) -> Figures:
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


def planned(study: Study, methods: Sequence[str], n_replicates: int) -> list[Key]:
    """Return every fit of a run, a whole replicate at a time."""
    labels = [json.dumps(setting) for setting in study.settings]
    return [Key(*parts) for parts in product(range(1, n_replicates + 1), labels, methods)]


def run(study: Study, keys: Sequence[Key], ledger: Ledger, seed: int) -> None:
    """Make the fits, and record each as it comes."""
    measured = run_tasks(_measure, keys, shared=(study, seed), label="Fitting", prefer="processes")
    for key, figures in zip(keys, measured, strict=True):
        ledger.record(key, figures)


def collect(study: Study, ledger: Ledger, n_replicates: int) -> pd.DataFrame:
    """Return the results of every method that has all the replicates, whichever run made them."""
    recorded = ledger.read()
    complete = [
        method
        for method in study.methods
        if all(key in recorded for key in planned(study, [method], n_replicates))
    ]
    return pd.DataFrame(
        json.loads(key.setting) | {"method": key.method, "replicate": key.replicate} | recorded[key]
        for key in planned(study, complete, n_replicates)
    )


def _measure(study: Study, seed: int, key: Key) -> Figures:
    # Every method meets the same data, whatever else is run and in whatever order.
    entropy = (seed << 64) + (zlib.crc32(key.setting.encode()) << 32) + key.replicate
    with ignoring_warnings():
        return study.measure(study.methods[key.method], json.loads(key.setting), *task_seeds(entropy, 2))
