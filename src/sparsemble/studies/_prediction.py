"""The methods of the talk on best split selection, and their figures on its simulated data."""

from typing import Any

import numpy as np
from sklearn.base import clone

from sparsemble._methods import BASELINE, default_methods
from sparsemble._outcomes import read_response
from sparsemble.datasets import make_split_regression
from sparsemble.evaluation._refit import Sample
from sparsemble.evaluation._trial import run_trial
from sparsemble.linear_model import BestSplitRegressorCV
from sparsemble.metrics import mean_model_correlation, support_precision, support_recall
from sparsemble.studies._study import Figures, Setting

DEFAULT = "best-split"
_N_TRAIN, _N_TEST = 50, 2000
_NOT_STUDIED = (BASELINE, "blend", "extra-trees")


def searches() -> dict[str, Any]:
    """Return the published algorithm, what R's PSGD computes, and our default."""
    return {
        "best-split-gradient": BestSplitRegressorCV(search="gradient"),
        "best-split-marginal": BestSplitRegressorCV(search="marginal"),
        DEFAULT: BestSplitRegressorCV(),
    }


def regressors() -> dict[str, Any]:
    """Return an unfitted estimator of each method for a numeric response."""
    return default_methods(read_response(np.arange(3.0), 3))


def all_methods() -> dict[str, Any]:
    """Return the three searches, the talk's other methods, ridge and partial least squares."""
    return searches() | {name: method for name, method in regressors().items() if name not in _NOT_STUDIED}


def small_ensembles() -> dict[str, Any]:
    """Return the talk's Random GLM and random forest of five models."""
    full = regressors()
    return {
        "random-glm-5": clone(full["random-glm"]).set_params(n_models=5),
        "random-forest-5": clone(full["random-forest"]).set_params(estimator__n_estimators=5),
    }


def simulate(estimator: Any, setting: Setting, data_seed: int, fit_seed: int) -> Figures:
    """Fit on 50 simulated rows and test on 2,000. The noise has variance 1."""
    X, y, coef = make_split_regression(
        _N_TRAIN,
        setting["p"],
        scenario=setting["scenario"],
        correlation=setting["rho"],
        active_share=setting["zeta"],
        snr=setting["snr"],
        n_test=_N_TEST,
        random_state=data_seed,
    )
    train, test = np.split(np.arange(len(y)), [_N_TRAIN])
    trial, model = run_trial(estimator, Sample.read(X, y), (train, test), fit_seed)
    used = np.isin([f"x{j}" for j in range(len(coef))], model.used_features_)
    figures = {
        "error": trial.error,
        "model_error": trial.model_error,
        "recall": support_recall(coef, used),
        "precision": support_precision(coef, used),
    }
    if isinstance(model, BestSplitRegressorCV):
        figures["correlation"] = mean_model_correlation(model.predict_models(X[test]))
    return figures
