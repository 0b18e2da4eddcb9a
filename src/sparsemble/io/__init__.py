"""Tables and model files."""

from sparsemble.io._model_file import load_model, save_model
from sparsemble.io._read_table import read_table

__all__ = ["load_model", "read_table", "save_model"]
