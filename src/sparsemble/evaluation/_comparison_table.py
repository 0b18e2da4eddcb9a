"""From each method's trials to the table that ranks the methods."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from sparsemble._methods import BASELINE
from sparsemble._typing import Floats
from sparsemble._validation.held_out import HeldOut
from sparsemble.evaluation._rounds import Rounds
from sparsemble.evaluation._trial import Trial
from sparsemble.exceptions import DataError, SparsembleWarning

COVARIATES = "covariates"
_COLUMNS = [
    *("method", "error", "spread", "standard_error", "difference", "difference_standard_error"),
    *("beats_mean", "model_error", "variables", "seconds", "failure"),
]
_COVARIATE_COLUMNS = ["beats_covariates", "gain_over_covariates", "gain_lower", "gain_upper"]


def comparison_table(by_method: dict[str, list[Any]], rounds: Rounds, has_covariates: bool) -> pd.DataFrame:
    """Return a row for each method, best first. A trial that failed is the text of its reason."""
    failures = {name: t for name, trials in by_method.items() for t in trials if isinstance(t, str)}
    for name in failures.keys() & {BASELINE, *[COVARIATES] * has_covariates}:
        raise DataError(f"Even the {name} cannot be assessed. {failures[name]}")
    for name, reason in failures.items():
        warnings.warn(f"{name} failed, and has no figures. {reason}", SparsembleWarning, stacklevel=4)
    scores = {
        name: np.concatenate([trial.scores for trial in trials], axis=-1)
        for name, trials in by_method.items()
        if name not in failures
    }
    errors = {name: rounds.held_out.errors(own) for name, own in scores.items()}
    ranking = sorted(errors, key=lambda name: float(rounds.held_out.mean(errors[name])))
    rows = [
        {
            "method": name,
            "failure": "",
            "beats_mean": rounds.deciding_gain(scores[name], scores[BASELINE]).is_clear,
        }
        | _paired_figures(errors[name], errors[ranking[0]], rounds)
        | _fit_figures(by_method[name], rounds.held_out)
        | (_against_covariates(scores[name], scores[COVARIATES], rounds) if has_covariates else {})
        for name in ranking
    ]
    lost = {"beats_mean": False, "beats_covariates": False}
    rows += [{"method": name, "failure": reason, **lost} for name, reason in failures.items()]
    return pd.DataFrame(rows, columns=_COLUMNS + _COVARIATE_COLUMNS * has_covariates)


def _paired_figures(errors: Floats, best: Floats, rounds: Rounds) -> dict[str, Any]:
    return {
        "error": float(rounds.held_out.mean(errors)),
        "standard_error": rounds.standard_error(errors),
        "difference": float(rounds.held_out.mean(errors - best)),
        "difference_standard_error": rounds.standard_error(errors - best),
    }


def _against_covariates(scores: Floats, covariates: Floats, rounds: Rounds) -> dict[str, Any]:
    gain = rounds.deciding_gain(scores, covariates)
    return dict(zip(_COVARIATE_COLUMNS, (gain.is_clear, gain.value, gain.lower, gain.upper), strict=True))


def _fit_figures(trials: list[Trial], held_out: HeldOut) -> dict[str, Any]:
    sizes = np.bincount(held_out.folds, held_out.response.weights)
    return {
        "spread": pd.Series([trial.error for trial in trials]).std(),
        "model_error": np.average([trial.model_error for trial in trials], weights=sizes),
        "variables": np.mean([np.nan if t.variables is None else len(t.variables) for t in trials]),
        "seconds": np.median([trial.seconds for trial in trials]),
    }
