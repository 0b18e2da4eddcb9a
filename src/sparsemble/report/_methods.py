"""The methods paragraph, its references, and the description of what was done to the data."""

import numpy as np
import pandas as pd

from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._estimator.fitted import FittedModel
from sparsemble._estimator.inputs import find_variables
from sparsemble._methods import method_of
from sparsemble._outcomes import Response
from sparsemble._settings import spelt, targets
from sparsemble._text import count, enumerate_names
from sparsemble._typing import Floats
from sparsemble._version import __version__
from sparsemble.evaluation import Stability
from sparsemble.evaluation._evidence import Evidence
from sparsemble.linear_model._base import EnsembleEstimator
from sparsemble.report._evidence import describe_folds, measure_methods
from sparsemble.report._presenters import present
from sparsemble.report._tuning_plot import varied_settings

# Each source as the text cites it, and in full.
_REFERENCES = {
    "Audigier and Bar-Hen, 2018": "Audigier, V. and Bar-Hen, A. (2018). An ensemble learning method for "
    "variable selection. Journées de la statistique.",
    "Christidis and Cohen-Freue, 2023": "Christidis, A.-A. and Cohen-Freue, G. (2023). Robust multi-model "
    "subset selection. arXiv:2311.13202.",
    "Christidis et al., 2019": "Christidis, A.-A., Lakshmanan, L., Smucler, E. and Zamar, R. (2019). Split "
    "regularized regression. arXiv:1712.03561.",
    "Christidis et al., 2023": "Christidis, A.-A., Van Aelst, S. and Zamar, R. (2023). Multi-model subset "
    "selection. arXiv:2204.08100.",
    "Meinshausen and Bühlmann, 2010": "Meinshausen, N. and Bühlmann, P. (2010). Stability selection. Journal "
    "of the Royal Statistical Society: Series B, 72(4), 417-473.",
    "Nadeau and Bengio, 2003": "Nadeau, C. and Bengio, Y. (2003). Inference for the generalization error. "
    "Machine Learning, 52.",
    "Piironen et al., 2020": "Piironen, J., Paasiniemi, M. and Vehtari, A. (2020). Projective inference in "
    "high-dimensional problems: prediction and feature selection. Electronic Journal of Statistics, 14(1).",
    "Ren and Barber, 2024": "Ren, Z. and Barber, R. F. (2024). Derandomised knockoffs: leveraging "
    "e-values for false discovery rate control. Journal of the Royal Statistical Society: Series B, 86(1).",
    "Rousseeuw and Van den Bossche, 2018": "Rousseeuw, P. J. and Van den Bossche, W. (2018). Detecting "
    "deviating data cells. Technometrics, 60(2), 135-145.",
    "Song et al., 2013": "Song, L., Langfelder, P. and Horvath, S. (2013). Random generalized linear model. "
    "doi:10.1186/1471-2105-14-5.",
}


def references(methods: str) -> list[str]:
    """Return the sources that a methods paragraph cites."""
    return [full for cited, full in _REFERENCES.items() if cited in methods]


def software(seed: object = None) -> str:
    """Return the last sentence of a methods paragraph."""
    seeded = f", with random seed {seed}" if isinstance(seed, int | np.integer) else ""
    return f"The analysis used sparsemble {__version__}{seeded}."


def describe_factors(model: TableEstimator) -> list[str]:
    """Return sentences on the variables that were not plain, varying numbers."""
    fitted, sentences = fitted_model(model), []
    encoding = fitted.encoding.inputs
    if factors := [encoding.names[j] for j, levels in encoding.levels.items() if levels]:
        sentences.append(
            "Categorical, with an indicator for each level (or for one of two): "
            f"{enumerate_names(factors, 20)}."
        )
    varies = (
        fitted.encoding.by_input(
            np.bincount(fitted.encoding.owners, fitted.imputer.scale > 0, len(fitted.encoding.names))
        )
        > 0
    )
    if idle := [encoding.names[j] for j in np.flatnonzero(~varies)]:
        sentences.append(f"Constant, empty or set aside, and so unused: {enumerate_names(idle, 10)}.")
    return sentences


def describe_limits(fitted: FittedModel) -> list[str]:
    """Return which gaps were taken for values below a detection limit, and why, if any were."""
    if (step := fitted.pipeline.detection_limits) is None:
        return []
    counts, names = fitted.training.gaps, [fitted.pipeline.names[j] for j in step.columns]
    signs = {
        "declared": "were declared so",
        "predicted_low": "had their gaps where correlated variables predict low values",
        "cut_off": "had values that look cut off from below",
    }
    reasons = [f"{counts[name]:,.0f} {phrase}" for name, phrase in signs.items() if counts.get(name)]
    return [
        f"Gaps were taken for values below a detection limit, and given the least training value, in "
        f"{count(len(names), 'variable')}: {enumerate_names(names, 4)}. Of these, "
        f"{enumerate_names(reasons) or 'all were judged with others of their assay'}. Any other gaps were "
        f"taken to be random. The setting {spelt('gaps')} overrides that."
    ]


def describe_transforms(model: TableEstimator) -> list[str]:
    """Return a sentence on each transformation, and on how any was chosen."""
    sentences = fitted_model(model).pipeline.describe()
    if (chosen := getattr(model, "preprocessing_", None)) is not None:
        sentences.append(
            "The table holds a spectrum. Among the standard normal variate, Savitzky-Golay derivatives and "
            f"both, the leave-one-out error of a ridge regression chose "
            f"{' then '.join(chosen) or 'no preprocessing'}."
        )
    return sentences


def describe_treatment(fitted: FittedModel) -> list[str]:
    """Return how any treatment entered the model, and what its effects assume."""
    if (variable := fitted.encoding.treatment) is None:
        return []
    name, (control, treated) = fitted.encoding.names[variable], fitted.encoding.levels[variable]
    return [
        f"The treatment {name!r} compares {treated!r} with {control!r}, and was in every model. Each "
        f"variable could enter as prognostic, and as a modifier (\N{MULTIPLICATION SIGN} {name}), the "
        f"product of the two once centred. Benefits are causal only if the treatment was randomised."
    ]


def describe_gaps(missing_shares: Floats) -> str:
    """Return a sentence on how much is missing, given each variable's share of gaps."""
    if not missing_shares.any():
        return "No value was missing."
    share = missing_shares.mean()
    amount = f"{share:.1%}" if share >= 0.001 else "Under 0.1%"
    return (
        f"{amount} of the values were missing, in {count(int(np.count_nonzero(missing_shares)), 'variable')}."
    )


def response_name(model: object, y: object) -> str:
    """Return the response's name, from a Series or from the model file."""
    if isinstance(y, pd.Series) and y.name is not None:
        return str(y.name)
    saved = fitted_model(model).roles if isinstance(model, TableEstimator) else {}
    return (
        enumerate_names(targets({**saved, **(y.roles if isinstance(y, Response) else {})})) or "the response"
    )


def fit_methods(
    model: EnsembleEstimator,
    evidence: Evidence | None,
    stability: Stability | None,
    *,
    gaps: bool,
    weighted: bool,
) -> str:
    """Return the methods paragraph."""
    fitted, varied = fitted_model(model), [name.replace("_", " ") for name in varied_settings(model)]
    presenter = present(fitted.outcome)
    tuned = f"; cross-validation chose the {enumerate_names(varied)}" if varied else ""
    n_models = len(model.model_weights_)
    models = f"an ensemble of {count(n_models, presenter.model)}" if n_models > 1 else f"a {presenter.model}"
    sentences = [
        f"We fitted {models} to the standardised predictors by {method_of(model).describe(model)}{tuned}."
    ]
    if fitted.screen is not None:
        sentences.append(
            "Before fitting, cells that the rest of their row contradicted were treated as missing (after "
            "Rousseeuw and Van den Bossche, 2018), and rows with outlying held-out errors were left out, in "
            "a share chosen by a robust held-out error (after Christidis and Cohen-Freue, 2023)."
        )
    if steps := describe_transforms(model):
        sentences += [*steps, "In any cross-validation, transformations were learnt inside each fold."]
    if len(fitted.training.bounded):
        sentences.append(
            "In prediction, heavy-tailed predictors were clipped to within one range of their training range."
        )
    if presenter.scale and n_models > 1:
        sentences.append(f"The models were averaged on the {presenter.scale} scale.")
    sentences += filter(None, [presenter.fitting])
    if "exposure" in fitted.roles:
        sentences.append(f"The logarithm of {fitted.roles['exposure']} was an offset.")
    if weighted:
        sentences.append("Rows were weighted in scaling, imputation, fitting and every error.")
    if forced := [
        fitted.encoding.names[j]
        for j in find_variables("always_include", model.always_include, fitted.encoding)
    ]:
        sentences.append(f"Every model included {enumerate_names(forced, 20)}, unpenalised.")
    sentences += describe_treatment(fitted)
    if limits := fitted.pipeline.detection_limits:
        sentences.append(
            f"Missing values of {count(len(limits.columns), 'predictor')} were taken to lie below a "
            f"detection limit, without regard to the response, and replaced by the least value in the "
            f"training rows."
        )
    if gaps:
        sentences.append(
            f"{'Other missing' if limits else 'Missing'} predictors were replaced by their conditional means "
            f"under a probabilistic low-rank model."
        )
    if evidence is not None:
        sentences.append(
            f"The {fitted.outcome.error_name} on new rows was estimated by an outer cross-validation of "
            f"{describe_folds(evidence.rounds)}, with all scaling, imputation and tuning repeated inside "
            "each fold."
        )
        sentences += measure_methods(evidence)
    if stability is not None:
        sentences.append(
            f"We counted how often each variable was used in {stability.n_subsamples} refits on random "
            "halves of the data (after Meinshausen and Bühlmann, 2010), and compared that with the highest "
            f"share reached for {count(len(stability.permuted_shares), 'permuted response')}."
        )
    return " ".join([*sentences, software(model.get_params().get("random_state"))])
