"""What a model remembers of its training rows, so that new rows can be set beside them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsemble._design.scaling import standardise
from sparsemble._design.views import Bounded
from sparsemble._outcomes import Response
from sparsemble._typing import Bools, Floats, Ints

# The mean fourth power of an exponential column, once standardised. A normal one has 3.
_HEAVY_TAILS = 9.0


@dataclass(frozen=True)
class TrainingFacts:
    """The range of what each of the models' coefficients multiplied, and the facts about the outcome.

    `bounded` lists those of the columns whose wild cells are held, so that one cannot decide a prediction.
    """

    lowest: Floats
    highest: Floats
    outcome: Mapping[str, float]
    bounded: Ints

    @classmethod
    def of(cls, used: Floats, response: Response, may_bound: Bools) -> Self:
        """Return the facts of the rows that have weight, given the models' own columns."""
        rows, counts = response.counted, response.weights[:, np.newaxis] > 0
        facts = {one.name: one.value for one in response.outcome.describe(response.take(rows))}
        candidates = np.flatnonzero(may_bound)
        squares = standardise(used[:, candidates], rows, response.weights)[0] ** 2
        return cls(
            used.min(axis=0, where=counts, initial=np.inf),
            used.max(axis=0, where=counts, initial=-np.inf),
            {"rows": float(len(rows))} | {name: value for name, value in facts.items() if np.isfinite(value)},
            candidates[response.shares[rows] @ squares**2 > _HEAVY_TAILS],
        )

    def within_bounds(self, used: Floats) -> Floats:
        """Return new rows of the models' own columns, with the wild cells held."""
        if not len(places := self.bounded):
            return used
        held = used.copy()
        held[:, places] = Bounded().apply(used[:, places], np.array([self.lowest, self.highest])[:, places])
        return held
