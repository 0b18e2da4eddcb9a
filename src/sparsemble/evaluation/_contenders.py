"""What a model is set beside on the same folds: its covariates alone, and itself without a block."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sparsemble._design.encoding import Encoding
from sparsemble._design.pipeline import Pipeline
from sparsemble._estimator.base import TableEstimator
from sparsemble._estimator.inputs import find_variables
from sparsemble._methods import build
from sparsemble._parallel import ignoring_warnings
from sparsemble._typing import Ints
from sparsemble.evaluation._refit import Sample
from sparsemble.exceptions import SettingError, SparsembleWarning


@dataclass(frozen=True)
class Contender:
    """An estimator, which is shown `only` some variables, or all with some `hidden`."""

    estimator: Any
    only: Ints = field(default_factory=lambda: np.arange(0))
    hidden: Ints = field(default_factory=lambda: np.arange(0))

    def shown(self, sample: Sample) -> Sample:
        """Return the rows as the estimator may see them."""
        if len(self.only):
            return replace(sample, X=_only(sample, self.only))
        return replace(sample, X=_hiding(sample.X, self.hidden)) if len(self.hidden) else sample


def covariates_alone(estimator: Any, sample: Sample, always_include: Any = None) -> Contender | None:
    """Return a regression on what an estimator always includes, if that is some of the variables."""
    if always_include is None and isinstance(estimator, TableEstimator):
        always_include = getattr(estimator, "always_include", None)
    names = sample.variable_names
    covariates = find_variables("always_include", always_include, Encoding(names))
    if not 0 < len(covariates) < len(names):
        return None
    reference = build("best-subset", sample.response)
    # What the model gains by treating the covariates better is no gain of the other variables.
    shared = {
        name: getattr(estimator, name) for name in ("robust", "fit_intercept") if hasattr(estimator, name)
    }
    settings = {
        **shared,
        "always_include": list(range(len(covariates))),
        "transforms": _own_transforms(estimator, sample, covariates) or None,
    }
    reference.set_params(
        **{name: value for name, value in settings.items() if name in reference.get_params()}
    )
    return Contender(reference, only=covariates)


def without_blocks(estimator: Any, sample: Sample, blocks: Mapping[str, Any] | None) -> dict[str, Contender]:
    """Return the estimator without each block of variables."""
    if blocks is None:
        return {}
    if not isinstance(blocks, Mapping):
        raise SettingError(f"blocks is {blocks!r}; give a name for each, as in {{'protein': 'protein_*'}}.")
    encoding, contenders = Encoding(sample.variable_names), {}
    for name, columns in blocks.items():
        if not len(variables := find_variables(f"The block {name!r}", columns, encoding)):
            raise SettingError(f"The block {name!r} is empty. Give it columns, or leave it out.")
        contenders[str(name)] = Contender(estimator, hidden=variables)
    return contenders


def _own_transforms(estimator: Any, sample: Sample, covariates: Ints) -> list[str]:
    """Return the estimator's transformations of single covariates."""
    if getattr(estimator, "transforms", None) is None:
        return []
    with ignoring_warnings(SparsembleWarning):
        is_frame = isinstance(sample.X, pd.DataFrame)
        encoding = Encoding.learn(sample.X) if is_frame else Encoding(sample.variable_names)
    return [
        f"{encoding.names[j]}={step.transform.name}"
        for step in Pipeline.read(estimator.transforms, encoding).steps
        for j in np.intersect1d(encoding.owners[step.columns], covariates)
        if not step.transform.is_across_row
    ]


def _only(sample: Sample, variables: Ints) -> pd.DataFrame:
    if isinstance(sample.X, pd.DataFrame):
        return sample.X.iloc[:, variables]
    cells = sample.X[:, variables]
    return pd.DataFrame(
        cells.toarray() if sparse.issparse(cells) else cells, columns=[f"x{j}" for j in variables]
    )


def _hiding(X: Any, variables: Ints) -> Any:
    """Make the variables constant. To drop them would break the settings that name columns."""
    is_hidden = np.isin(np.arange(X.shape[1]), variables)
    if sparse.issparse(X):
        X = X.tocsr(copy=True)
        X.data[is_hidden[X.indices]] = 0
        X.eliminate_zeros()
        return X
    if not isinstance(X, pd.DataFrame):
        return np.where(is_hidden, np.ones(1, dtype=X.dtype), X)
    constants = pd.DataFrame(1.0, index=X.index, columns=X.columns[is_hidden])
    joined = pd.concat([X.loc[:, ~is_hidden], constants], axis="columns")
    return joined.iloc[:, np.argsort(np.argsort(is_hidden, kind="stable"))]
