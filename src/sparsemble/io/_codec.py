"""Settings and results as plain JSON values, and back.

Numbers, text, booleans, None and lists stand as themselves. Anything else is an object with a "type".
"""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsemble import linear_model, selection
from sparsemble._estimator.base import TableEstimator
from sparsemble._settings import list_names
from sparsemble.exceptions import ModelFileError

_ARRAY_KINDS = "biufUO"


@dataclass(frozen=True)
class Unsaved:
    """Stands for a setting that was a Python object, such as a splitter. Set it again to refit."""

    description: str

    def __repr__(self) -> str:
        return f"<not saved: {self.description}>"


def estimator_class(name: str) -> type[TableEstimator] | None:
    """Return the public estimator of that name. A file can ask for nothing else to be built."""
    for package in (linear_model, selection):
        found = getattr(package, name, None) if name in getattr(package, "__all__", ()) else None
        if isinstance(found, type) and hasattr(found, "get_params"):
            return found
    return None


def is_own_estimator(value: Any) -> bool:
    """Return whether a value is an instance of exactly one of the public estimators."""
    return estimator_class(type(value).__name__) is type(value)


def encode(value: Any) -> Any:
    """Return a value as standard JSON."""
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
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind in _ARRAY_KINDS:
        return _encode_array(array)
    if is_own_estimator(value):
        return {"type": "estimator", "class": type(value).__name__, "settings": encode_settings(value)}
    # A repr could hold a memory address, and the same fit must give the same file.
    name = value.description if isinstance(value, Unsaved) else getattr(value, "__name__", None)
    return {"type": "unsaved", "description": name or type(value).__name__}


def encode_settings(estimator: TableEstimator) -> dict[str, Any]:
    """Return an estimator's constructor arguments as standard JSON."""
    return {name: encode(value) for name, value in estimator.get_params(deep=False).items()}


def _encode_array(array: np.ndarray) -> dict[str, Any]:
    kind, values = array.dtype.kind, array.ravel().tolist()
    if kind == "O" or (kind == "f" and not np.isfinite(array).all()):
        values = encode(values)
    dtype = "str" if kind == "U" else array.dtype.name
    return {"type": "array", "dtype": dtype, "shape": list(array.shape), "values": values}


def decode(value: Any) -> Any:
    """Undo `encode`."""
    if isinstance(value, list):
        return [decode(item) if isinstance(item, dict | list) else item for item in value]
    if not isinstance(value, dict):
        return value
    match value["type"]:
        case "float":
            return float(value["value"])
        case "tuple":
            return tuple(decode(value["items"]))
        case "dict":
            return {key: decode(item) for key, item in value["items"].items()}
        case "array":
            return _decode_array(value)
        case "estimator":
            return decode_estimator(value)
        case "unsaved":
            return Unsaved(value["description"])
    raise ValueError(f"unknown type {value['type']!r}")


def _decode_array(entry: dict[str, Any]) -> np.ndarray:
    # Any other name could ask for items of any size.
    if not re.fullmatch(r"bool|str|object|(u?int|float)\d+", entry["dtype"]):
        raise ValueError(f"unknown dtype {entry['dtype']!r}")
    return np.array(decode(entry["values"]), dtype=entry["dtype"]).reshape(entry["shape"])


def decode_estimator(entry: dict[str, Any]) -> TableEstimator:
    """Return the unfitted estimator that an object with "class" and "settings" describes."""
    found = estimator_class(entry["class"])
    if found is None:
        raise ModelFileError(f"This version has no estimator {entry['class']!r}. Upgrade sparsemble.")
    if unknown := entry["settings"].keys() - found().get_params(deep=False).keys():
        raise ModelFileError(
            f"This version's {found.__name__} has no setting {list_names(sorted(unknown))}. "
            "Upgrade sparsemble."
        )
    return found(**{name: decode(value) for name, value in entry["settings"].items()})
