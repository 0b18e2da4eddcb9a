"""Short names for the types that recur."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None
# A data frame, or anything that NumPy reads as a matrix.
TableLike: TypeAlias = Any
# A kernel's matrix is always dense. All others take the `Matrix` of `_design.matrix`.
Matrix: TypeAlias = Floats
# A number of folds, a scikit-learn splitter, or pairs of training and test rows.
Splitter: TypeAlias = Any
