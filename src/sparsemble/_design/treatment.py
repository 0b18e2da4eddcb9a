"""A trial's treatment: which arm is the treated one, and the terms by which variables modify its effect."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from sparsemble._design.encoding import Encoding
from sparsemble._design.pipeline import Pipeline, Step
from sparsemble._design.transforms import TimesTreatment
from sparsemble._outcomes.vectors import match_label
from sparsemble._settings import list_names, spelt, suggest
from sparsemble._text import level_label
from sparsemble.exceptions import DataError, SettingError

_CONTROL = re.compile(
    r"(?i)0|false|no?|none|controls?|ctrl|placebo|sham|vehicle|untreated|obs(ervation)?|soc"
    r"|(standard|usual)([ _-](of[ _-])?care)?"
)


def split_treatment(setting: object, names: tuple[str, ...]) -> tuple[int, str | None]:
    """Return the variable, and any label of the treated arm, in ``COLUMN`` or ``COLUMN=LABEL``."""
    if isinstance(setting, int | np.integer) and 0 <= setting < len(names):
        return int(setting), None
    text = str(setting)
    name, label = (text, None) if text in names or "=" not in text else text.rsplit("=", 1)
    if name not in names:
        raise SettingError(
            f"{spelt('treatment')} names {name!r}, which is not a predictor. {suggest(name, names)}"
        )
    return names.index(name), label


def with_treatment(encoding: Encoding, frame: pd.DataFrame, setting: object) -> Encoding:
    """Return the encoding with modifiers, in which the treatment is a factor: control, then treated."""
    variable, label = split_treatment(setting, encoding.names)
    name, values = encoding.names[variable], frame.iloc[:, variable]
    if n_gaps := int(values.isna().sum()):
        raise DataError(
            f"The treatment {name!r} is missing in {n_gaps:,} rows. Fill it in, or drop those rows."
        )
    if len(arms := list(dict.fromkeys(map(level_label, values.tolist())))) != 2:
        remedy = "Add the rows of the other arm." if len(arms) < 2 else "Keep the rows of two arms."
        raise DataError(
            f"The treatment {name!r} needs two arms, and has {len(arms)}: {list_names(arms)}. {remedy}"
        )
    controls = [k for k, arm in enumerate(arms) if _CONTROL.fullmatch(arm)]
    treated = (
        match_label(label, np.array(arms))
        if label is not None
        else 1 - controls[0]
        if len(controls) == 1
        else None
    )
    if treated is None:
        raise SettingError(
            f"Which arm of {name!r}, {arms[0]!r} or {arms[1]!r}, is the treated one? Give "
            f"{spelt('treatment')} as {f'{name}={arms[1]}'!r} or {f'{name}={arms[0]}'!r}."
        )
    levels = {**encoding.levels, variable: (arms[1 - treated], arms[treated])}
    return replace(encoding, levels=dict(sorted(levels.items()))).with_modifiers(variable)


def with_modifier_step(pipeline: Pipeline, encoding: Encoding) -> Pipeline:
    """Return a pipeline of the table's own columns with a last step that makes any modifiers."""
    if encoding.treatment is None:
        return pipeline
    columns = np.argsort(encoding.inputs.owners == encoding.treatment, kind="stable")
    return Pipeline(
        (*pipeline.steps, Step(TimesTreatment(), columns, first_term=len(columns))), encoding.column_names
    )
