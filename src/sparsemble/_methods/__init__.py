"""The methods that commands, comparisons, studies and reports know by name."""

from sparsemble._methods.registry import BASELINE, ENSEMBLES, METHODS, build, default_methods, method_of

__all__ = ["BASELINE", "ENSEMBLES", "METHODS", "build", "default_methods", "method_of"]
