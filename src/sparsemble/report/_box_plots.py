"""Box plots of several measures, with a row for each method."""

import io
from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from sparsemble.report._canvas import BLUE, GREY, INK, PALE, canvas, label_axes, text_style


def box_plots_png(results: pd.DataFrame, measures: Mapping[str, str], *, highlighted: str) -> bytes:
    """Draw a panel for each measure, under its label. Methods are in order of the first one's median."""
    by_method = results.groupby("method")
    methods = by_method[next(iter(measures))].median().sort_values().index.tolist()
    figure = Figure(figsize=(9, 0.7 + 0.25 * len(methods)), dpi=120, layout="constrained")
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for ax, (measure, label) in zip(panels, measures.items(), strict=True):
        drawn = canvas(ax).boxplot(
            [by_method.get_group(method)[measure].dropna() for method in methods],
            positions=range(len(methods)),
            orientation="horizontal",
            widths=0.6,
            manage_ticks=False,
            patch_artist=True,
            medianprops={"color": INK},
            flierprops={"markersize": 2.5, "markeredgecolor": GREY},
        )
        for method, box in zip(methods, drawn["boxes"], strict=True):
            box.set_facecolor(BLUE if method == highlighted else PALE)
        label_axes(ax, x=label)
    panels[0].set_yticks(range(len(methods)), methods, **text_style())
    panels[0].set_ylim(len(methods) - 0.4, -0.6)
    file = io.BytesIO()
    figure.savefig(file, format="png", metadata={"Software": None})
    return file.getvalue()
