"""Which column of a censored time is the event, and which of its codes marks one."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._outcomes.advice import says_no_event
from sparsemble._outcomes.vectors import as_numbers, as_vector, columns_of, find_label, match_label, refuse
from sparsemble._settings import list_names
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError


class EventColumn(NamedTuple):
    """Any name of the event's column, its one or two codes row by row, and the times beside them."""

    name: str
    marks: NDArray[Any]
    times: Floats
    # It is the boolean first field of a record array, which in scikit-survival is true for an event.
    is_first_field: bool

    @classmethod
    def of(cls, y: Any, known_name: str = "") -> Self:
        """Return the event and the times of a frame, a record array or a matrix."""
        (name, given_marks), (_, given_times) = _event_first(columns_of(y), known_name)
        times = as_numbers(as_vector(given_times, "time"), "time")
        refuse(times < 0, times, "The time is negative", "Count times from the start of follow-up.")
        if len(codes := pd.unique(marks := as_vector(given_marks, "event"))) > 2:
            raise DataError(
                f"The event has {len(codes):,} values: {list_names(codes)}, and needs two. Competing events "
                "are not modelled, and counting them as censored overstates the risk. Join them in one "
                "event, such as relapse or death, and merge any codes that only mean the end of follow-up."
            )
        is_record = isinstance(y, np.ndarray) and y.dtype.names is not None
        return cls(name, marks, times, is_record and y.dtype[0].kind == "b")

    @property
    def codes(self) -> NDArray[Any]:
        """The different marks."""
        return pd.unique(self.marks)

    def events(self, label: Any) -> Floats:
        """Return 1 for the rows that have this code."""
        same = [code for code in self.codes.tolist() if _is_same(code, label)]
        return np.isin(self.marks, same).astype(np.float64)

    def label(self, positive: Any) -> Any:
        """Return the code that marks an event: `positive`, or else 1 if nothing else could be meant."""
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
        unseen = [code for code in self.codes.tolist() if not any(_is_same(code, one) for one in known)]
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
        is_renamed, was_reversed = self.name and self.name.casefold() != name.casefold(), _is_same(label, 0)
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


def _is_indicator(values: Any) -> bool:
    return set(pd.Series(np.asarray(values)).dropna().unique()) <= {0, 1}


def _is_same(code: Any, other: Any) -> bool:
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
        "'time'. Give y as a record array or data frame of those or, on the command line, add --event."
    )
