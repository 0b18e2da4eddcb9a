"""The model file: versioned JSON that holds a fitted estimator whole. See docs/model-file.md."""

import json
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.near_copies import NearCopies
from sparsemble._design.outliers import CellScreen
from sparsemble._design.recipe import ColumnRecipe
from sparsemble._design.scaling import Scaling
from sparsemble._estimator.base import TableEstimator, fitted_model, response_settings, restore_fitted_model
from sparsemble._estimator.fitted import FittedModel
from sparsemble._estimator.training import TrainingFacts
from sparsemble._families import FAMILIES, Family
from sparsemble._version import __version__
from sparsemble.exceptions import ModelFileError
from sparsemble.io._atomic import write_files
from sparsemble.io._codec import decode, decode_estimator, encode, encode_settings, is_own_estimator
from sparsemble.io._entries import columns_of, numbers, texts
from sparsemble.io._migration import migrate
from sparsemble.io._model_sections import ensemble_section, restore_ensemble, restore_steps, step_entry

FORMAT = "sparsemble-model"
FORMAT_VERSION = 2


def save_model(model: TableEstimator, path: str | PathLike[str]) -> None:
    """Save a fitted ensemble or selector as JSON, which every later release can open.

    The file is replaced in one step, so that a failure leaves an earlier one whole.

    Parameters
    ----------
    model : estimator
        A fitted sparsemble ensemble or subset selector. A setting that is a foreign Python object, such
        as a splitter, is saved by name only: the model predicts without it.
    path : str or path
        Where to write.
    """
    write_files({Path(path): model_text(model)})


def load_model(path: str | PathLike[str]) -> Any:
    """Open a model file. No code from the file is run.

    Parameters
    ----------
    path : str or path
        A file written by `save_model`, ``sparsemble fit`` or ``sparsemble select``.

    Returns
    -------
    estimator
        The fitted estimator, with its settings and results.

    Raises
    ------
    ModelFileError
        If the file is damaged, is not a model, or comes from a newer release.
    """
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError):
        raise ModelFileError(
            f"{path} is not complete JSON: it was cut short, or is not a model file. "
            "Give the model.json that `fit` or `select` wrote, or copy it again."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ModelFileError(
            f"{path} is not a sparsemble model. Give the model.json that `fit` or `select` wrote."
        )
    try:
        if document["format_version"] > FORMAT_VERSION:
            raise ModelFileError(
                f"{path} has format version {document['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade sparsemble."
            )
        return _restore(migrate(document))
    except ModelFileError:
        raise
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ModelFileError(f"{path} is damaged: {cause}. Copy it again, or refit the model.") from None


def model_text(model: TableEstimator) -> str:
    """Return the text of a model file, a line for each section."""
    if not isinstance(model, TableEstimator) or not is_own_estimator(model):
        raise ModelFileError(
            f"A {type(model).__name__} cannot be saved. Give one of sparsemble's own estimators; "
            "from a search, its best_estimator_."
        )
    if not model.__sklearn_is_fitted__():
        raise ModelFileError("The model is not fitted. Call fit before saving it.")
    if hasattr(model, "classes_") and not np.array_equal(decode(encode(model.classes_)), model.classes_):
        raise ModelFileError("Only labels that are text, numbers or booleans can be saved. Recode them.")
    fitted = fitted_model(model)
    recipe, imputer, family = fitted.recipe, fitted.imputer, fitted.family
    results = {name: value for name, value in vars(model).items() if _is_result(name)}
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "estimator": {"class": type(model).__name__, "settings": encode_settings(model)},
        "response": {
            "family": family.name,
            "state": {field.name: encode(getattr(family, field.name)) for field in fields(family)},
            "scale": fitted.response_scale,
            "roles": dict(fitted.roles),
        },
        "ensemble": ensemble_section(fitted.ensemble),
        "recipe": {
            "names": recipe.names,
            "is_named": recipe.is_named,
            "levels": {recipe.names[variable]: levels for variable, levels in recipe.levels.items()},
        },
        "results": {name: encode(results[name]) for name in sorted(results)},
        "imputer": {
            "mean": imputer.scaling.mean.tolist(),
            "scale": imputer.scaling.scale.tolist(),
            "noise": imputer.noise.tolist(),
            "loadings": imputer.loadings.tolist(),
            "near_copies": {name: values.tolist() for name, values in vars(imputer.near_copies).items()},
        },
    }
    if (facts := fitted.training) is not None:
        ends = {"lowest": facts.lowest.tolist(), "highest": facts.highest.tolist()}
        document["training"] = ends | {"outcome": dict(facts.outcome), "bounded": facts.bounded.tolist()}
    if fitted.screen is not None:
        document["screen"] = {side: weights.tolist() for side, weights in vars(fitted.screen).items()}
    if fitted.transformation.steps:
        document["transforms"] = [
            step_entry(step.transform.name, step) for step in fitted.transformation.steps
        ]
    sections = (f'"{key}": {json.dumps(value, allow_nan=False)}' for key, value in document.items())
    return "{\n" + ",\n".join(sections) + "\n}\n"


def _is_result(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _restore(document: dict[str, Any]) -> TableEstimator:
    model = decode_estimator(document["estimator"])
    for name, value in document["results"].items():
        if _is_result(name):
            setattr(model, name, _restore_result(name, value))
    recipe = _restore_recipe(document["recipe"], hasattr(model, "feature_names_in_"))
    response = document["response"]
    names, family = recipe.names, _restore_family(response)
    if model.n_features_in_ != len(names) or tuple(getattr(model, "feature_names_in_", names)) != names:
        raise ValueError("its sections disagree on the variables")
    if family.task not in response_settings(model)["tasks"]:
        raise ValueError(f"a {type(model).__name__} cannot hold the family {family.name!r}")
    if ("views" in document["ensemble"]) != hasattr(model, "effect_curve"):
        raise ValueError("a blend has 'views', and no other model has")
    fitted = FittedModel(
        recipe=recipe,
        imputer=_restore_imputer(document["imputer"], len(recipe.owners)),
        ensemble=restore_ensemble(document["ensemble"], len(recipe.owners), len(family.score_labels)),
        family=family,
        training=_restore_training(document.get("training"), len(document["ensemble"]["columns"])),
        screen=_restore_screen(document.get("screen"), len(recipe.owners)),
        transformation=restore_steps(document.get("transforms", []), recipe),
        response_scale=float(numbers(response, "scale")),
        roles={role: texts([name])[0] for role, name in response["roles"].items()},
    )
    restore_fitted_model(model, fitted)
    return model


def _restore_result(name: str, entry: Any) -> Any:
    value = decode(entry)
    # Predictions depend on these results. The others are only shown.
    if name == "gap_spellings_" and not (isinstance(value, list) and set(map(type, value)) <= {str}):
        raise ValueError(f"{name!r} should hold texts")
    if name == "held_out_residuals_":
        return numbers({name: value}, name, np.size(value))
    return value


def _restore_family(section: dict[str, Any]) -> Family:
    if section["family"] not in FAMILIES:
        raise ModelFileError(f"This version has no family {section['family']!r}. Upgrade sparsemble.")
    kind = FAMILIES[section["family"]]
    return kind(**{field.name: decode(section["state"][field.name]) for field in fields(kind)})


def _restore_recipe(section: dict[str, Any], has_names: bool) -> ColumnRecipe:
    names = texts(section["names"])
    positions = {name: j for j, name in enumerate(names)}
    levels = {positions[name]: texts(levels) for name, levels in section["levels"].items()}
    return ColumnRecipe(names, levels, has_names or section.get("is_named") is True)


def _restore_imputer(section: dict[str, Any], n_columns: int) -> LowRankImputer:
    scaling = Scaling(numbers(section, "mean", n_columns), numbers(section, "scale", n_columns))
    loadings = numbers(section, "loadings", n_columns, len(section["loadings"][0]))
    noise = numbers(section, "noise", n_columns)
    if (scaling.scale < 0).any() or (noise <= 0).any():
        raise ValueError("a variance is out of range")
    return LowRankImputer(scaling, loadings, noise, _restore_pairs(section.get("near_copies"), n_columns))


def _restore_pairs(section: dict[str, Any] | None, n_columns: int) -> NearCopies:
    if section is None:
        return NearCopies.none()
    columns, stand_ins, slopes = (
        numbers(section, f.name, len(section["slopes"])) for f in fields(NearCopies)
    )
    if not np.isin([columns, stand_ins], np.arange(n_columns)).all():
        raise ValueError("'near_copies' should pair columns of the model")
    return NearCopies(columns.astype(np.int64), stand_ins.astype(np.int64), slopes)


def _restore_training(section: dict[str, Any] | None, n_used: int) -> TrainingFacts | None:
    if section is None:
        return None
    outcome = {name: float(numbers(section["outcome"], name)) for name in section["outcome"]}
    lowest, highest = numbers(section, "lowest", n_used), numbers(section, "highest", n_used)
    return TrainingFacts(lowest, highest, outcome, columns_of(section, n_used, "bounded"))


def _restore_screen(section: dict[str, Any] | None, n_columns: int) -> CellScreen | None:
    if section is None:
        return None
    return CellScreen(numbers(section, "below", n_columns), numbers(section, "above", n_columns))
