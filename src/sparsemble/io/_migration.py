"""Bringing the document of an earlier model file up to the current format."""

from typing import Any


def migrate(document: dict[str, Any]) -> dict[str, Any]:
    """Return the document in the current format. It is changed in place."""
    if document["format_version"] < 2:
        _add_response(document)
    return document


def _add_response(document: dict[str, Any]) -> None:
    """Name the family, which format 1 left to the estimator's class and to whether it had labels."""
    results, name = document["results"], document["estimator"]["class"]
    family, state = "gaussian", {}
    if "classes_" in results or "Classifier" in name or "Logistic" in name:
        # A selector's score for two labels was a probability, and must never be read as a log odds.
        family = "linear_probability" if name.endswith("Selector") else "binomial"
        state = {"classes": results.pop("classes_")}
    document["response"] = {
        "family": family,
        "state": state,
        "scale": results.pop("response_scale_", 1.0),
        "roles": {"target": results.pop("target_name_")} if "target_name_" in results else {},
    }
