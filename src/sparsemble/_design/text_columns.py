"""What a column of text is: numbers with strays, dates, identifiers, free text or a factor.

Files and data frames are judged by the same rules. Each function takes a column's observed cells.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

MAX_LEVELS = 1000
# Up to this many different values are taken as levels, however few rows hold each.
_FEW_LEVELS = 10

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = (
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d)|(?:19|20)\d\d-[01]\d"
    rf"|\d\d?\.?[- /]?{_MONTH}[- /,]*\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[+-]\d\d:?\d\d))?"
_DATE = re.compile(rf"{_DAY}(?:[ t]{_TIME})?|{_TIME}", re.IGNORECASE)
# A number with a bound, a currency, brackets or a unit around it: "<0.05", "$3", "(1.2)", "5 mg".
_DRESSED_NUMBER = re.compile(r"[<>=\u2264\u2265~($€£¥ +-]*[.,]?\d[\d.,' ]*+\)?([^\d_]{0,12})")


def are_dates(labels: Sequence[str]) -> bool:
    """Return whether most cells are dates or times."""
    return 2 * sum(count for label, count in Counter(labels).items() if _DATE.fullmatch(label)) > len(labels)


def are_meant_as_numbers(numbers: Collection[float], others: Sequence[str]) -> bool:
    """Return whether cells that are not all numbers are measurements, which must not become a factor."""
    distinct = set(others)
    if not len(numbers) and are_dates(others):
        return False
    if len(numbers) >= len(others) or len(set(numbers)) > max(len(distinct), 2):
        return True
    units = {label: match[1].strip() for label in distinct if (match := _DRESSED_NUMBER.fullmatch(label))}
    dressed = sum(label in units for label in others)
    if 2 * (len(numbers) + dressed) < len(numbers) + len(others):
        return False
    if len(numbers) and dressed:
        return True
    # A few doses, such as "5 mg" and "10 mg", make a fair factor.
    is_varied = len(units) > _FEW_LEVELS or 2 * len(units) > len(others)
    return is_varied and len(set(units.values()) - {"-"}) <= 1


def why_not_a_factor(labels: Sequence[str]) -> str | None:
    """Return why text that is not numeric cannot serve as a factor, if it cannot."""
    n_levels = len(set(labels))
    if are_dates(labels):
        return "holds dates or times"
    if n_levels == len(labels):
        return "is text with no repeats"
    if n_levels > _FEW_LEVELS and 2 * n_levels > len(labels):
        return "is free text, with few repeats"
    return None
