"""The tables of the talk on ensemble variable selection."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from sparsemble.datasets import make_sparse_regression
from sparsemble.selection import (
    ConditionedSubsetSelector,
    KnockoffSelector,
    LassoSelector,
    RandomSubsetSelector,
    StepwiseSelector,
)
from sparsemble.studies._study import Figures, Setting, Study, grid
from sparsemble.studies._tables import StudyTable, beside_published, means

# The title, the number of variables, the talk's k and B, and the kinds of gap.
_DESIGNS: dict[str, tuple[str, int, int, int, dict[str, list[str]]]] = {
    "selection-complete": ("Complete data", 100, 6, 3000, {}),
    "selection-gaps": ("20% gaps", 100, 10, 3000, {"gaps": ["mcar", "mar"]}),
    "selection-wide": ("More variables than rows", 300, 10, 10_000, {}),
}


class SelectionStudy(Study):
    """Each base selector as an ensemble and on the full table, and our default. 8 variables are active."""

    def __init__(self, name: str) -> None:
        title, self._n_features, size, count, gaps = _DESIGNS[name]
        self.name, self._title = name, f"{title}: n = 200, p = {self._n_features}, k = {size}, B = {count:,}"
        self.settings, self.methods = grid(**gaps, rho=[0, 0.4], snr=[2, 4]), {}
        bases = {
            "knockoff": KnockoffSelector(),
            "lasso": LassoSelector(),
            "stepwise": StepwiseSelector(criterion="aic"),
        }
        for label, base in bases.items():
            self.methods[f"ensemble-{label}"] = RandomSubsetSelector(
                selector=base, subset_size=size, n_subsets=count
            )
            self.methods[f"full-{label}"] = base
        self.methods["conditioned"] = ConditionedSubsetSelector()

    def measure(self, method: Any, setting: Setting, data_seed: int, fit_seed: int) -> Figures:
        # As in the talk, a base selector alone sees the data before any gaps are made.
        takes_gaps = isinstance(method, RandomSubsetSelector | ConditionedSubsetSelector)
        X, y, coef = make_sparse_regression(
            n_features=self._n_features,
            correlation=setting["rho"],
            snr=setting["snr"],
            missing=setting.get("gaps") if takes_gaps else None,
            random_state=data_seed,
        )
        selector = clone(method)
        if "random_state" in selector.get_params():
            selector.set_params(random_state=fit_seed)
        selected, active = selector.fit(X, y).get_support(), coef != 0
        counts = {"found": selected & active, "missed": ~selected & active, "false": selected & ~active}
        return {name: int(np.sum(mask)) for name, mask in counts.items()}

    def tables(self, results: pd.DataFrame) -> list[StudyTable]:
        keys = [*self.settings[0], "method"]
        cells = means(
            results.assign(rho=results["rho"].map("{:g}".format)), keys, ["found", "missed", "false"]
        )
        return [beside_published(self.name, self._title, keys, cells)]
