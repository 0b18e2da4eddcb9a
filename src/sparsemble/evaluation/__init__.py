"""How good a fit is, and how sure: held-out error, comparison, stability and external validation."""

from sparsemble.evaluation._assess import Assessment, assess
from sparsemble.evaluation._cohort import interpolate_spectra
from sparsemble.evaluation._compare import Comparison, compare
from sparsemble.evaluation._panels import PanelAssessment, assess_panel
from sparsemble.evaluation._stability import Stability, stability
from sparsemble.evaluation._transfer import transfer
from sparsemble.evaluation._validate import Validation, validate

__all__ = [
    "Assessment",
    "Comparison",
    "PanelAssessment",
    "Stability",
    "Validation",
    "assess",
    "assess_panel",
    "compare",
    "interpolate_spectra",
    "stability",
    "transfer",
    "validate",
]
