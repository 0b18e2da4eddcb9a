"""The simulation studies and the application of the two talks."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from sparsemble._methods import BASELINE, SELECTORS, default_methods
from sparsemble._outcomes import Response, read_response
from sparsemble.datasets import make_sparse_regression, make_split_regression
from sparsemble.evaluation._refit import Sample, run_trial
from sparsemble.exceptions import DataError
from sparsemble.linear_model import BestSplitRegressorCV
from sparsemble.metrics import mean_model_correlation, support_precision, support_recall
from sparsemble.report._comparison import box_plots_png
from sparsemble.selection import KnockoffSelector, LassoSelector, StepwiseSelector
from sparsemble.selection._single import SingleSelector
from sparsemble.studies._study import (
    TALKS_SEARCHES,
    Figures,
    Setting,
    Study,
    StudyTable,
    beside_published,
    grid,
    means,
)

DEFAULT = "best-split"
_N_TRAIN, _N_TEST = 50, 2000
_NOT_STUDIED = (BASELINE, "blend", "extra-trees")
# The talk does not give the design of its table on the number of models. This one comes close to its figures.
_MODELS_DESIGN = {"scenario": 2, "p": 500, "rho": 0.8, "snr": 3}
_MEASURES = ["error", "recall", "precision"]
_PLOTTED = {"p": 500, "scenario": 2, "rho": 0.5, "zeta": 0.4, "snr": 5}
_NOT_IN_TALK = ["ridge", "pls"]
# These use nearly every variable, so their recall and precision are not ranked.
_DENSE = ["random-glm", "random-forest", *_NOT_IN_TALK]
_AS_RUN_IN_TALK = "best-split-marginal"
_N_GENES_TRAIN = 30
_SHARED = {f"A_{k}": k for k in range(1, 6)}
_TALKS_SIZES = [9, 12, 15]
# The title, the number of variables, the talk's k and B, and the kinds of gap.
_SELECTION_DESIGNS: dict[str, tuple[str, int, int, int, dict[str, list[str]]]] = {
    "selection-complete": ("Complete data", 100, 6, 3000, {}),
    "selection-gaps": ("20% gaps", 100, 10, 3000, {"gaps": ["mcar", "mar"]}),
    "selection-wide": ("More variables than rows", 300, 10, 10_000, {}),
}


def searches() -> dict[str, BaseEstimator]:
    """Return the published algorithm, what R's PSGD computes, and our default."""
    return {
        "best-split-gradient": BestSplitRegressorCV(search="gradient"),
        "best-split-marginal": BestSplitRegressorCV(search="marginal"),
        DEFAULT: BestSplitRegressorCV(),
    }


def regressors() -> dict[str, BaseEstimator]:
    """Return an unfitted estimator of each method for a numeric response."""
    methods = default_methods(read_response(np.arange(3.0), 3))
    # The talk's forest has the defaults of R's randomForest.
    methods["random-forest"].set_params(is_limited=False, estimator__n_estimators=500)
    return methods


def all_methods() -> dict[str, BaseEstimator]:
    """Return the three searches, the talk's other methods, ridge and partial least squares."""
    return searches() | {name: method for name, method in regressors().items() if name not in _NOT_STUDIED}


def small_ensembles() -> dict[str, BaseEstimator]:
    """Return the talk's Random GLM and random forest of five models."""
    full = regressors()
    return {
        "random-glm-5": clone(full["random-glm"]).set_params(n_models=5),
        "random-forest-5": clone(full["random-forest"]).set_params(estimator__n_estimators=5),
    }


def simulate(estimator: BaseEstimator, setting: Setting, data_seed: int, fit_seed: int) -> Figures:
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


class ModelsStudy(Study):
    """One to five models, at three shares of active variables."""

    name = "models"

    def __init__(self) -> None:
        self.settings, self.methods = grid(zeta=[0.1, 0.2, 0.4], G=[1, 2, 3, 4, 5]), searches()

    def measure(self, method: BaseEstimator, setting: Setting, data_seed: int, fit_seed: int) -> Figures:
        return simulate(
            clone(method).set_params(n_models=setting["G"]), setting | _MODELS_DESIGN, data_seed, fit_seed
        )

    def tables(self, results: pd.DataFrame) -> list[StudyTable]:
        keys = ["zeta", "G", "method"]
        entries = means(results, keys, ["error", "model_error", "correlation", "recall", "precision"])
        return [beside_published(self.name, "The number of models G", keys, entries)]


class BoxPlotsStudy(Study):
    """The setting of the talk's box plots."""

    name = "box-plots"

    def __init__(self) -> None:
        self.settings, self.methods = [_PLOTTED], all_methods() | small_ensembles()

    def measure(self, method: BaseEstimator, setting: Setting, data_seed: int, fit_seed: int) -> Figures:
        return simulate(method, setting, data_seed, fit_seed)

    def tables(self, results: pd.DataFrame) -> list[StudyTable]:
        title = "Scenario 2, p = 500, rho = 0.5, zeta = 0.4, SNR = 5"
        return [beside_published(self.name, title, ["method"], means(results, ["method"], _MEASURES))]

    def extras(self, results: pd.DataFrame) -> dict[str, pd.DataFrame | bytes]:
        plotted = results[results[list(_PLOTTED)].eq(pd.Series(_PLOTTED)).all(axis="columns")]
        labels = {"error": "Error / noise variance", "recall": "Recall", "precision": "Precision"}
        return {f"{self.name}.png": box_plots_png(plotted, labels, highlighted=DEFAULT)}


class RanksStudy(BoxPlotsStudy):
    """Methods are ranked within each setting by their mean over its replicates."""

    name = "ranks"
    default_replicates = 3

    def __init__(self) -> None:
        super().__init__()
        self.settings = grid(
            p=[500, 150], scenario=[1, 2], rho=[0.2, 0.5, 0.8], zeta=[0.1, 0.2, 0.4], snr=[1, 3, 5]
        )

    def tables(self, results: pd.DataFrame) -> list[StudyTable]:
        methods = results["method"].unique().tolist()
        by_setting = results.groupby([*_PLOTTED, "method"], sort=False)[_MEASURES].mean()
        by_setting.loc[by_setting.index.isin(_DENSE, "method"), ["recall", "precision"]] = float("nan")
        baselines = [name for name in methods if name not in [*searches(), *_NOT_IN_TALK]]

        # The talk ranks one search among its baselines. Each further method takes that search's place.
        fields = {name: [*baselines, _AS_RUN_IN_TALK if name in baselines else name] for name in methods}
        ranks = pd.concat(
            _ranks(by_setting, fields[name]).xs(name, level="method", drop_level=False) for name in methods
        ).reset_index()
        by_width = pd.concat([ranks.sort_values("p", ascending=False, kind="stable"), ranks.assign(p="all")])
        entries = means(by_width, ["p", "method"], _MEASURES)

        contest = pd.DataFrame(
            {
                "error": by_setting["error"],
                "rank_in_talks_field": _ranks(by_setting, [*baselines, DEFAULT])["error"],
                "rank_of_all": _ranks(by_setting, methods)["error"],
            }
        )
        order = contest["rank_of_all"].groupby("method").transform("mean").argsort(kind="stable")
        standings = means(contest.iloc[order].reset_index(), ["method"], contest.columns)
        return [
            beside_published(self.name, "Average ranks, as in the talk", ["p", "method"], entries),
            beside_published(
                "ranks-default",
                "Prediction error, with our default in the field",
                ["method"],
                standings,
            ),
        ]


def _ranks(by_setting: pd.DataFrame, field: Sequence[str]) -> pd.DataFrame:
    """Rank the methods of a field in each setting: least error first, and most recall or precision."""
    badness = by_setting[by_setting.index.isin(field, "method")] * [1, -1, -1]
    return badness.groupby(list(_PLOTTED)).rank()


class GenesStudy(Study):
    """Random splits into 30 training rows and the rest, with the response scaled to variance 1."""

    name = "genes"

    def __init__(self, X: pd.DataFrame, y: ArrayLike | Response) -> None:
        y = read_response(y, len(X))
        response = y.values
        if len(response) <= _N_GENES_TRAIN or not y.loss.is_quadratic:
            raise DataError(
                f"This study needs more than {_N_GENES_TRAIN} rows and a continuous response. "
                "Give the Bardet-Biedl data, and name its response with --target."
            )
        self.settings, self.methods = [{}], all_methods()
        self._sample = Sample.read(X, (response - response.mean()) / response.std(ddof=1))
        self.data_digest = hashlib.sha256(X.to_csv(index=False).encode() + response.tobytes()).hexdigest()

    def measure(self, method: BaseEstimator, setting: Setting, data_seed: int, fit_seed: int) -> Figures:
        train, test = np.split(
            np.random.default_rng(data_seed).permutation(len(self._sample.response)), [_N_GENES_TRAIN]
        )
        trial, model = run_trial(method, self._sample, (train, test), fit_seed)
        figures = {"error": trial.error, "model_error": trial.model_error}
        if isinstance(model, BestSplitRegressorCV):
            figures |= {name: len(model.shared_features(k)) for name, k in _SHARED.items()}
        return figures

    def tables(self, results: pd.DataFrame) -> list[StudyTable]:
        keys, errors = ["method"], ["error", "model_error"]
        spreads = results.groupby(keys, sort=False)[errors].std().add_suffix("_sd").reset_index()
        entries = pd.concat([means(results, keys, errors), means(spreads, keys, spreads.columns[1:])])
        tables = [beside_published(self.name, "Test errors, and their spread over the splits", keys, entries)]
        if len(ensembles := results[results["method"].isin(searches())]):
            title = "The number of genes in at least k models, over the splits"
            tables.append(
                beside_published("genes-shared", title, keys, means(ensembles, keys, list(_SHARED)))
            )
        return tables

    def extras(self, results: pd.DataFrame) -> dict[str, pd.DataFrame | bytes]:
        """List the sets A_k of fits to all the rows: a gene is in A_k if its `n_models` is k or more."""
        sets = []
        for name, estimator in searches().items():
            sizes = _TALKS_SIZES if name in TALKS_SEARCHES else None
            model = clone(estimator).set_params(model_size=sizes, random_state=0)
            genes = (
                model.fit(self._sample.X, self._sample.response)
                .summary()
                .query("level == '' and n_models > 0")
            )
            sets.append(genes.sort_values("n_models", ascending=False, kind="stable").assign(method=name))
        return {"genes-sets.csv": pd.concat(sets)[["method", "variable", "n_models"]]}


class SelectionStudy(Study):
    """Each base selector as an ensemble and on the full table, and our default. 8 variables are active."""

    def __init__(self, name: str) -> None:
        title, self._n_features, size, count, gaps = _SELECTION_DESIGNS[name]
        self.name, self._title = name, f"{title}: n = 200, p = {self._n_features}, k = {size}, B = {count:,}"
        self.settings, self.methods = grid(**gaps, rho=[0, 0.4], snr=[2, 4]), {}
        bases = {
            "knockoff": KnockoffSelector(offset=0),
            "lasso": LassoSelector(),
            "stepwise": StepwiseSelector(criterion="aic"),
        }
        for label, base in bases.items():
            ensemble = SELECTORS[label].estimator()
            self.methods[f"ensemble-{label}"] = ensemble.set_params(
                selector=base, subset_size=size, n_subsets=count
            )
            self.methods[f"full-{label}"] = base
        self.methods["conditioned"] = SELECTORS["conditioned"].estimator()

    def measure(self, method: BaseEstimator, setting: Setting, data_seed: int, fit_seed: int) -> Figures:
        # As in the talk, a base selector alone sees the data before any gaps are made.
        takes_gaps = not isinstance(method, SingleSelector)
        X, y, coef = make_sparse_regression(
            n_features=self._n_features,
            correlation=setting["rho"],
            snr=setting["snr"],
            missing=setting.get("gaps") if takes_gaps else None,
            random_state=data_seed,
        )
        selector = clone(method)
        if "random_state" in selector.get_params():
            selector.set_params(random_state=fit_seed)
        selected, active = selector.fit(X, y).get_support(), coef != 0
        counts = {"found": selected & active, "missed": ~selected & active, "false": selected & ~active}
        return {name: int(np.sum(mask)) for name, mask in counts.items()}

    def tables(self, results: pd.DataFrame) -> list[StudyTable]:
        keys = [*self.settings[0], "method"]
        entries = means(
            results.assign(rho=results["rho"].map("{:g}".format)), keys, ["found", "missed", "false"]
        )
        return [beside_published(self.name, self._title, keys, entries)]
