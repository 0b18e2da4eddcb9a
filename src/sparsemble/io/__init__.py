"""Tables and model files."""

from sparsemble.io._model_file import load_model, save_model

__all__ = ["load_model", "save_model"]
