"""The few variables whose lines and curves best imitate a reference's scores.

The search is by weighted least squares. It selects forward, prunes, and
exchanges one member at a time until nothing gains.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from sparsemble._typing import Floats, Ints

# What is left of a unit column beside the members, below which it adds only rounding error.
_COLLINEAR = 1e-9
_LEAST_GAIN = 1e-9
_MOST_PASSES, _SURPLUS = 20, 7


class Option(NamedTuple):
    """One way for a variable to enter: its terms, and what they must take off the logarithm of the error."""

    variable: int
    terms: Ints
    price: float = 0.0


class PanelSearch:
    """Minimises ``log(noise + mean squared distance from the targets)`` plus the members' prices.

    A panel is a list of positions among the options, of which each variable may have one.
    """

    def __init__(
        self,
        terms: Floats,
        targets: Floats,
        weights: Floats,
        forced: Ints,
        options: Sequence[Option],
        noise: float,
    ) -> None:
        """Take rows x terms values and K x rows targets. The `forced` terms are in every panel."""
        self._terms, self._forced, roots = terms, forced, np.sqrt(weights)[:, np.newaxis]
        base = _orthonormal(np.column_stack([np.ones(len(terms)), terms[:, forced]]) * roots)
        Z, targets = terms * roots, targets.T * roots
        before = np.einsum("ij,ij->j", Z, Z)
        Z -= base @ (base.T @ Z)
        after = np.einsum("ij,ij->j", Z, Z)
        Z *= np.where(after > 1e-20 * before, after, np.inf) ** -0.5
        self._Z, self._targets, self.options, self._noise = (
            Z,
            targets - base @ (base.T @ targets),
            options,
            noise,
        )
        self._total, self._with_targets = float(np.sum(self._targets**2)), Z.T @ self._targets
        self._variables = np.array([option.variable for option in options], dtype=np.int64)
        self._prices = np.array([option.price for option in options])
        self._products = cache(lambda position: Z[:, options[position].terms].T @ Z)

    @cached_property
    def _by_width(self) -> list[tuple[Ints, Ints, Floats]]:
        """The positions of the options of each width, their terms, and those terms' inner products."""
        positions = defaultdict(list)
        for position, option in enumerate(self.options):
            positions[len(option.terms)].append(position)
        groups = [
            (np.array(own), np.array([self.options[k].terms for k in own])) for own in positions.values()
        ]
        return [(own, terms, self._Z.T[terms] @ self._Z.T[terms].mT) for own, terms in groups]

    def _projected(self, panel: Sequence[int]) -> tuple[Floats, Floats]:
        """Return every term, and the targets, in an orthonormal basis of the panel's terms."""
        if not panel:
            return np.empty((0, self._Z.shape[1])), np.empty((0, self._targets.shape[1]))
        products = np.vstack([self._products(position) for position in panel])
        own = np.concatenate([self.options[position].terms for position in panel])
        lengths, axes = np.linalg.eigh(products[:, own])
        whitening = (axes / np.sqrt(np.where(lengths > _COLLINEAR, lengths, np.inf))).T
        return whitening @ products, whitening @ self._with_targets[own]

    def _criterion(self, explained: Floats | float) -> Floats:
        return np.log(self._noise + np.maximum(self._total - explained, 0) + 1e-300)

    def criterion(self, panel: Sequence[int]) -> float:
        """Return what the search minimises."""
        return float(
            self._criterion(np.sum(self._projected(panel)[1] ** 2)) + self._prices[list(panel)].sum()
        )

    def distance(self, panel: Sequence[int]) -> float:
        """Return the mean squared distance of a panel's fit from the targets."""
        return self._total - float(np.sum(self._projected(panel)[1] ** 2))

    def terms_of(self, panel: Sequence[int]) -> Floats:
        """Return the values of the forced terms and the panel's."""
        return self._terms[
            :, [*self._forced, *(term for position in panel for term in self.options[position].terms)]
        ]

    def residuals(self, panel: Sequence[int]) -> Floats:
        """Return the weighted rows x K parts of the targets that a panel misses."""
        own = self._Z[:, [term for position in panel for term in self.options[position].terms]]
        basis = _orthonormal(own)
        return self._targets - basis @ (basis.T @ self._targets)

    def with_each(self, panel: Sequence[int], barred: Collection[int] = ()) -> Floats:
        """Return the criterion of the panel with each option added. It is infinite if that cannot help."""
        terms, targets = self._projected(panel)
        left, gains = self._with_targets - terms.T @ targets, np.zeros(len(self.options))
        for positions, own, products in self._by_width:
            if own.shape[1] == 1:
                rest = products[:, 0, 0] - np.einsum("ij,ij->j", terms, terms)[own[:, 0]]
                gains[positions] = np.sum(left[own[:, 0]] ** 2, axis=1) / np.where(
                    rest > _COLLINEAR, rest, np.inf
                )
            else:
                rest = products - terms.T[own] @ terms.T[own].mT + _COLLINEAR * np.eye(own.shape[1])
                gains[positions] = np.sum(left[own] * np.linalg.solve(rest, left[own]), axis=(1, 2))
        criteria = (
            self._criterion(np.sum(targets**2) + gains) + self._prices + self._prices[list(panel)].sum()
        )
        is_taken = np.isin(self._variables, [*self._variables[list(panel)], *barred])
        return np.where(is_taken | (gains <= _LEAST_GAIN * (self._noise + self._total)), np.inf, criteria)

    def forward(self, barred: Collection[int] = ()) -> Iterator[list[int]]:
        """Yield the panels of 0, 1, 2 and more variables that forward selection gives, while any can help."""
        panel: list[int] = []
        yield panel
        while np.isfinite(criteria := self.with_each(panel, barred)).any():
            yield (panel := [*panel, int(criteria.argmin())])

    def exchanged(self, panel: Sequence[int], barred: Collection[int] = ()) -> list[int]:
        """Return the panel once no exchange of one member, for any option, lowers the criterion."""
        panel, best, unchanged = list(panel), self.criterion(panel), 0
        for _ in range(_MOST_PASSES * len(panel)):
            member, *rest = panel
            criteria = self.with_each(rest, barred)
            if criteria.min() < best - _LEAST_GAIN and criteria.argmin() != member:
                member, best, unchanged = int(criteria.argmin()), float(criteria.min()), 0
            panel, unchanged = [*rest, member], unchanged + 1
            if unchanged == len(panel):
                break
        return panel

    def best(self, size: int, barred: Collection[int] = ()) -> list[int]:
        """Return the better of the panels that exchanges reach from below and from above.

        Variables that only work together, as wavelengths do, are found by pruning a larger panel.
        """
        nested = list(islice(self.forward(barred), size + _SURPLUS + 1 if size else 1))
        pruned = self.exchanged(nested[-1], barred)
        while len(pruned) > size:
            pruned = min(([other for other in pruned if other != one] for one in pruned), key=self.criterion)
        starts = nested[: size + 1][-1], pruned
        return min((self.exchanged(start, barred) for start in starts), key=self.criterion)

    def stand_ins(self, panel: Sequence[int], member: int) -> dict[int, float]:
        """Return other variables, best first, with the share of a member's gain that each would give."""
        rest = [position for position in panel if position != member]
        without = self.criterion(rest)
        gains = without - self.with_each(rest, [self.options[member].variable]) + self._prices
        own = without - self.criterion(panel) + self._prices[member]
        shares: dict[int, float] = {}
        for position in np.argsort(-gains)[: min(np.count_nonzero(gains > 0), 10)] if own > 0 else ():
            shares.setdefault(self.options[position].variable, float(gains[position] / own))
        return shares


def _orthonormal(columns: Floats) -> Floats:
    """Return a basis of the columns' span."""
    left, lengths, _ = np.linalg.svd(columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300), False)
    return left[:, lengths > 1e-10]
