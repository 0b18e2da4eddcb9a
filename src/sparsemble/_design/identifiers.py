"""Telling a column that names the subjects from one that describes them."""

import re

import pandas as pd
from numpy.typing import ArrayLike

# Up to this many values, as of a `site_id`, make a fair factor.
FEW_SUBJECTS = 10

_ID_NAME = re.compile(
    r"(?i:(?:.*[ _.-])?(?:id|identifier)|(?:sample|subject|patient|specimen|participant|row)"
    r"(?:[ _.-]?(?:id|name|names|no\.?|number))?)|.*[a-z]I[Dd]"
)
# PLINK's and CDISC's names, and more words for a subject. Each may mean something else, so it counts
# only together with the values.
_SUBJECT_NAME = re.compile(
    r"(?i:[fips]id|eid|u?subj(?:id)?|ptid|mrn"
    r"|(?:animal|mouse|rat|donor|person|individual|participant|patient|subject)"
    r"(?:[ _.-]?(?:id|code|no\.?|nr|num|number))?)"
)


def has_id_name(name: str) -> bool:
    """Return whether a name is one that people give to identifiers, such as "id" or "Sample name"."""
    return bool(_ID_NAME.fullmatch(name))


def is_identifier(name: str, values: ArrayLike) -> bool:
    """Return whether a column has an identifier's name and many values, which are text or whole numbers."""
    return is_named_as_identifier(name) and _n_labels(values) > FEW_SUBJECTS


def may_name_subjects(name: str, values: ArrayLike) -> bool:
    """Return whether a column is an identifier, or has a subject's name and over three values."""
    return is_named_as_identifier(name) and _n_labels(values) > (
        3 if _SUBJECT_NAME.fullmatch(name) else FEW_SUBJECTS
    )


def identifier_columns(frame: pd.DataFrame) -> list[str]:
    """Return the names of a frame's identifiers."""
    return [
        name for name in frame.columns if is_named_as_identifier(name) and is_identifier(name, frame[name])
    ]


def is_named_as_identifier(name: str) -> bool:
    """Return whether a name would make a column an identifier, if its values agreed."""
    return has_id_name(name) or bool(_SUBJECT_NAME.fullmatch(name))


def _n_labels(values: ArrayLike) -> int:
    observed = pd.Series(values).dropna()
    return 0 if observed.dtype.kind == "f" and (observed % 1 != 0).any() else int(observed.nunique())
