"""The few variables whose lines and curves best imitate a reference's scores.

The search is by weighted least squares. It selects forward, prunes, and
exchanges one member at a time until nothing gains.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from sparsemble._typing import Floats, Ints

# What is left of a unit column beside the members, below which it adds only rounding error.
_COLLINEAR = 1e-9
_LEAST_GAIN = 1e-9
_MOST_PASSES, _SURPLUS = 20, 7
# Sizes and rivals meet the same panels again, so this many of their criteria are kept.
_MOST_KEPT = 1 << 21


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
        self._products: dict[int, Floats] = {}
        self._extended: dict[frozenset[int], Floats] = {}
        self._best: dict[tuple[int, frozenset[int]], list[int]] = {}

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

    def _terms_by_all(self, panel: Sequence[int]) -> tuple[Floats, Ints]:
        """Return the products of a panel's terms with all the terms, and which terms those are."""
        if not panel:
            return np.empty((0, self._Z.shape[1])), np.empty(0, dtype=np.int64)
        for position in set(panel).difference(self._products):
            self._products[position] = self._Z[:, self.options[position].terms].T @ self._Z
        return (
            np.concatenate([self._products[position] for position in panel]),
            np.concatenate([self.options[position].terms for position in panel]),
        )

    def _explained(self, panel: Sequence[int]) -> float:
        products, own = self._terms_by_all(panel)
        return float(np.sum((_whitening(products[:, own]) @ self._with_targets[own]) ** 2))

    def _criterion(self, explained: Floats | float) -> Floats:
        return np.log(self._noise + np.maximum(self._total - explained, 0) + 1e-300)

    def criterion(self, panel: Sequence[int]) -> float:
        """Return what the search minimises."""
        return float(self._criterion(self._explained(panel)) + self._prices[list(panel)].sum())

    def distance(self, panel: Sequence[int]) -> float:
        """Return the mean squared distance of a panel's fit from the targets."""
        return self._total - self._explained(panel)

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
        if (key := frozenset(panel)) not in self._extended:
            if len(self._extended) * len(self.options) > _MOST_KEPT:
                self._extended.clear()
            self._extended[key] = self._with_each(sorted(key))
        criteria = self._extended[key]
        return np.where(np.isin(self._variables, list(barred)), np.inf, criteria) if barred else criteria

    def _with_each(self, panel: list[int]) -> Floats:
        products, own = self._terms_by_all(panel)
        whitening = _whitening(products[:, own])
        terms, targets = whitening @ products, whitening @ self._with_targets[own]
        left, gains = self._with_targets - terms.T @ targets, np.zeros(len(self.options))
        for positions, own, products in self._by_width:
            if own.shape[1] == 1:
                rest = products[:, 0, 0] - np.einsum("ij,ij->j", terms, terms)[own[:, 0]]
                gains[positions] = np.sum(left[own[:, 0]] ** 2, axis=1) / np.where(
                    rest > _COLLINEAR, rest, np.inf
                )
            else:
                spanned, sides = terms.T[own], left[own]
                rest = products - spanned @ spanned.mT + _COLLINEAR * np.eye(own.shape[1])
                gains[positions] = np.sum(sides * np.linalg.solve(rest, sides), axis=(1, 2))
        criteria = self._criterion(np.sum(targets**2) + gains) + self._prices + self._prices[panel].sum()
        is_taken = (self._variables == self._variables[panel, np.newaxis]).any(axis=0)
        criteria[is_taken | (gains <= _LEAST_GAIN * (self._noise + self._total))] = np.inf
        return criteria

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
        if (key := (size, frozenset(barred))) not in self._best:
            nested = list(islice(self.forward(barred), size + _SURPLUS + 1 if size else 1))
            pruned = self.exchanged(nested[-1], barred)
            while len(pruned) > size:
                del pruned[int(self._without_each(pruned).argmin())]
            starts = nested[: size + 1][-1], pruned
            self._best[key] = min((self.exchanged(start, barred) for start in starts), key=self.criterion)
        return list(self._best[key])

    def _without_each(self, panel: list[int]) -> Floats:
        """Return the criterion of the panel without each member, from one inverse."""
        products, own = self._terms_by_all(panel)
        inverse = np.linalg.inv(products[:, own] + _COLLINEAR * np.eye(len(own)))
        coefs, widths = inverse @ self._with_targets[own], [len(self.options[k].terms) for k in panel]
        members = np.repeat(np.arange(len(panel)), widths)
        # A member's loss is the Wald statistic of its terms.
        solved = np.linalg.solve(inverse * (members == members[:, np.newaxis]), coefs)
        losses, prices = np.bincount(members, np.sum(coefs * solved, axis=1)), self._prices[panel]
        return self._criterion(np.vdot(coefs, self._with_targets[own]) - losses) + prices.sum() - prices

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


def _whitening(gram: Floats) -> Floats:
    """Return what takes terms with these inner products to an orthonormal basis of their span."""
    lengths, axes = np.linalg.eigh(gram)
    return (axes / np.sqrt(np.where(lengths > _COLLINEAR, lengths, np.inf))).T


def _orthonormal(columns: Floats) -> Floats:
    """Return a basis of the columns' span."""
    left, lengths, _ = np.linalg.svd(columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300), False)
    return left[:, lengths > 1e-10]
