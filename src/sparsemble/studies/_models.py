"""The effect of the number of models on best split selection."""

from typing import Any

import pandas as pd
from sklearn.base import clone

from sparsemble.studies._prediction import searches, simulate
from sparsemble.studies._study import Figures, Setting, Study, grid
from sparsemble.studies._tables import StudyTable, beside_published, means

# The talk does not give this table's design. This one comes close to its figures.
_DESIGN = {"scenario": 2, "p": 500, "rho": 0.8, "snr": 3}


class ModelsStudy(Study):
    """One to five models, at three shares of active variables."""

    name = "models"

    def __init__(self) -> None:
        self.settings, self.methods = grid(zeta=[0.1, 0.2, 0.4], G=[1, 2, 3, 4, 5]), searches()

    def measure(self, method: Any, setting: Setting, data_seed: int, fit_seed: int) -> Figures:
        return simulate(
            clone(method).set_params(n_models=setting["G"]), setting | _DESIGN, data_seed, fit_seed
        )

    def tables(self, results: pd.DataFrame) -> list[StudyTable]:
        keys = ["zeta", "G", "method"]
        cells = means(results, keys, ["error", "model_error", "correlation", "recall", "precision"])
        return [beside_published(self.name, "The number of models G", keys, cells)]
