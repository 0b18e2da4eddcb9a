"""Whether the rows that were predicted to benefit more from a treatment did so."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sparsemble._outcomes import Response
from sparsemble._outcomes.calibration import best_slope
from sparsemble._typing import Floats, Ints
from sparsemble.evaluation._rounds import t_quantile

_N_BATCHES = 20
_THIRDS = {1: [], 2: ["Lower half", "Upper half"], 3: ["Lowest third", "Middle third", "Highest third"]}


@dataclass(frozen=True)
class Benefits:
    """Each row's predicted benefit, and its arm: 1 if it was treated."""

    predicted: Floats
    arms: Floats

    def table(self, response: Response) -> pd.DataFrame:
        """Return the observed effect of the treatment in all the rows, and in each third by the benefit."""
        edges = np.quantile(self.predicted, [1 / 3, 2 / 3])
        thirds = np.unique(np.searchsorted(edges, self.predicted), return_inverse=True)[1]
        parts = {name: np.flatnonzero(thirds == k) for k, name in enumerate(_THIRDS[thirds.max() + 1])}
        rows = [
            (
                name,
                len(own),
                int(self.arms[own].sum()),
                self.predicted[own] @ response.take(own).shares,
                *_effect(response.take(own), self.arms[own]),
            )
            for name, own in (parts | {"All": np.arange(len(response))}).items()
        ]
        return pd.DataFrame(rows, columns=["group", "rows", "treated", "benefit", "effect", "lower", "upper"])


def _effect(response: Response, arms: Floats) -> tuple[float, float, float]:
    """Return the arm's coefficient in the outcome's own regression, with its jackknife interval."""

    def coefficient(rows: Ints) -> float:
        scores = np.zeros((response.loss.n_scores, len(rows)))
        scores[response.outcome.main_score] = arms[rows]
        return best_slope(replace(response.take(rows), groups=None), scores) if len(rows) else np.nan

    units = np.unique(response.units, return_inverse=True)[1]
    batches = np.random.default_rng(0).permutation(units.max() + 1)[units] % _N_BATCHES
    others = [coefficient(np.flatnonzero(batches != batch)) for batch in np.unique(batches)]
    value, margin = (
        coefficient(np.arange(len(arms))),
        t_quantile(len(others)) * np.std(others) * np.sqrt(len(others) - 1),
    )
    return value, value - margin, value + margin
