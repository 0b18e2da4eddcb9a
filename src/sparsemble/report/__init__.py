"""Plots, and the HTML reports made of them."""

from sparsemble.report._comparison import comparison_report, plot_comparison, plot_tradeoff
from sparsemble.report._effects import plot_model_map
from sparsemble.report._evidence_plots import (
    plot_calibration,
    plot_predictions,
    plot_risk_groups,
    plot_roc,
    plot_stability,
)
from sparsemble.report._fit_page import fit_report
from sparsemble.report._new_rows import plot_unusual
from sparsemble.report._panel import plot_sizes
from sparsemble.report._profile_plot import plot_profile
from sparsemble.report._selection_page import selection_report
from sparsemble.report._selection_plots import plot_convergence, plot_effects, plot_frequencies, plot_gaps
from sparsemble.report._tuning_plot import plot_tuning
from sparsemble.report._unusual_rows import plot_influence
from sparsemble.report._validation_page import validation_report

__all__ = [
    "comparison_report",
    "fit_report",
    "plot_calibration",
    "plot_comparison",
    "plot_convergence",
    "plot_effects",
    "plot_frequencies",
    "plot_gaps",
    "plot_influence",
    "plot_model_map",
    "plot_predictions",
    "plot_profile",
    "plot_risk_groups",
    "plot_roc",
    "plot_sizes",
    "plot_stability",
    "plot_tradeoff",
    "plot_tuning",
    "plot_unusual",
    "selection_report",
    "validation_report",
]
