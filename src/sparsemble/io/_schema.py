"""The types of a model file's sections, and the tagged values in which settings and results are kept."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import GenericAlias
from typing import Annotated, Any, Self, TypeVar, get_args

import msgspec
import numpy as np
from msgspec import Meta, Struct, field
from numpy.typing import NDArray

from sparsemble import linear_model, selection
from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.outliers import CellScreen
from sparsemble._design.spectra import Spectrum
from sparsemble._design.unusual import UsualRows
from sparsemble._estimator.base import TableEstimator
from sparsemble._estimator.fitted import TrainingFacts
from sparsemble._settings import list_names
from sparsemble._typing import Floats, Ints
from sparsemble._validation.conformal import Noise
from sparsemble.exceptions import ModelFileError

T = TypeVar("T")
# A file can ask for nothing else to be built.
ESTIMATORS: dict[str, type[TableEstimator]] = {
    name: kind
    for package in (linear_model, selection)
    for name in package.__all__
    if isinstance(kind := getattr(package, name), type) and issubclass(kind, TableEstimator)
}
# Sums of larger numbers overflow.
_LARGEST = 1e300
_Scale = Annotated[float, Meta(ge=0, le=_LARGEST)]


class Header(Struct):
    format: str
    format_version: Annotated[int, Meta(ge=1)]


class Estimator(Struct):
    name: str = field(name="class")
    settings: dict[str, Any]

    @classmethod
    def of(cls, model: TableEstimator) -> Self:
        """Return the entry of an estimator's class and constructor arguments."""
        settings = model.get_params(deep=False)
        return cls(type(model).__name__, {name: encode(value) for name, value in settings.items()})

    def build(self) -> TableEstimator:
        """Return the estimator, unfitted."""
        kind = look_up(ESTIMATORS, self.name, "estimator")
        if unknown := sorted(self.settings.keys() - kind().get_params(deep=False).keys()):
            raise ModelFileError(f"{self.name} has no setting {list_names(unknown)}. Upgrade sparsemble.")
        return kind(**{name: decode(value) for name, value in self.settings.items()})


class Response(Struct):
    family: str
    state: dict[str, Any]
    scale: _Scale | list[_Scale]
    roles: dict[str, str]


class Step(Struct):
    name: str
    window: int
    columns: Ints
    learnt: Floats


class Ensemble(Struct, omit_defaults=True):
    columns: Ints
    coefs: Floats
    intercepts: Floats
    weights: Floats
    views: list[Step] = field(default_factory=list)
    gains: Floats | None = None
    spreads: Floats | None = None


class Recipe(Struct, kw_only=True):
    names: tuple[str, ...]
    is_named: bool = False
    levels: dict[str, tuple[str, ...]]
    treatment: str | None = None


class Results(Struct):
    """Those of the fitted attributes on which predictions depend."""

    n_features_in_: int
    feature_names_in_: NDArray[np.object_] | None = None
    gap_spellings_: list[str] = field(default_factory=list)
    held_out_residuals_: Floats = field(default_factory=lambda: np.zeros(1))


class ModelFile(Header, omit_defaults=True):
    written_by: str
    estimator: Estimator
    response: Response
    ensemble: Ensemble
    recipe: Recipe
    results: dict[str, Any]
    imputer: LowRankImputer
    training: TrainingFacts
    screen: CellScreen | None = None
    noise: Noise | None = None
    usual: UsualRows | None = None
    spectrum: Spectrum | None = None
    transforms: list[Step] = field(default_factory=list)

    def check_shapes(self, results: Results, n_columns: int) -> None:
        """Raise ValueError unless the sections describe the same variables and columns."""
        names, levels, imputer = self.recipe.names, self.recipe.levels, self.imputer
        for texts in (names, *levels.values()):
            require(len(set(texts)) == len(texts), "names and levels should be distinct")
        is_alike = results.feature_names_in_ is None or np.array_equal(results.feature_names_in_, names)
        is_alike &= results.n_features_in_ == len(names) and levels.keys() <= set(names)
        require(is_alike, "its sections disagree on the variables")
        check_shape("held_out_residuals_", results.held_out_residuals_, results.held_out_residuals_.size or 1)
        by_column = {"mean": imputer.mean, "scale": imputer.scale, "noise": imputer.noise}
        for name, values in (by_column | (vars(self.screen) if self.screen else {})).items():
            check_shape(name, values, n_columns)
        check_shape("loadings", imputer.loadings, n_columns, imputer.loadings.size // max(n_columns, 1))
        require((imputer.scale >= 0).all() and (imputer.noise > 0).all(), "a variance is out of range")
        pairs = imputer.near_copies
        for name, values in vars(pairs).items():
            check_shape(name, values, pairs.slopes.size)
        require(np.isin([pairs.columns, pairs.stand_ins], range(n_columns)).all(), "a pair has no column")
        for part in filter(None, [self.usual, self.spectrum]):
            check_positions("columns", part.columns, n_columns)
        n_used = len(check_positions("columns", self.ensemble.columns, n_columns))
        check_shape("lowest", self.training.lowest, n_used)
        check_shape("highest", self.training.highest, n_used)
        check_positions("bounded", self.training.bounded, n_used)


class _Array(Struct, tag="array"):
    # Any other name could ask for items of any size.
    dtype: Annotated[str, Meta(pattern=r"^(bool|str|object|u?int(8|16|32|64)|float(16|32|64))\Z")]
    shape: list[Annotated[int, Meta(ge=0)]]
    values: list[Any]


@dataclass(frozen=True)
class Unsaved:
    """Stands for a setting that was a Python object, such as a splitter. Set it again to refit."""

    description: str

    def __repr__(self) -> str:
        return f"<not saved: {self.description}>"


def convert(entry: object, kind: type[T]) -> T:
    """Return an entry as a struct or dataclass, in which an array may be declared by its dtype."""
    return msgspec.convert(entry, kind, dec_hook=_as_array)


def _as_array(kind: type, entry: object) -> NDArray[Any]:
    array, (dtype,) = np.asarray(entry), get_args(get_args(kind)[1])
    if dtype not in (np.float64, np.int64):
        return array
    is_numeric = not array.size or np.can_cast(array.dtype, dtype)
    require(is_numeric and (np.abs(array) <= _LARGEST).all(), f"Expected finite {dtype.__name__} numbers")
    return array.astype(dtype)


def require(condition: object, problem: str) -> None:
    """Raise the ValueError that marks a file as damaged, unless the condition holds."""
    if not condition:
        raise ValueError(problem)


def check_shape(name: str, values: NDArray[Any] | None, *shape: int) -> NDArray[Any]:
    """Return an array that has the given shape."""
    if values is None or values.shape != shape:
        raise ValueError(f"`{name}` should hold {' x '.join(map(str, shape))} numbers")
    return values


def check_positions(name: str, positions: Ints, n_columns: int) -> Ints:
    """Return distinct positions among so many columns."""
    return check_shape(name, positions, len(np.intersect1d(positions, np.arange(n_columns))))


def look_up(known: Mapping[str, T], name: str, what: str) -> T:
    """Return what a file names, which only a newer release may know."""
    if name not in known:
        raise ModelFileError(f"This version has no {what} {name!r}. Upgrade sparsemble.")
    return known[name]


def encode(value: Any) -> Any:
    """Return a value as standard JSON: as itself, or as an object with a "type"."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, tuple | range):
        return {"type": "tuple", "items": encode(list(value))}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"type": "dict", "items": {key: encode(item) for key, item in value.items()}}
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind in "biufUO":
        dtype = "str" if array.dtype.kind == "U" else array.dtype.name
        return msgspec.to_builtins(_Array(dtype, list(array.shape), encode(array.ravel().tolist())))
    if type(value) in ESTIMATORS.values():
        return {"type": "estimator", **msgspec.to_builtins(Estimator.of(value))}
    # A repr could hold a memory address, and the same fit must give the same file.
    name = value.description if isinstance(value, Unsaved) else getattr(value, "__name__", None)
    return {"type": "unsaved", "description": name or type(value).__name__}


def decode(entry: Any) -> Any:
    """Undo `encode`."""
    match entry:
        case None | bool() | int() | float() | str():
            return entry
        case list():
            return [decode(item) for item in entry]
        case {"type": "float", "value": str(text)}:
            return float(text)
        case {"type": "tuple", "items": list(items)}:
            return tuple(decode(items))
        case {"type": "dict", "items": dict(items)}:
            return {key: decode(item) for key, item in items.items()}
        case {"type": "estimator"}:
            return convert(entry, Estimator).build()
        case {"type": "unsaved", "description": str(description)}:
            return Unsaved(description)
    array = convert(entry, _Array)
    item = {"b": bool, "i": int, "u": int, "f": float, "U": str, "O": Any}[np.dtype(array.dtype).kind]
    values = msgspec.convert(decode(array.values), GenericAlias(list, item))
    return np.array(values, dtype=array.dtype).reshape(array.shape)
