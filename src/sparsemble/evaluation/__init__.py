"""How good a fit is, and how sure: held-out error, comparison, stability and intervals."""

from sparsemble.evaluation._assess import Assessment, assess

__all__ = ["Assessment", "assess"]
