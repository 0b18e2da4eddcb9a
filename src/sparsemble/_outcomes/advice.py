"""The signs that a response is of another kind than it was read as, and what to advise then."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sparsemble._settings import list_names
from sparsemble._typing import Floats

_MOST_CODES = 10
_WORD = r"(?:.*[^a-z])?(?:{})(?:[^a-z].*)?"
_TIME = re.compile(
    _WORD.format(
        r"(?:fu|surv|survival|os|pfs|dfs|rfs)[ _.-]?(?:time|days|months|years)|follow[ _.-]?up"
        r"|(?:time|days|months|years)[ _.-]?to|tte"
    )
    + r"|time|survival",
    re.IGNORECASE,
)
_PERIOD = re.compile(_WORD.format(r"time|days|weeks|months|years|duration|t"), re.IGNORECASE)
_EVENT = re.compile(
    _WORD.format(
        r"event|status|death|dead|died|deceased|alive|censor|censored|cens|cnsr|relapse|recurrence|os|pfs|dfs"
    ),
    re.IGNORECASE,
)
_NO_EVENT = re.compile(
    r"(?<!un)cens(?:or|ur|\b)|cnsr|zensi|alive|living|\bsurviv(?:e[ds]?|ors?|ing)\b|free(?: flag| fl| yn)?$"
    r"|\b(?:non?event|ongoing|retained)\b"
)
_NEGATION = re.compile(r"^(?:is |has |had )?(?:no|not|non|never|without) \w")


@dataclass(frozen=True)
class Advice:
    """What is amiss, its remedy in Python and in a command, and any predictors that it involves."""

    problem: str
    remedy: str
    command_remedy: str
    columns: tuple[str, ...] = ()


def says_no_event(name: str) -> bool:
    """Return whether a column's name suggests that 1 marks the rows without the event."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    return bool(_NO_EVENT.search(words)) != bool(_NEGATION.search(words))


def follow_up_time(event: str, names: Iterable[str]) -> list[Advice]:
    """Question two classes if a predictor reads as the time for which one of them was awaited."""
    if _EVENT.fullmatch(event):
        times = tuple(name for name in names if _TIME.fullmatch(name) or _PERIOD.fullmatch(name))
    else:
        times = tuple(name for name in names if _TIME.fullmatch(name) and name.lower() != "time")
    if not times:
        return []
    problem = (
        f"{list_names(times)} looks like the follow-up time of {event!r}, which is a likely leak: an event "
        "ends the follow-up, so the time would lead the model and is not known in advance."
    )
    remedy = "Pass the event and the time to BestSplitSurvivalCV, or take the time out of X."
    return [Advice(problem, remedy, f"Give --target {times[0]!r} --event {event!r}, or --drop it.", times)]


def censoring_event(time: str, names: Iterable[str]) -> list[Advice]:
    """Question a number if it reads as a time, and a predictor as the event at its end."""
    if not _TIME.fullmatch(time) or not (events := tuple(name for name in names if _EVENT.fullmatch(name))):
        return []
    problem = (
        f"{time!r} looks like a censored time, and {list_names(events)} like its event. Least squares would "
        "take the end of follow-up for an event, and the event would leak the time."
    )
    remedy = "Pass the event and the time to BestSplitSurvivalCV."
    return [Advice(problem, remedy, f"Add --event {events[0]!r}.", events)]


def coded_classes(target: str, values: Floats) -> list[Advice]:
    """Question a number that takes only a few small steps."""
    codes = np.unique(values)
    if (codes % 1).any() or np.ptp(codes) >= _MOST_CODES or not 2 < len(codes) <= len(values) / 4:
        return []
    problem = (
        f"{target!r} has only the values {', '.join(f'{code:g}' for code in codes)}, and is modelled as an "
        "amount. That is wrong if they are codes of classes."
    )
    return [Advice(problem, "If so, use a classifier.", "If so, add --family multinomial.")]


def skewed_amount(target: str, values: Floats) -> list[Advice]:
    """Question a number whose upper tail is long throughout, so that a normal fit would go below 0."""
    least, low, middle, high = np.quantile(values, [0, 0.1, 0.5, 0.9])
    if least < 0 or high - middle <= 2.5 * (middle - low) or values.std() <= 0.8 * values.mean():
        return []
    family = "gamma" if least > 0 and (values % 1).any() else "poisson"
    problem = (
        f"{target!r} is never negative and very skewed. Its few largest values would decide a least squares "
        "fit, which may predict below 0."
    )
    remedy = "Model its logarithm, or"
    return [Advice(problem, f"{remedy} set family={family!r}.", f"{remedy} add --family {family}.")]
