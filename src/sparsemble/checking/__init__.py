"""The check of a table: faults in the data that would make a result wrong without a sign."""

from sparsemble.checking._check import check_table
from sparsemble.checking._table import Finding

__all__ = ["Finding", "check_table"]
