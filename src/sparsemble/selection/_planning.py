"""How large the subsets may be, and how many are needed."""

import math
from bisect import bisect_left

from scipy.special import bdtr

from sparsemble._settings import check_choice, check_integer, check_number
from sparsemble.exceptions import SettingError

_METHODS = ("exact", "chernoff")


def risk_of_few_rows(
    n_samples: int,
    subset_size: int,
    missing_rate: float,
    *,
    min_rows: int | None = None,
    method: str = "exact",
) -> float:
    """Return the probability that a subset of variables has too few complete rows.

    If cells are missing independently, the number of complete rows is binomial with `n_samples` trials
    and probability ``(1 - missing_rate) ** subset_size``.

    Parameters
    ----------
    n_samples : int
        The number of rows.
    subset_size : int
        The number of variables in a subset.
    missing_rate : float
        The probability that one cell is missing.
    min_rows : int, optional
        The number of complete rows wanted. By default `subset_size`.
    method : {"exact", "chernoff"}, default="exact"
        The binomial tail, or Chernoff's upper bound on it, which needs `min_rows` to be at most the
        expected number of complete rows.

    Returns
    -------
    float
    """
    size = check_integer("subset_size", subset_size)
    complete = (1 - check_number("missing_rate", missing_rate, high=1)) ** size
    wanted = size if min_rows is None else check_integer("min_rows", min_rows)
    return _lower_tail(wanted, check_integer("n_samples", n_samples), complete, method, "complete rows")


def risk_of_few_draws(
    n_features: int, subset_size: int, n_subsets: int, *, min_draws: int = 100, method: str = "exact"
) -> float:
    """Return an upper bound on the probability that some variable is in too few subsets.

    With independent subsets a variable's count is binomial, with `n_subsets` trials and probability
    ``subset_size / n_features``. The bound is `n_features` times its tail, and at most 1.

    Parameters
    ----------
    n_features : int
        The number of variables.
    subset_size : int
        The number of variables in a subset.
    n_subsets : int
        The number of subsets.
    min_draws : int, default=100
        The number of subsets wanted for each variable.
    method : {"exact", "chernoff"}, default="exact"
        The binomial tail, or Chernoff's upper bound on it, which needs `min_draws` to be at most the
        expected count.

    Returns
    -------
    float
    """
    share = (
        check_integer("subset_size", subset_size, high=check_integer("n_features", n_features)) / n_features
    )
    wanted, trials = check_integer("min_draws", min_draws), check_integer("n_subsets", n_subsets)
    return min(n_features * _lower_tail(wanted, trials, share, method, "draws of each variable"), 1.0)


def plan_subset_size(
    n_samples: int, missing_rate: float, *, rows_per_variable: int = 1, max_size: int = 10, risk: float = 0.05
) -> int:
    """Return the largest subset size that is likely to leave more complete rows than it needs.

    Parameters
    ----------
    n_samples : int
        The number of rows.
    missing_rate : float
        The probability that one cell is missing.
    rows_per_variable : int, default=1
        A subset of k variables needs more than this times k complete rows. Knockoffs need 2.
    max_size : int, default=10
        The largest size considered.
    risk : float, default=0.05
        The accepted probability of too few rows, by `risk_of_few_rows`.

    Returns
    -------
    int
        The size, which is 1 if none is safe.
    """
    check_number("risk", risk, high=1, strict=True)
    check_integer("rows_per_variable", rows_per_variable)

    def is_unsafe(size: int) -> bool:
        return risk_of_few_rows(n_samples, size, missing_rate, min_rows=rows_per_variable * size + 1) > risk

    return max(bisect_left(range(1, check_integer("max_size", max_size) + 1), True, key=is_unsafe), 1)


def plan_n_subsets(n_features: int, subset_size: int, *, min_draws: int = 100, risk: float = 0.05) -> int:
    """Return the fewest subsets with which every variable is likely to be drawn often enough.

    Parameters
    ----------
    n_features : int
        The number of variables.
    subset_size : int
        The number of variables in a subset.
    min_draws : int, default=100
        The number of subsets wanted for each variable.
    risk : float, default=0.05
        The accepted probability that some variable has fewer, by `risk_of_few_draws`.

    Returns
    -------
    int
    """
    check_number("risk", risk, high=1, strict=True)

    def is_enough(n_subsets: int) -> bool:
        return risk_of_few_draws(n_features, subset_size, n_subsets, min_draws=min_draws) <= risk

    high = 1
    while not is_enough(high):
        high *= 2
    return 1 + bisect_left(range(1, high), True, key=is_enough)


def _lower_tail(wanted: int, trials: int, chance: float, method: str, what: str) -> float:
    """Return the probability that a binomial count is below `wanted`, or a bound on it."""
    if check_choice("method", method, _METHODS) == "exact":
        return 1.0 if wanted > trials else float(bdtr(wanted - 1, trials, chance))
    mean = trials * chance
    if wanted > mean * (1 + 1e-12):
        raise SettingError(
            f"Chernoff's bound holds only up to the expected number of {what}, {mean:.3g}, and {wanted} "
            "are wanted. Use method='exact'."
        )
    return math.exp(-((1 - wanted / mean) ** 2) * mean / 2)
