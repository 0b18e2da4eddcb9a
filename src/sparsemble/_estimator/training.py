"""What a model remembers of its training rows, so that new rows can be set beside them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsemble._families import Response
from sparsemble._typing import Floats


@dataclass(frozen=True)
class TrainingFacts:
    """The range of what each of the models' coefficients multiplied, and the facts about the outcome."""

    lowest: Floats
    highest: Floats
    outcome: Mapping[str, float]

    @classmethod
    def of(cls, used: Floats, response: Response) -> Self:
        """Return the facts of the rows that have weight, given the models' own columns."""
        rows, counts = response.counted, response.weights[:, np.newaxis] > 0
        facts = {one.name: one.value for one in response.family.describe(response.take(rows))}
        return cls(
            used.min(axis=0, where=counts, initial=np.inf),
            used.max(axis=0, where=counts, initial=-np.inf),
            {"rows": float(len(rows))} | {name: value for name, value in facts.items() if np.isfinite(value)},
        )
