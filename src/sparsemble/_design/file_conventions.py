"""What the cells of a training file meant, on its way from the reader to a fitted model and back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Self

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from sparsemble.exceptions import ModelFileError


@dataclass(frozen=True)
class FileConventions:
    """What later files must share with the training file. A model keeps each field as a fitted attribute."""

    # The user's spellings of a gap: in every column, and in single columns by name.
    gap_spellings: list[str] = field(default_factory=list)
    column_gaps: dict[str, list[str]] = field(default_factory=dict)
    # For each variant, whose name ends in the allele that is counted, the other allele.
    other_alleles: dict[str, str] = field(default_factory=dict)
    # The matrix of an AnnData file, if not X.
    layer: str | None = None
    # The number that stands for a cell such as <LOD, in each column that had one.
    marked_limits: dict[str, float] = field(default_factory=dict)
    # In new rows, the empty columns that stand for some which the file lacked.
    absent_columns: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, model: object) -> Self:
        """Return the conventions that a model has kept."""
        state = vars(model)
        kept = {one.name: state[f"{one.name}_"] for one in fields(cls) if f"{one.name}_" in state}
        try:
            return msgspec.convert(kept, cls)
        except msgspec.ValidationError as error:
            raise ModelFileError(f"The model file is damaged ({error}). Fit the model again.") from None

    @property
    def attributes(self) -> dict[str, object]:
        """The fitted attributes that hold these conventions."""
        return {f"{name}_": value for name, value in vars(self).items() if value}

    def frame(
        self, columns: Mapping[str, NDArray[np.number] | ExtensionArray], index: pd.Index
    ) -> pd.DataFrame:
        """Return a data frame that carries these conventions, or a plain one if there are none."""
        kinds = [column.dtype for column in columns.values()]
        if kinds and isinstance(kinds[0], np.dtype) and kinds.count(kinds[0]) == len(kinds):
            # pandas takes one matrix far faster than its columns.
            frame = pd.DataFrame(np.array(list(columns.values())).T, index, list(columns), copy=False)
        else:
            frame = pd.DataFrame(columns, index)
        return self.attached_to(frame)

    def attached_to(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the same of a data frame."""
        if self.attributes:
            frame = FrameWithConventions(frame)
            frame.conventions = self
        return frame


class FrameWithConventions(pd.DataFrame):
    """A data frame whose file's conventions pass to every selection of its rows and columns."""

    _metadata = ["conventions"]  # noqa: RUF012
    conventions = FileConventions()

    @property
    def _constructor(self) -> type["FrameWithConventions"]:
        return FrameWithConventions
