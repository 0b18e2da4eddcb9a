"""Names, counts and figures as people read them, in a terminal, a plot or a page."""

import math
import unicodedata
from collections.abc import Sequence

# Controls, halves of a character, line breaks, and invisible marks such as those that reverse the text.
_ACTIVE = {"Cc", "Cs", "Zl", "Zp", "Cf"}
# These are part of the spelling of Persian and of Indic scripts.
_JOINERS = "\u200c\u200d"


def printable(text: str) -> str:
    """Return text with its control characters spelt out, so that nothing can act on them."""
    return "".join(
        repr(c)[1:-1] if unicodedata.category(c) in _ACTIVE and c not in _JOINERS else c for c in text
    )


def level_label(value: object) -> str:
    """Return the text of a level. A gap turns whole numbers into floats, so 1.0 is the level 1."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    # A no-break space looks like any other.
    return unicodedata.normalize("NFC", str(value).strip()).replace("\u00a0", " ").replace("\u202f", " ")


def count(number: int, noun: str) -> str:
    """Return ``1 row`` or ``2,000 rows``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float, digits: int = 3) -> str:
    """Return a number to a few significant digits, with no exponent unless it is extreme. NaN is empty."""
    if math.isnan(value):
        return ""
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits}g}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def percent(share: float) -> str:
    """Return a share as a whole percentage, which is 0% or 100% only if that is exact."""
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "<1%" if share < 0.01 else ">99%"
    return f"{share:.0%}"


def enumerate_names(names: Sequence[str], most: int = 5) -> str:
    """Return ``a, b and c``, or the first few and a count of the rest."""
    items = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else list(names)
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
