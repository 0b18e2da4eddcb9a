"""The blend: sparse and dense members on several views, averaged by their held-out errors."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import softmax

from sparsemble._design.additive import (
    SPECTRAL_VIEWS,
    AdditiveEnsemble,
    AdditiveModels,
    Views,
    term_gains,
    view_steps,
)
from sparsemble._design.ensemble import LinearModels
from sparsemble._design.matrix import as_run, columns_of
from sparsemble._design.pipeline import Pipeline
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._design.scaling import Scaling
from sparsemble._design.spectra import Spectrum
from sparsemble._parallel import run_tasks
from sparsemble._solvers.best_split import tuning
from sparsemble._solvers.best_split.choice import held_out_slopes
from sparsemble._solvers.best_split.grid import SLIGHT_SHRINKAGES, Grid, automatic_grid
from sparsemble._solvers.ridge import RIDGES
from sparsemble._typing import Floats, Ints
from sparsemble._validation.folds import Folds
from sparsemble._validation.held_out import HeldOut, HeldOutScores
from sparsemble._validation.splits import Split

_N_MODELS = 5
# Among more columns than this, bends are found by chance, and cost a third of the time.
_MOST_BENT = 2000
_BEST_SPLIT = "best split"
# The methods that see each set of views.
_USUAL: dict[tuple[str, ...], tuple[str, ...]] = {
    ("values",): (_BEST_SPLIT, "ridge"),
    ("quantiles",): (_BEST_SPLIT, "ridge"),
    ("values", "quantiles"): ("adaptive ridge",),
    ("quantiles", "bends"): (_BEST_SPLIT,),
}
_FOR_SPECTRA: dict[tuple[str, ...], tuple[str, ...]] = {
    ("values",): (_BEST_SPLIT, "ridge", "adaptive ridge"),
    **{
        (name,): (_BEST_SPLIT, "unscaled ridge")
        for name in ("snv", "second derivative", "derivative snv", "narrow second derivative snv")
    },
}

# Held-out errors are noisier than a likelihood, so their evidence is divided by these. Members differ more
# than one member's cells do, and so gain more from being averaged; the views of a spectrum differ most.
_CELL_TEMPERATURE, _MEMBER_TEMPERATURE, _SPECTRUM_TEMPERATURE = 2.5, 6.0, 12.0


@dataclass(frozen=True)
class Member:
    """A method, the views that it sees, and which terms those are."""

    method: str
    views: tuple[str, ...]
    terms: Ints
    # The same in every fold, although their rows differ.
    grid: Grid

    def path(self, problem: Problem, views: Views) -> LinearModels:
        """Return its grid points and then the null model, in original units, given every term's problem."""
        scaling = problem.x_scaling
        own = replace(
            problem,
            X=problem.X[:, as_run(self.terms)],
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
    # A treatment's modifiers are as smooth as the wavelengths that they are made of.
    inputs = set(data.encoding.inputs.column_names)
    own = [name for name in data.pipeline.names if name in inputs]
    spectrum = Spectrum.find(X[:, : len(own)], data.response.weights[rows], own)
    columns = dict.fromkeys(SPECTRAL_VIEWS, np.arange(0) if spectrum is None else spectrum.columns)
    # The quantiles of two values are those values over again, and a forced column stays a straight line.
    inner = (np.fmin.reduce(X) < X) & (np.fmax.reduce(X) > X)
    curved = np.setdiff1d(np.flatnonzero(inner.any(axis=0)), data.forced)
    bent = curved if len(curved) <= _MOST_BENT else curved[:0]
    columns |= {"values": np.arange(X.shape[1]), "quantiles": curved, "bends": bent}

    plan = _FOR_SPECTRA if len(columns["snv"]) else _USUAL
    plan = {names: methods for names, methods in plan.items() if all(len(columns[name]) for name in names)}
    steps = view_steps(
        {name: columns[name] for names in plan for name in names},
        0.0 if spectrum is None else spectrum.peak_width,
    )
    views = Views.of(steps, data.pipeline.names)
    grid = automatic_grid(_N_MODELS, data.response.size, tuning.largest_size(data, _N_MODELS))
    # An average of so many models gains next to nothing from exchanges.
    grid = replace(grid, exchanges=False)
    if len(views.spectrum):
        grid = replace(grid, shrinkages=(SLIGHT_SHRINKAGES[0], *grid.shrinkages))
    members = [
        Member(method, names, views.terms_of(names, data.forced), grid)
        for names, methods in plan.items()
        for method in methods
    ]
    return views, members


@dataclass(frozen=True)
class Blend:
    """What the folds decided: how each member mixes its path, and the members' weights.

    The views and the members count `columns`, the ones that vary, from 0.
    """

    columns: Ints
    views: Views
    members: list[Member]
    mixtures: list[Floats]
    scored: HeldOutScores
    weights: Floats

    @classmethod
    def tune(cls, folds: Folds) -> Self:
        """Score every member's path on the same folds, and weigh its cells and then the members."""
        response = folds.data.response
        columns = _varying(folds.data)
        views, members = suited_to(_restricted(folds.data, columns))
        by_fold = folds.map(partial(_score_paths, columns, views, members))
        paths = [np.concatenate(parts, axis=-1) for parts in zip(*by_fold, strict=True)]
        mixtures = [_mixture(folds.held_out, scores, response.size) for scores in paths]
        scored = HeldOutScores(folds.held_out, np.array(list(map(_mixed, mixtures, paths))))
        evidence = response.size * response.loss.log_likelihood(scored.mean_errors)
        temperature = _SPECTRUM_TEMPERATURE if len(views.spectrum) else _MEMBER_TEMPERATURE
        return cls(columns, views, members, mixtures, scored, softmax(evidence / temperature))

    def fit(self, data: TrainingData, n_jobs: int | None) -> AdditiveEnsemble:
        """Return the members fitted to all the rows, which must have no gaps."""
        data, shares = _restricted(data, self.columns), data.response.shares
        views, terms, problem = _viewed(self.views, data, data.response.counted)
        tasks = list(zip(self.members, self.mixtures, strict=True))
        fits = run_tasks(_fit_member, tasks, shared=(problem, views), n_jobs=n_jobs, label="Blending")
        coefs, intercepts = map(np.array, zip(*fits, strict=True))
        gains = term_gains(views, data.dense, terms, shares)
        models = AdditiveModels.of(self.columns, views, coefs, intercepts, gains)
        return AdditiveEnsemble.measured(models, self.weights, data.dense, terms, shares)


def _varying(data: TrainingData) -> Ints:
    """Return the forced columns and those that vary, or failing any the first."""
    columns = np.union1d(np.flatnonzero(data.standardised().x_scaling.scale), data.forced)
    return columns if len(columns) else np.arange(1)


def _restricted(data: TrainingData, columns: Ints) -> TrainingData:
    names, run = data.pipeline.names, as_run(columns)
    names = names[run] if isinstance(run, slice) else [names[j] for j in columns]
    data = replace(data, pipeline=Pipeline(names=names))
    return _with_columns(
        data, columns_of(data.dense, columns), columns, np.searchsorted(columns, data.forced)
    )


def _with_columns(data: TrainingData, X: Floats, owners: Ints, forced: Ints) -> TrainingData:
    gaps = None if data.gaps is None else data.gaps[:, owners]
    return replace(data, X=X, forced=forced, gaps=gaps, source=None)


def _viewed(views: Views, data: TrainingData, rows: Ints) -> tuple[Views, Floats, Problem]:
    """Return the views as some rows teach them, every row's terms, and the problem of those rows."""
    views, terms = views.learn(data.dense, data.response.weights, rows)
    return views, terms, _with_columns(data, terms, views.owners, data.forced).standardised(rows)


def _score_paths(
    columns: Ints, views: Views, members: list[Member], data: TrainingData, split: Split
) -> list[Floats]:
    """Return the cells x K x rows scores that each member's path gives a fold's held-out rows."""
    train, test = split
    _, terms, problem = _viewed(views, _restricted(data, columns), train)
    held_out = terms[test]
    return [member.path(problem, views).scores(held_out) for member in members]


def _mixture(held_out: HeldOut, scores: Floats, n_rows: int) -> Floats:
    """Return the share of each cell, times its slope. The null model, which is last, makes up the rest."""
    cells = HeldOutScores(held_out, scores[:-1])
    slopes, _, evidence = held_out_slopes(cells, scores[-1], np.ones(len(scores) - 1, dtype=bool), n_rows)
    shares = slopes * softmax(evidence / _CELL_TEMPERATURE) if np.isfinite(evidence).any() else 0 * slopes
    return np.append(shares, 1 - shares.sum())


def _mixed(mixture: Floats, values: Floats) -> Floats:
    """Return a sum over the cells. One that could not be fitted holds NaN, and has no share."""
    cells = np.flatnonzero(mixture)
    return np.tensordot(mixture[cells], values[cells], 1)


def _fit_member(problem: Problem, views: Views, task: tuple[Member, Floats]) -> tuple[Floats, Floats]:
    """Return a member's K x terms coefficients, and its K intercepts."""
    member, mixture = task
    path = member.path(problem, views)
    coefs = np.zeros((path.coefs.shape[1], len(views.owners)))
    coefs[:, path.columns] = _mixed(mixture, path.coefs)
    return coefs, _mixed(mixture, path.intercepts)
