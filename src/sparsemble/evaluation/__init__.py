"""How good a fit is, and how sure: held-out error, comparison, stability and intervals."""

from sparsemble.evaluation._assess import Assessment, assess
from sparsemble.evaluation._compare import Comparison, compare
from sparsemble.evaluation._stability import Stability, stability

__all__ = ["Assessment", "Comparison", "Stability", "assess", "compare", "stability"]
