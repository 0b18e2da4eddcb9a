"""The model file: versioned JSON that holds a fitted estimator whole. See docs/model-file.md."""

import json
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from sparsemble._design.additive import VIEWS, AdditiveEnsemble, AdditiveModels, Views
from sparsemble._design.encoding import Encoding
from sparsemble._design.ensemble import LinearEnsemble, LinearModels
from sparsemble._design.pipeline import Pipeline, Step
from sparsemble._design.transforms import TRANSFORMS, TimesTreatment, Transform
from sparsemble._estimator.base import TableEstimator, fitted_model, response_settings, restore_fitted_model
from sparsemble._estimator.fitted import FittedModel, without_single_score
from sparsemble._outcomes import OUTCOMES
from sparsemble._version import __version__
from sparsemble.exceptions import ModelFileError, SettingError
from sparsemble.io import _schema as schema
from sparsemble.io._atomic import write_files
from sparsemble.io._migration import migrate
from sparsemble.io._schema import check_positions, check_shape, decode, encode, look_up, require

FORMAT = "sparsemble-model"
FORMAT_VERSION = 3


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
    advice = "Give the model.json that `fit` or `select` wrote"
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError):
        raise ModelFileError(
            f"{path} is not complete JSON: it was cut short, or is not a model file. "
            f"{advice}, or copy it again."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ModelFileError(f"{path} is not a sparsemble model. {advice}.")
    try:
        if (version := msgspec.convert(document, schema.Header).format_version) > FORMAT_VERSION:
            raise ModelFileError(
                f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade sparsemble."
            )
        return _restore(schema.convert(migrate(document, version), schema.ModelFile))
    except ModelFileError:
        raise
    except (msgspec.ValidationError, ValueError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"{path} is damaged: {error}. Copy it again, or refit the model.") from None


def model_text(model: TableEstimator) -> str:
    """Return the text of a model file, a line for each section."""
    if schema.ESTIMATORS.get(type(model).__name__) is not type(model):
        raise ModelFileError(
            f"A {type(model).__name__} cannot be saved. Give one of sparsemble's own estimators; "
            "from a search, its best_estimator_."
        )
    if not model.__sklearn_is_fitted__():
        raise ModelFileError("The model is not fitted. Call fit before saving it.")
    fitted = fitted_model(model)
    encoding, outcome, treatment = fitted.encoding.inputs, fitted.outcome, fitted.encoding.treatment
    if outcome.labels is not None and not np.array_equal(decode(encode(outcome.labels)), outcome.labels):
        raise ModelFileError("Only labels that are text, numbers or booleans can be saved. Recode them.")
    state = {field.name: encode(getattr(outcome, field.name)) for field in fields(outcome)}
    levels = {encoding.names[variable]: levels for variable, levels in encoding.levels.items()}
    file = schema.ModelFile(
        format=FORMAT,
        format_version=FORMAT_VERSION,
        written_by=__version__,
        estimator=schema.Estimator.of(model),
        response=schema.Response(
            outcome.name, state, np.asarray(fitted.response_scale).tolist(), dict(fitted.roles)
        ),
        ensemble=_ensemble_section(fitted.ensemble),
        recipe=schema.Recipe(
            names=encoding.names,
            is_named=encoding.is_named,
            levels=levels,
            treatment=None if treatment is None else encoding.names[treatment],
        ),
        results={name: encode(getattr(model, name)) for name in sorted(filter(_is_result, vars(model)))},
        imputer=fitted.imputer,
        training=fitted.training,
        screen=fitted.screen,
        noise=fitted.noise,
        usual=fitted.usual,
        spectrum=fitted.spectrum,
        transforms=[_step_entry(step.transform.name, step) for step in fitted.pipeline.steps],
    )
    document = msgspec.to_builtins(file, enc_hook=lambda array: array.tolist())
    try:
        sections = [f'"{key}": {json.dumps(value, allow_nan=False)}' for key, value in document.items()]
    except ValueError:
        raise ModelFileError("The fit gave numbers that are not finite. Look for extreme cells.") from None
    return "{\n" + ",\n".join(sections) + "\n}\n"


def _is_result(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _ensemble_section(ensemble: LinearEnsemble) -> schema.Ensemble:
    models = ensemble.models
    coefs, intercepts = (without_single_score(part, axis=1) for part in (models.coefs, models.intercepts))
    section = schema.Ensemble(models.columns, coefs, intercepts, ensemble.weights)
    if isinstance(ensemble, AdditiveEnsemble):
        section.coefs = without_single_score(ensemble.models.term_coefs, axis=1)
        section.views = [_step_entry(name, step) for name, step in ensemble.models.views.by_name.items()]
        section.gains, section.spreads = ensemble.models.gains, ensemble.spreads
    return section


def _step_entry(name: str, step: Step) -> schema.Step:
    return schema.Step(name, step.transform.window, step.columns, step.learnt)


def _restore(file: schema.ModelFile) -> TableEstimator:
    model, names = file.estimator.build(), file.recipe.names
    results = {name: decode(entry) for name, entry in file.results.items() if _is_result(name)}
    inputs = schema.convert(results, schema.Results)
    is_named = file.recipe.is_named or inputs.feature_names_in_ is not None
    levels = {j: file.recipe.levels[name] for j, name in enumerate(names) if name in file.recipe.levels}
    encoding = Encoding(names, levels, is_named)
    if (treatment := file.recipe.treatment) is not None:
        require(len(file.recipe.levels.get(treatment, ())) == 2, "the treatment should have two levels")
        encoding = encoding.with_modifiers(names.index(treatment))
    state = {name: decode(entry) for name, entry in file.response.state.items()}
    outcome = schema.convert(state, look_up(OUTCOMES, file.response.family, "family"))
    require(outcome.task in response_settings(model)["tasks"], "the family does not suit the estimator")
    require(bool(file.ensemble.views) == hasattr(model, "effect_curve"), "only a blend has `views`")
    file.check_shapes(inputs, n_columns := len(encoding.owners))
    steps = [_restore_step(one, look_up(TRANSFORMS, one.name, "step"), n_columns) for one in file.transforms]
    n_scores, scale = len(outcome.score_labels), file.response.scale
    fitted = FittedModel(
        encoding=encoding,
        imputer=file.imputer,
        ensemble=_restore_ensemble(file.ensemble, encoding.column_names, n_scores),
        outcome=outcome,
        training=file.training,
        screen=file.screen,
        noise=file.noise,
        usual=file.usual,
        spectrum=file.spectrum,
        pipeline=Pipeline(tuple(steps), encoding.column_names),
        response_scale=check_shape("scale", np.array(scale), n_scores) if isinstance(scale, list) else scale,
        roles=file.response.roles,
    )
    model.__dict__.update(results)
    restore_fitted_model(model, fitted)
    _check_results(model)
    return model


def _check_results(model: Any) -> None:
    """Draw up the summary: each estimator has results and settings of its own, which no schema lists."""
    try:
        model.summary()
        getattr(model, "classes_", None)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        # A model predicts without a setting that could not be saved.
        has_unsaved = any(isinstance(value, schema.Unsaved) for value in model.get_params().values())
        require(has_unsaved and isinstance(error, SettingError), f"its results do not fit together ({error})")


def _restore_ensemble(section: schema.Ensemble, names: list[str], n_scores: int) -> LinearEnsemble:
    columns, n_models = section.columns, section.weights.size
    views = _restore_views(section.views, [names[j] for j in columns]) if section.views else None
    n_terms = len(columns if views is None else views.owners)
    shape = (n_models,) if n_scores == 1 else (n_models, n_scores)
    coefs = check_shape("coefs", section.coefs, *shape, n_terms).reshape(n_models, n_scores, n_terms)
    intercepts = check_shape("intercepts", section.intercepts, *shape).reshape(n_models, n_scores)
    weights = check_shape("weights", section.weights, n_models)
    require(np.isclose(weights.sum(), 1), "`weights` should sum to 1")
    if views is None:
        return LinearEnsemble(LinearModels(columns, coefs, intercepts), weights)
    gains = check_shape("gains", section.gains, n_terms)
    spreads = check_shape("spreads", section.spreads, n_scores, len(columns))
    return AdditiveEnsemble(AdditiveModels.of(columns, views, coefs, intercepts, gains), weights, spreads)


def _restore_views(entries: list[schema.Step], names: list[str]) -> Views:
    steps: dict[str, Step] = {}
    for entry in entries:
        kind, parent = look_up(VIEWS, entry.name, "view")
        steps[entry.name] = _restore_step(entry, kind, len(names))
        if parent:
            is_alike = parent in steps and np.array_equal(entry.columns, steps[parent].columns)
            require(is_alike, f"the view {entry.name!r} should have the columns of {parent!r}")
    is_whole = entries[0].name == "values" and np.array_equal(steps["values"].columns, range(len(names)))
    require(is_whole, "the view 'values' should come first, and have every column")
    return Views.of(steps, names)


def _restore_step(entry: schema.Step, kind: type[Transform], n_columns: int) -> Step:
    width = len(check_positions("columns", entry.columns, n_columns))
    is_suited = width >= kind.least_columns and entry.window in kind.windows(width)
    require(is_suited, f"the columns or the window do not suit {kind.name!r}")
    learnt = check_shape("learnt", entry.learnt, kind.n_learnt, width)
    require(kind is not TimesTreatment or 2 * width - 1 == n_columns, "a modifier has no column")
    return Step(kind(entry.window), entry.columns, learnt, width if kind is TimesTreatment else None)
