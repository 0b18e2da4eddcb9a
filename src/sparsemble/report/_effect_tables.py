"""The leading variables' effects in figures, where the model map cannot say it all."""

import numpy as np

from sparsemble._estimator.fitted import FittedModel, over_scores
from sparsemble._losses import safe_exp
from sparsemble._text import count, figure
from sparsemble.report._page import Block, Table

_MOST_ROWS = 25


def effect_tables(fitted: FittedModel) -> list[Block]:
    """Return each score's effects if there are several, or else the family's ratios if it has any."""
    coefs, labels, ratio = fitted.coefs, fitted.outcome.score_labels, fitted.outcome.ratio_name
    effects, used = fitted.averaged_effects, fitted.ensemble.models.columns
    shown = used[np.argsort(-np.abs(over_scores(effects)[used]), kind="stable")][:_MOST_ROWS]
    if len(labels) > 1:
        header, cells = (
            labels,
            [[f"{e:+.3f}".replace("-", "\N{MINUS SIGN}") for e in row] for row in effects.T[shown]],
        )
        caption = "The effect of one standard deviation on each class. A row sums to 0."
    elif ratio:
        header = [f"{ratio.capitalize()} per unit", "Per standard deviation"]
        cells = [
            [figure(r, 4) for r in row] for row in safe_exp(np.column_stack([coefs[0], effects[0]])[shown])
        ]
        caption = (
            f"A {ratio} compares rows that differ in that variable alone, or two levels by their quotient. "
            "These are shrunk, shared among correlated variables and chosen on the same data, so they "
            "describe the predictions, and have no confidence intervals."
        )
    else:
        return []
    if len(used) > len(shown):
        caption += f" The variables table holds the other {count(len(used) - len(shown), 'term')}."
    names = fitted.column_names
    rows = [[names[j], *row] for j, row in zip(shown, cells, strict=True)]
    return [Table(["Variable", *header], rows, caption)] if rows else []
