"""Plots, and the HTML reports made of them."""

from sparsemble.report._fit_page import fit_report
from sparsemble.report._held_out_plots import plot_calibration, plot_predictions, plot_roc
from sparsemble.report._influence_plot import plot_influence
from sparsemble.report._model_map import plot_model_map
from sparsemble.report._stability_plot import plot_stability
from sparsemble.report._tuning_plot import plot_tuning

__all__ = [
    "fit_report",
    "plot_calibration",
    "plot_influence",
    "plot_model_map",
    "plot_predictions",
    "plot_roc",
    "plot_stability",
    "plot_tuning",
]
