"""What a model's results rest on, and the tests of that which the data allow."""

import numpy as np

from sparsemble._design.additive import AdditiveEnsemble
from sparsemble._estimator.fitted import FittedModel, over_scores
from sparsemble._parallel import ignoring_warnings
from sparsemble.evaluation._refit import Sample
from sparsemble.exceptions import SparsembleWarning
from sparsemble.report._hazard_checks import AssumptionChecks
from sparsemble.report._presenters import present

# The terms that a report tabulates.
MOST_TERMS = 25


def assumptions(fitted: FittedModel, *, has_gaps: bool, has_groups: bool = False) -> list[str]:
    """Return what the results rest on."""
    is_curved = isinstance(fitted.ensemble, AdditiveEnsemble)
    kinds = "Gaps that are not below a detection limit" if fitted.pipeline.detection_limits else "Gaps"
    return [
        f"{'Groups' if has_groups else 'Rows'} are independent, and new ones come from the same population.",
        f"Each variable adds {'a curve' if is_curved else 'a straight line'} to the score, whatever the "
        f"others.",
        *present(fitted.outcome).assumptions,
        *[f"{kinds} are unrelated to their own values, given the rest of the row."] * has_gaps,
        *["The treatment was randomised."] * (fitted.encoding.treatment is not None),
    ]


def check_assumptions(fitted: FittedModel, sample: Sample | None) -> AssumptionChecks:
    """Return the outcome's tests on some rows, of the score and of the terms that a report shows."""
    if sample is None:
        return AssumptionChecks()
    columns, names = fitted.ensemble.models.columns, fitted.column_names
    sizes = np.abs(over_scores(fitted.averaged_effects))[columns]
    with ignoring_warnings(SparsembleWarning):
        used = fitted.used_columns(sample.X)
    terms = {names[columns[j]]: used[:, j] for j in np.argsort(-sizes, kind="stable")[:MOST_TERMS]}
    scores = fitted.ensemble.average().scores_of_used(fitted.training.within_bounds(used))[0]
    return present(fitted.outcome).checks(sample.response, scores, terms)
