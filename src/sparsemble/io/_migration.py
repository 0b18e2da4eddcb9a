"""Bringing the document of an earlier model file up to the current format."""

from typing import Any

from msgspec import Struct

from sparsemble.io._schema import Estimator, convert


class _Format1(Struct):
    """It has no response: the family follows from the estimator's class and from whether it has labels."""

    estimator: Estimator
    results: dict[str, Any]


def migrate(document: dict[str, Any], version: int) -> dict[str, Any]:
    """Return the document in the current format."""
    if version > 1:
        return document
    file = convert(document, _Format1)
    results, name, family = file.results, file.estimator.name, "gaussian"
    if "classes_" in results or "Classifier" in name or "Logistic" in name:
        # A selector's score for two labels was a probability, and must never be read as a log odds.
        family = "linear_probability" if name.endswith("Selector") else "binomial"
    response = {
        "family": family,
        "state": {"classes": results.pop("classes_")} if "classes_" in results else {},
        "scale": results.pop("response_scale_", 1.0),
        "roles": {"target": results.pop("target_name_")} if "target_name_" in results else {},
    }
    return document | {"results": results, "response": response}
