"""What the page and the terminal say of a panel: its formula, what it loses, its members and its rivals."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from sparsemble._design.additive import HINGES
from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.fitted import FittedModel
from sparsemble._estimator.summary import additive_ensemble
from sparsemble._text import count, enumerate_names, figure, percent
from sparsemble.evaluation import Assessment, PanelAssessment
from sparsemble.evaluation._refit import check_type
from sparsemble.linear_model._panel import Panel
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import BLUE, CUT_OFF, GREY, RED, SKY
from sparsemble.report._effects import effect_tables, equation
from sparsemble.report._page import Block, Equation, Plot, Section, Table
from sparsemble.report._presenters import present

_MOST_OTHERS = 5


def formulas(fitted: FittedModel, target: str) -> list[Equation]:
    """Return the equation of each score, in which a curve is a sum of hinges."""
    models, names = additive_ensemble(fitted).models, fitted.column_names
    terms = [names[j] if fitted.encoding.is_numeric[j] else f"[{names[j]}]" for j in models.columns]
    for step in (step for name, step in models.views.by_name.items() if name in HINGES):
        for place, knot in zip(step.columns, step.learnt[0], strict=True):
            terms.append(f"max({terms[place]} {'+' if knot < 0 else chr(0x2212)} {abs(knot):.8g}, 0)")
    columns, sides = models.columns[models.views.owners], present(fitted.outcome).score_names(target)
    return [
        equation(fitted, "The formula", side, intercept, coefs, columns, terms)
        for side, intercept, coefs in zip(sides, models.intercepts[0], models.term_coefs[0], strict=True)
    ]


def describe_panel(model: Panel, target: str) -> str:
    """Return the panel's members."""
    subject, members = (
        present(fitted_model(model).outcome).subject(target),
        model.summary()["variable"].unique(),
    )
    if not model.size_:
        return "The panel is empty: nothing was gained by any variable, so every prediction is the same."
    names = [name for name in members if name in model.used_features_]
    cost = "" if model.costs is None else f" Their costs add up to {figure(model.cost_)}."
    return (
        f"A panel of {model.size_:,} of {count(model.n_features_in_, 'variable')} predicts {subject}: "
        f"{enumerate_names(names, len(names))}.{cost}"
    )


def describe_loss(assessment: Assessment | None) -> list[str]:
    """Return what the panel loses against its reference."""
    if not isinstance(assessment, PanelAssessment):
        return []
    if not assessment.beats_baseline:
        return ["Nothing is shown to be gained by a panel of these variables."]
    own, reference = assessment.rivals.iloc[0], assessment.reference_error
    ends = " to ".join(f"{own[end] / (reference or np.nan):+.0%}" for end in ("lower", "upper"))
    return [
        f"The reference, which may use every variable, has a held-out "
        f"{assessment._evidence.outcome.error_name} of {figure(reference)}. The panel's is "
        f"{figure(own['error'])}: {own['loss'] / (reference or np.nan):+.0%} (95% interval {ends})."
    ]


def _formula_blocks(model: Panel, target: str) -> list[Block]:
    fitted = fitted_model(model)
    guide = (
        "The formula gives the predictions of complete rows. A term in brackets is 1 for that level, and "
        "otherwise 0. A value further outside the training range than that range is wide counts as if it "
        "were at that distance. sparsemble export writes the formula in full, with what it does with a gap."
    )
    blocks: list[Block] = [
        *formulas(fitted, target),
        f"{present(fitted.outcome).parameters(target)} {guide}".strip(),
    ]
    return [*blocks, *effect_tables(fitted)] if model.size_ else []


def member_table(assessment: PanelAssessment) -> Table:
    """Return how often each member was chosen, and what can stand in for it."""
    members, stand_ins = assessment.members, assessment.panels[0].stand_ins_
    own, others = members[members["in_panel"]], members[~members["in_panel"]].head(_MOST_OTHERS)
    columns = {
        "Variable": own["variable"],
        "Chosen in folds": map(percent, own["share"]),
        "Stand-ins": [
            ", ".join(
                f"{other} ({percent(min(share, 1))})" for other, share in stand_ins.get(name, {}).items()
            )
            for name in own["variable"]
        ],
    }
    caption = (
        "A stand-in could take a member's place, and would give that share of its gain. A member that few "
        "folds chose is one of many that would do."
    )
    if len(others):
        shares = [f"{one.variable} ({percent(one.share)})" for one in others.itertuples()]
        caption += f" Outside the panel, the folds most often chose {enumerate_names(shares, _MOST_OTHERS)}."
    return Table.of(columns, caption, (0, 2))


def _rival_table(assessment: PanelAssessment) -> Table:
    """Return each disjoint panel with its held-out error."""
    rivals = assessment.rivals
    columns = {
        "Panel": [f"Rival {k}" if k else "The panel" for k in rivals["rival"]],
        "Variables": [", ".join(panel.used_features_) for panel in assessment.panels],
        "Held-out error": map(figure, rivals["error"]),
        "Above the reference": [
            f"{figure(one.loss, 2)} ({figure(one.lower, 2)} to {figure(one.upper, 2)})"
            for one in rivals.itertuples()
        ],
    }
    caption = (
        "Each rival is the best panel of the same size without the variables of those before it. Its error "
        "is that of choosing so in every fold, with a 95% interval for the difference. Where the errors are "
        "alike, the panel is one good choice among several."
    )
    return Table.of(columns, caption, (0, 1))


def panel_sections(model: Panel, target: str, assessment: Assessment | None) -> list[Section]:
    """Return the sections on the formula, the size, the members and the rivals."""
    formula = Section("The panel", _formula_blocks(model, target))
    if not isinstance(assessment, PanelAssessment):
        return [formula]
    caption = (
        "The reference was fitted, and each panel chosen, afresh in every fold. A bar is the 95% interval of "
        "the paired difference from the reference. Picking the size with the least error flatters that error."
    )
    return [
        formula,
        Section(
            "What do fewer variables lose?", [Plot("Error by size", caption, partial(plot_sizes, assessment))]
        ),
        Section("How sure is each member?", [member_table(assessment)] * bool(assessment.panels[0].size_)),
        Section("Rival panels", [_rival_table(assessment)] * (len(assessment.panels) > 1)),
    ]


@canvas.plain_text
def plot_sizes(assessment: PanelAssessment, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out error of a panel against its size, beside that of the reference.

    Parameters
    ----------
    assessment : PanelAssessment
        What `assess_panel` returned.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    check_type("assessment", assessment, PanelAssessment, "what sparsemble.assess_panel returns")
    sizes, reference, outcome = assessment.sizes, assessment.reference_error, assessment._evidence.outcome
    ax = canvas.canvas(ax, top=0.3)
    ax.vlines(sizes["size"], reference + sizes["lower"], reference + sizes["upper"], color=SKY)
    entries = {
        "Panel": ax.plot(sizes["size"], sizes["error"], "o-", color=BLUE, linewidth=1, markersize=4.5)[0],
        "Reference": ax.axhline(reference, **CUT_OFF),
        "No variables": ax.axhline(assessment.baseline_error, color=GREY, linewidth=1, linestyle=":"),
    }
    chosen = sizes[sizes["size"] == assessment.panels[0].size_]
    ax.plot(chosen["size"], chosen["error"], "o", color=RED, markersize=9, markerfacecolor="none")
    ax.set_xticks(sizes["size"])
    canvas.legend(ax, entries)
    canvas.label_axes(ax, "Variables in the panel", f"Held-out {outcome.error_name}")
    return ax
