"""The check of proportional hazards, as a warning, a table and a plot of each failure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sparsemble._outcomes import Response
from sparsemble._outcomes.calibration import best_slope
from sparsemble._outcomes.proportional_hazards import SchoenfeldResiduals
from sparsemble._text import enumerate_names, figure
from sparsemble._typing import Floats
from sparsemble.report._charts import Chart, Series, as_blocks
from sparsemble.report._page import Section, Table

_SCORE = "the score"
# For all the tests together, so that a model of sound data seldom fails one.
_LEVEL = 0.02
_LEAST_EVENTS, _MOST_PLOTS = 15, 4


@dataclass(frozen=True)
class AssumptionChecks:
    """What failed, in words, and the figures behind that."""

    failures: Sequence[str] = ()
    figures: Sequence[Chart | Table] = ()

    @property
    def section(self) -> Section:
        """The figures as part of a page."""
        plots, tables = as_blocks(self.figures)
        pairs = [plots[first : first + 2] for first in range(0, len(plots), 2)]
        return Section("Checks of the assumptions", [*self.failures, *tables, *pairs])


def hazard_checks(response: Response, score: Floats, terms: Mapping[str, Floats]) -> AssumptionChecks:
    """Test whether the effect of the score, or of any term, changes with time."""
    if np.count_nonzero(response.observed[response.counted, 0]) < _LEAST_EVENTS or not terms:
        return AssumptionChecks()
    names, values = [_SCORE, *terms], np.array([score, *terms.values()])
    values /= np.maximum(values.std(axis=1, keepdims=True), 1e-300)
    # A score that is too flat or too steep would leave a trend of its own.
    calibrated = score * np.nan_to_num(best_slope(response, score[np.newaxis]), nan=1.0)
    residuals = SchoenfeldResiduals.of(response, calibrated, values)
    changes, p_values = residuals.test()
    fails = p_values < _LEVEL / np.where(np.arange(len(names)), 2 * len(terms), 2)
    columns = {
        "Term": names,
        "Change": [figure(change, 2) for change in changes],
        "p-value": [figure(p_value, 2) for p_value in p_values],
        "Proportional hazards": ["rejected" if one else "not rejected" for one in fails],
    }
    caption = (
        "Grambsch and Therneau's test of proportional hazards. The change is in the log hazard ratio for one "
        f"standard deviation, from the first event to the last. Together the tests have a level of "
        f"{_LEVEL:.0%}."
    )
    failed = sorted(np.flatnonzero(fails).tolist(), key=lambda j: p_values[j])
    failure = (
        f"Hazards are not proportional for {enumerate_names([names[j] for j in failed])}: the hazard ratio "
        "changes with time, and the one reported is an average over the follow-up. Judge risks by their "
        "calibration at your horizon, or give a factor as the strata."
    )
    charts = [_chart(residuals, j, names[j]) for j in failed[:_MOST_PLOTS]]
    return AssumptionChecks([failure] * bool(failed), [Table.of(columns, caption, (0, 3)), *charts])


def _chart(residuals: SchoenfeldResiduals, term: int, name: str) -> Chart:
    times, excess, errors = residuals.by_period(term)
    return Chart(
        title=f"The effect of {name} over time",
        caption="Its log hazard ratio in each period, less the average, with 95% intervals. Under "
        "proportional hazards all would be near 0.",
        x_label="Time",
        y_label="Log hazard ratio less its average",
        series=[Series("marked", times, excess, ends=excess + np.outer([-1.96, 1.96], errors))],
        has_diagonal=False,
    )
