"""Which columns of a censored time are its event and its entry, and what the event's codes mark."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._outcomes.advice import says_no_event
from sparsemble._outcomes.vectors import as_numbers, as_vector, columns_of, find_label, match_label, refuse
from sparsemble._settings import list_names
from sparsemble._text import count
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError, SparsembleWarning

# The columns that y may have beside the event and the time.
FURTHER_COLUMNS = ("entry", "cause", "censored")


class EventColumn(NamedTuple):
    """Any name of the event's column, its codes row by row, and the times beside them."""

    name: str
    marks: NDArray[Any]
    times: Floats
    # It is the boolean first field of a record array, which in scikit-survival is true for an event.
    is_first_field: bool
    entries: Floats | None
    # Among competing events, the code of the one to report, and any that are said to mark censored times.
    cause: Any
    censored: list[Any]

    @classmethod
    def of(cls, y: Any, known_name: str = "") -> Self:
        """Return the event and the times of a frame, a record array or a matrix."""
        columns = columns_of(y)
        further = {name: values for name, values in columns if name in FURTHER_COLUMNS and len(columns) > 2}
        # Some call the event itself by one of those names.
        if len(columns) - len(further) < 2:
            further.pop("censored" if "censored" in further else "cause", None)
        pair = [column for column in columns if column[0] not in further]
        (name, given_marks), (_, given_times) = _event_first(pair, known_name)
        times = as_numbers(as_vector(given_times, "time"), "time")
        refuse(times < 0, times, "The time is negative", "Count times from the start of follow-up.")
        entries = _read_entries(further["entry"], times) if "entry" in further else None
        cause, censored = (_only_value(further, name) for name in ("cause", "censored"))
        is_record = isinstance(y, np.ndarray) and y.dtype.names is not None
        marks, censored = (
            as_vector(given_marks, "event"),
            [] if censored is None else np.ravel(censored).tolist(),
        )
        return cls(name, marks, times, is_record and y.dtype[0].kind == "b", entries, cause, censored)

    @property
    def codes(self) -> NDArray[Any]:
        """The different marks."""
        return pd.unique(self.marks)

    def events(self, label: Any) -> Floats:
        """Return 1 for the rows that have this code."""
        same = [code for code in self.codes.tolist() if is_same_code(code, label)]
        return np.isin(self.marks, same).astype(np.float64)

    def label(self, positive: Any) -> Any:
        """Return the code that marks an event: `positive`, or else 1 if nothing else could be meant."""
        if len(self.codes) > 2:
            raise DataError(
                f"The event has {len(self.codes):,} values: {list_names(self.codes)}. If some are competing "
                "events, counting them as censored would overstate the risk. Name the one to report with "
                "--cause VALUE or, in Python, in a column 'cause' of y."
            )
        if positive is not None:
            return self.codes[find_label(positive, self.codes)]
        if not _is_indicator(self.codes):
            raise DataError(
                f"The event has the values {list_names(self.codes)}. Give 1 or true for an event and 0 or "
                "false for a censored time or, on the command line, name the event's value with --positive."
            )
        if self._may_mark_censoring:
            raise DataError(
                f"A 1 or true in {self.name!r} could mark either a censored time or an event. If it marks a "
                "censored time, add --positive 0 on the command line; if an event, --positive 1. In Python, "
                "give a column named 'event', in which 1 is an event."
            )
        return 1

    def label_as_in_training(self, name: str, label: Any, codes: list[Any]) -> Any:
        """Return the code that marks an event, given training's name, label and codes, or refuse to guess.

        Where training's codes are not known, any one other may stand beside its label.
        """
        known, is_indicator = codes or ([0, 1] if label is None else [label]), _is_indicator(self.codes)
        label = 1 if label is None else label
        unseen = [code for code in self.codes.tolist() if not any(is_same_code(code, one) for one in known)]
        if unseen and is_indicator and (self.name == "event" != name or self.is_first_field):
            return self.label(None)
        remedy = (
            "as in training, or give validate the event's code here with --positive (in Python, positive=)."
        )
        if len(unseen) > (len(known) == 1 and not codes):
            raise DataError(
                f"The event has codes that the model never saw: {list_names(unseen)}. In training, "
                f"{str(label)!r} marked an event. Code it {remedy}"
            )
        # Unlike a word, 0 or 1 takes its meaning from the column's name.
        is_renamed, was_reversed = (
            self.name and self.name.casefold() != name.casefold(),
            is_same_code(label, 0),
        )
        if is_renamed and is_indicator and ((name and was_reversed) or self._may_mark_censoring):
            raise DataError(
                f"In training, {str(label)!r} in {name or 'event'!r} marked an event, and in {self.name!r} "
                f"it may mark a censored time. Name and code the column {remedy}"
            )
        return label

    @property
    def _may_mark_censoring(self) -> bool:
        # The data sets of scikit-survival give these names to the event.
        is_theirs = self.is_first_field and self.name in ("cens", "censor", "censor_d")
        return says_no_event(self.name) and not is_theirs


def censored_times(times: pd.Series, events: pd.Series, **further: Any) -> pd.DataFrame:
    """Return y from a table's columns, and those of the `FURTHER_COLUMNS` that are not None."""
    further = {name: values for name, values in further.items() if values is not None}
    name = (
        "event" if events.name in ("time", *further) or (further and events.name == "entry") else events.name
    )
    return pd.DataFrame({name: events, "time": times} | further)


def _read_entries(given: Any, times: Floats) -> Floats:
    entries = as_numbers(as_vector(given, "time of entry"), "time of entry")
    remedy = "Count the entry and the exit from one origin, in one unit, as with the ages at both."
    refuse(entries < 0, entries, "The time of entry is negative", remedy)
    refuse(entries > times, entries, "The entry comes after the exit", remedy)
    if (is_empty := entries == times).all():
        raise DataError(f"Every row enters at the time of its exit. {remedy}")
    if is_empty.any():
        warnings.warn(
            f"Left out {count(is_empty.sum(), 'row')} whose entry is the exit, with no time at risk. To keep "
            "an event on the day of entry, add half a day to its time.",
            SparsembleWarning,
            stacklevel=7,
        )
    return entries


def _only_value(columns: dict[str, Any], name: str) -> Any:
    if name not in columns:
        return None
    if len(values := pd.Series(columns[name]).drop_duplicates().tolist()) != 1:
        raise DataError(
            f"The column {name!r} of y names a code of the column 'event', so it should hold one value in "
            f"every row, as from y.assign({name}=VALUE)."
        )
    return values[0]


def _is_indicator(values: Any) -> bool:
    return set(pd.Series(np.asarray(values)).dropna().unique()) <= {0, 1}


def is_same_code(code: Any, other: Any) -> bool:
    return match_label(other, np.array([code], dtype=object)) is not None


def _event_first(columns: list[tuple[str, Any]], known_name: str) -> list[tuple[str, Any]]:
    """Tell the two columns apart by name, then by type, then by their values."""
    if len(columns) == 2:
        for is_event in (
            lambda name, _: name == (known_name or None),
            lambda name, _: name.lower() == "event",
            lambda name, _: name.lower() != "time",
            lambda _, values: np.asarray(values).dtype == bool,
            lambda _, values: _is_indicator(values),
        ):
            first, second = (is_event(*column) for column in columns)
            if first != second:
                return columns if first else columns[::-1]
    raise DataError(
        "A censored time needs two columns: 'event', which is 1 for an event and 0 for a censored time, and "
        "'time'. Give y as a record array or data frame of those, with any 'entry' and 'cause', or on the "
        "command line add --event."
    )
