"""Bringing the document of an earlier model file up to the current format."""

from typing import Any

from msgspec import Struct

from sparsemble._design.imputation import LowRankImputer
from sparsemble.io._schema import Ensemble, Estimator, check_positions, check_shape, convert, decode

# Where the training range was not saved, it is taken to reach this many standard deviations from the mean.
_ASSUMED_REACH = 5.0


class _Earlier(Struct):
    """The sections that every earlier format has."""

    estimator: Estimator
    results: dict[str, Any]
    ensemble: Ensemble
    imputer: LowRankImputer


def migrate(document: dict[str, Any], version: int) -> dict[str, Any]:
    """Return the document in the current format."""
    if version == 1:
        document = document | _response(convert(document, _Earlier))
    if version <= 2 and "training" not in document:
        document = document | {"training": _assumed_training(convert(document, _Earlier))}
    if version <= 2 and (residuals := convert(document, _Earlier).results.get("held_out_residuals_")):
        document = document | {"noise": {"sizes": decode(residuals)}}
    return document


def _assumed_training(file: _Earlier) -> dict[str, object]:
    n_columns = file.imputer.mean.size
    columns = check_positions("columns", file.ensemble.columns, n_columns)
    mean, scale = (
        check_shape(name, vars(file.imputer)[name], n_columns)[columns] for name in ("mean", "scale")
    )
    reach = _ASSUMED_REACH * scale
    return {"lowest": mean - reach, "highest": mean + reach, "outcome": {}, "bounded": []}


def _response(file: _Earlier) -> dict[str, object]:
    """Return the sections that format 1 kept as one. The family follows from the class and its labels."""
    results, name, family = file.results, file.estimator.name, "gaussian"
    if "classes_" in results or "Classifier" in name or "Logistic" in name:
        # A selector's score for two labels was a probability, and must never be read as a log odds.
        family = "linear_probability" if name.endswith("Selector") else "binomial"
    if name == "ConditionedSubsetSelector":
        results["likelihood_"] = "normal"
    response = {
        "family": family,
        "state": {"classes": results.pop("classes_")} if "classes_" in results else {},
        "scale": results.pop("response_scale_", 1.0),
        "roles": {"target": results.pop("target_name_")} if "target_name_" in results else {},
    }
    return {"results": results, "response": response}
