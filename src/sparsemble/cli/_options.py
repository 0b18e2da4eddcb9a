"""The flags that choose an ensemble and how it is judged, and the estimator that they describe."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from sparsemble._methods import ENSEMBLES, build
from sparsemble._settings import spelt
from sparsemble._text import enumerate_names
from sparsemble.cli._runtime import Command
from sparsemble.exceptions import SettingError

if TYPE_CHECKING:
    from sparsemble._outcomes import Response
    from sparsemble.linear_model._base import EnsembleEstimator
repeats_option = click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Rounds of outer folds.  [default: 3 up to 300 rows, else 1]",
)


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


_transform_option = click.option(
    "--transform",
    "transforms",
    multiple=True,
    metavar="[COLUMNS=]NAME",
    help="log, quantile, clip, clr, log-cpm, snv, msc, emsc, baseline, derivative or second-derivative, of "
    "all numeric columns or, as in 'otu_*=clr', of some. From clr on, all means all but --always-include. "
    "range:LOW-HIGH keeps those wavelengths, and none leaves a spectrum as it is. Repeat it for more steps.",
)


def preprocessing_options(command: Command) -> Command:
    """Add `--transform`, `--gaps` and `--treatment`, and pass them on as the settings in `preprocessing`."""

    @_transform_option
    @click.option(
        "--gaps",
        multiple=True,
        metavar="[COLUMNS=]KIND",
        help="What a missing value means: low, for below a detection limit, or random. By default it is "
        "decided for each column.",
    )
    @click.option(
        "--treatment", metavar="COLUMN[=LABEL]", help="The two arms of a trial, and which is the treated one."
    )
    @functools.wraps(command)
    def run(transforms: Sequence[str], gaps: Sequence[str], treatment: str | None, **options: Any) -> None:
        given = {"transforms": list(transforms), "gaps": list(gaps), "treatment": treatment}
        command(preprocessing={name: value for name, value in given.items() if value}, **options)

    return run


def ensemble_options(command: Command) -> Command:
    """Add `--method`, `--always-include`, the preprocessing and a flag for each setting."""
    command = click.option(
        "--always-include", multiple=True, metavar="COLUMNS", help="Put in every model, with no penalty."
    )(preprocessing_options(command))
    command = click.option(
        "--robust", is_flag=True, default=None, help="Make gaps of wrong cells, and leave out outlying rows."
    )(command)
    command = click.option(
        "--whole-factors", is_flag=True, default=None, help="Take or leave a factor whole, and count it once."
    )(command)
    for setting, (kind, metavar, text) in reversed(_SETTINGS.items()):
        flag = f"--{setting.replace('_', '-')}"
        command = click.option(flag, type=kind, metavar=metavar, help=text)(command)
    methods = click.Choice(list(ENSEMBLES))
    return click.option("--method", type=methods, default="best-split", metavar="NAME", help="See above.")(
        command
    )


def given_settings(method: str, flags: dict[str, object]) -> dict[str, object]:
    """Return the settings that the user gave, all of which must apply to the method."""
    given = {setting: value for setting, value in flags.items() if value is not None}
    for setting in given:
        if setting not in ENSEMBLES[method].flags:
            takers = [name for name, other in ENSEMBLES.items() if setting in other.flags]
            raise SettingError(
                f"{spelt(setting)} applies to {enumerate_names(takers)}, and not to {method}. "
                "Leave it out, or change --method."
            )
    return given


def make_ensemble(
    method: str, settings: dict[str, object], response: "Response", **if_taken: object
) -> "EnsembleEstimator":
    """Return the unfitted estimator, with its settings and as many of the others as it takes."""
    model = build(method, response, ENSEMBLES)
    for setting in settings.keys() - model.get_params().keys():
        raise SettingError(
            f"{spelt(setting)} does not apply to {response.outcome.description}. Leave it out."
        )
    return model.set_params(**settings, **{k: v for k, v in if_taken.items() if k in model.get_params()})


def column_names(values: Sequence[str], columns: Sequence[str]) -> list[str] | None:
    """Return the columns that a repeated flag names or matches. Other text is for the estimator to refuse."""
    from sparsemble.io._tables.cells import NameIndex

    index = NameIndex(columns)

    def named(text: str) -> list[str]:
        found = index.expand(text) if len(index.matches(text)) <= 1 else []
        return [columns[j] for j in found] or [text.strip()]

    return [name for text in index.split(values) for name in named(text)] or None


def cutoff_options(command: Command) -> Command:
    """Add `--threshold`, `--horizon` and `--prevalence`."""
    command = click.option(
        "--prevalence",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        metavar="P",
        help="For two classes, the share of positives for the predictive values.  [default: the rows' own]",
    )(command)
    command = click.option(
        "--horizon",
        type=click.FloatRange(min=0),
        metavar="T",
        help="For a censored time, when to judge the risks.  [default: the median time]",
    )(command)
    return click.option(
        "--threshold",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        metavar="P",
        help="For classes, the probability for sensitivity and specificity.  [default: 0.5]",
    )(command)


def assessment_options(command: Command) -> Command:
    """Add the flags of an outer cross-validation, and pass on its settings as `judging`, or else None."""

    @click.option(
        "--folds", type=click.IntRange(min=2), default=5, metavar="K", help="Folds, to tune and to assess."
    )
    @repeats_option
    @cutoff_options
    @click.option("--no-assess", is_flag=True, help="Skip the outer cross-validation.")
    @functools.wraps(command)
    def run(repeats: int | None, no_assess: bool, **options: Any) -> None:
        cutoffs = {name: options.pop(name) for name in ("threshold", "horizon", "prevalence")}
        others = {
            "repeats": repeats,
            "by": options["source"].roles.get("by"),
            "block": options.get("blocks") or None,
        }
        for flag in (flag for flag, value in (others | cutoffs).items() if no_assess and value is not None):
            raise SettingError(f"--{flag} needs the outer cross-validation. Drop it, or drop --no-assess.")
        command(
            judging=None if no_assess else {"cv": options["folds"], "n_repeats": repeats, **cutoffs},
            **options,
        )

    return run
