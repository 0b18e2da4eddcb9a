"""The members that suit a table, and the path of models that each one fits."""

from dataclasses import dataclass, replace

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._design.scaling import Scaling
from sparsemble._design.spectra import find_spectrum, wavelength_order
from sparsemble._design.views import SPECTRAL_VIEWS, VIEWS, Views
from sparsemble._solvers.best_split import tuning
from sparsemble._solvers.best_split.grid import SLIGHT_SHRINKAGES, Grid, automatic_grid
from sparsemble._solvers.blend.ridge import RIDGES
from sparsemble._typing import Floats, Ints

_N_MODELS = 5
# Among more columns than this, bends are found by chance, and cost a third of the time.
_MOST_BENT = 2000
_BEST_SPLIT = "best split"
# The methods that see each set of views.
_USUAL: dict[tuple[str, ...], tuple[str, ...]] = {
    ("values",): (_BEST_SPLIT, "ridge", "correlation ridge", "adaptive ridge"),
    ("quantiles",): (_BEST_SPLIT, "ridge", "correlation ridge", "adaptive ridge"),
    ("values", "quantiles"): (_BEST_SPLIT, "adaptive ridge"),
    ("quantiles", "bends"): (_BEST_SPLIT, "correlation ridge"),
}
_FOR_SPECTRA: dict[tuple[str, ...], tuple[str, ...]] = {
    ("values",): (_BEST_SPLIT, "ridge", "unscaled ridge", "adaptive ridge"),
    ("values", "quantiles"): (_BEST_SPLIT,),
    **{(name,): (_BEST_SPLIT, "unscaled ridge") for name in SPECTRAL_VIEWS},
}


@dataclass(frozen=True)
class Member:
    """A method, the views that it sees, and which terms those are."""

    method: str
    views: tuple[str, ...]
    terms: Ints
    # The same in every fold, although their rows differ.
    grid: Grid

    def path(self, problem: Problem, views: Views) -> LinearModels:
        """Return its cells and then the null model, in original units, given the problem of all the terms."""
        scaling, first, end = problem.x_scaling, self.terms[0], self.terms[-1] + 1
        own = replace(
            problem,
            # Most members see a run of terms, which needs no copy.
            X=problem.X[:, slice(first, end) if end - first == len(self.terms) else self.terms],
            forced=np.searchsorted(self.terms, problem.forced),
            x_scaling=Scaling(scaling.mean[self.terms], scaling.scale[self.terms]),
        )
        if self.method == _BEST_SPLIT:
            models = tuning.path(own, "swap", self.grid)
        else:
            models = RIDGES[self.method].path(own, self._scales(scaling.scale, views))
        return replace(own.in_original_units(models), columns=self.terms[models.columns])

    def _scales(self, scales: Floats, views: Views) -> Floats:
        """Return the spread of each wavelength, and for a term in any other unit a typical one."""
        span, scales = views.spans[self.views[0]], scales[self.terms]
        is_own = (span.start <= self.terms) & (self.terms < span.stop)
        is_wavelength = is_own & np.isin(views.owners[self.terms], views.spectrum)
        typical = np.sqrt(np.mean(scales[is_wavelength] ** 2)) if is_wavelength.any() else 1.0
        return np.where(is_wavelength, scales, typical)


def suited_to(data: TrainingData) -> tuple[Views, list[Member]]:
    """Return the views, not yet learnt, and the members. The response has no say in them."""
    X = data.X[rows := data.response.counted]
    order = wavelength_order(data.names)
    spectrum = order[find_spectrum(X.take(order, axis=1), data.response.weights[rows])]
    columns = dict.fromkeys(SPECTRAL_VIEWS, spectrum)
    # The quantiles of two values are those values over again, and a forced column stays a straight line.
    inner = (np.fmin.reduce(X) < X) & (np.fmax.reduce(X) > X)
    curved = np.setdiff1d(np.flatnonzero(inner.any(axis=0)), data.forced)
    bent = curved if len(curved) <= _MOST_BENT else curved[:0]
    columns |= {"values": np.arange(X.shape[1]), "quantiles": curved, "bends": bent}

    plan = _FOR_SPECTRA if len(columns["snv"]) else _USUAL
    plan = {names: methods for names, methods in plan.items() if all(len(columns[name]) for name in names)}
    views = Views.of({name: columns[name] for name in VIEWS if any(name in names for names in plan)})
    grid = automatic_grid(_N_MODELS, data.response.size, tuning.largest_size(data, _N_MODELS))
    if len(views.spectrum):
        grid = replace(grid, shrinkages=(SLIGHT_SHRINKAGES[0], *grid.shrinkages))
    members = [
        Member(method, names, views.terms_of(names, data.forced), grid)
        for names, methods in plan.items()
        for method in methods
    ]
    return views, members
