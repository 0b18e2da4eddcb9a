"""The talk's application: the Bardet-Biedl gene expression data."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from sparsemble._outcomes import read_response
from sparsemble.evaluation._refit import Sample
from sparsemble.evaluation._trial import run_trial
from sparsemble.exceptions import DataError
from sparsemble.linear_model import BestSplitRegressorCV
from sparsemble.studies._prediction import all_methods, searches
from sparsemble.studies._study import Figures, Setting, Study
from sparsemble.studies._tables import TALKS_SEARCHES, StudyTable, beside_published, means

_N_TRAIN = 30
_SHARED = {f"A_{k}": k for k in range(1, 6)}
_TALKS_SIZES = [9, 12, 15]


class GenesStudy(Study):
    """Random splits into 30 training rows and the rest, with the response scaled to variance 1."""

    name = "genes"

    def __init__(self, X: pd.DataFrame, y: Any) -> None:
        y = read_response(y, len(X))
        response = y.values
        if len(response) <= _N_TRAIN or not y.objective.is_quadratic:
            raise DataError(
                f"This study needs more than {_N_TRAIN} rows and a continuous response. "
                "Give the Bardet-Biedl data, and name its response with --target."
            )
        self.settings, self.methods = [{}], all_methods()
        self._sample = Sample.read(X, (response - response.mean()) / response.std(ddof=1))
        self.data_digest = hashlib.sha256(X.to_csv(index=False).encode() + response.tobytes()).hexdigest()

    def measure(self, method: Any, setting: Setting, data_seed: int, fit_seed: int) -> Figures:
        train, test = np.split(
            np.random.default_rng(data_seed).permutation(len(self._sample.response)), [_N_TRAIN]
        )
        trial, model = run_trial(method, self._sample, (train, test), fit_seed)
        figures = {"error": trial.error, "model_error": trial.model_error}
        if isinstance(model, BestSplitRegressorCV):
            figures |= {name: len(model.shared_features(k)) for name, k in _SHARED.items()}
        return figures

    def tables(self, results: pd.DataFrame) -> list[StudyTable]:
        keys, errors = ["method"], ["error", "model_error"]
        spreads = results.groupby(keys, sort=False)[errors].std().add_suffix("_sd").reset_index()
        cells = pd.concat([means(results, keys, errors), means(spreads, keys, spreads.columns[1:])])
        tables = [beside_published(self.name, "Test errors, and their spread over the splits", keys, cells)]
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
