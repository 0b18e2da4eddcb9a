"""The flags of `fit` that choose an ensemble and its settings, and the estimator that they describe."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import click

import sparsemble
from sparsemble._text import enumerate_names
from sparsemble.cli._runtime import Command
from sparsemble.exceptions import SettingError


@dataclass(frozen=True)
class Method:
    """The names of a method's public estimators, the settings that it takes and those that it fixes."""

    regressor: str
    classifier: str | None
    takes: tuple[str, ...]
    fixes: dict[str, Any] = field(default_factory=dict)


_BEST_SPLIT = "BestSplitRegressorCV", "BestSplitClassifierCV"
_SPLIT_NET = "SplitElasticNetCV", "SplitLogisticRegressionCV", ("n_models", "alpha", "diversity")
METHODS = {
    "best-split": Method(*_BEST_SPLIT, ("n_models", "model_size", "max_sharing", "shrinkage", "search")),
    "best-subset": Method(*_BEST_SPLIT, ("model_size", "shrinkage", "search"), {"n_models": 1}),
    "stepwise-split": Method("StepwiseSplitRegressor", None, ("n_models", "model_size", "weights")),
    "split-lasso": Method(*_SPLIT_NET, {"l1_ratio": 1.0}),
    "split-elastic-net": Method(*_SPLIT_NET),
    "random-glm": Method("RandomGLMRegressor", "RandomGLMClassifier", ("n_models",)),
}


class _Values(click.ParamType):
    """One number, or several with commas between them."""

    name = "values"

    def __init__(self, number: click.ParamType) -> None:
        self._number = number

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        values = [self._number.convert(part, param, ctx) for part in value.split(",")]
        return values if len(values) > 1 else values[0]


_COUNTS, _PENALTIES = _Values(click.INT), _Values(click.FLOAT)
_SETTINGS: dict[str, tuple[click.ParamType, str | None, str]] = {
    "n_models": (click.INT, "G", "Number of models: 5, or 100 for random-glm."),
    "model_size": (_COUNTS, "T", "Most variables in one model."),
    "max_sharing": (_COUNTS, "U", "Most models that use one variable."),
    "shrinkage": (_PENALTIES, "X", "Ridge penalty of each model."),
    "search": (click.Choice(["swap", "gradient", "marginal"]), "NAME", "swap, gradient or marginal."),
    "alpha": (_PENALTIES, "X", "Penalty of a split lasso or elastic net."),
    "diversity": (_PENALTIES, "X", "Their penalty on shared variables."),
    "weights": (
        click.Choice(["equal", "inverse_error", "stacking"]),
        "NAME",
        "equal, inverse_error or stacking, for stepwise-split.",
    ),
}


def _flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def ensemble_options(command: Command) -> Command:
    """Add `--method`, `--always-include` and a flag for each setting."""
    command = click.option(
        "--always-include", multiple=True, metavar="COLUMNS", help="Put in every model, with no penalty."
    )(command)
    for setting, (kind, metavar, text) in reversed(_SETTINGS.items()):
        command = click.option(_flag(setting), type=kind, metavar=metavar, help=text)(command)
    return click.option(
        "--method", type=click.Choice(list(METHODS)), default="best-split", metavar="NAME", help="See above."
    )(command)


def given_settings(method: str, flags: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that the user gave, all of which must apply to the method."""
    given = {setting: value for setting, value in flags.items() if value is not None}
    for setting in given:
        if setting not in METHODS[method].takes:
            takers = [name for name, other in METHODS.items() if setting in other.takes]
            raise SettingError(
                f"{_flag(setting)} applies to {enumerate_names(takers)}, and not to {method}. "
                "Leave it out, or change --method."
            )
    return given


def make_ensemble(method: str, settings: dict[str, Any], *, binary: bool, folds: int, seed: int) -> Any:
    """Return the unfitted estimator."""
    chosen = METHODS[method]
    name = chosen.classifier if binary else chosen.regressor
    if name is None:
        raise SettingError(f"{method} needs a numeric response, and this has two values. Change --method.")
    model = getattr(sparsemble, name)(**chosen.fixes, **settings, random_state=seed)
    return model.set_params(cv=folds) if hasattr(model, "cv") else model


def column_names(values: Sequence[str], columns: Sequence[str]) -> list[str] | None:
    """Return the columns that a repeated flag names. Any other name is left for the estimator to refuse."""
    from sparsemble.io._tables.cells import NameIndex

    index = NameIndex(columns)
    return [
        columns[found[0]] if len(found := index.matches(name)) == 1 else name.strip()
        for name in index.split(values)
    ] or None


@contextmanager
def naming_flags() -> Iterator[None]:
    """Reword an estimator's complaint about a setting in terms of its flag."""
    try:
        yield
    except SettingError as error:
        # Quoted text is the user's own, and stays as it is.
        pattern = rf"'[^']*'|\b({'|'.join([*_SETTINGS, 'always_include'])})\b"
        message = re.sub(pattern, lambda found: _flag(found[1]) if found[1] else found[0], str(error))
        raise SettingError(message.replace("or None for", "or leave it out for")) from None
