"""The errors and the warning that sparsemble raises. Each message names its cause and a remedy."""

__all__ = ["DataError", "ModelFileError", "SettingError", "SparsembleError", "SparsembleWarning"]


class SparsembleError(ValueError):
    """Base of every error that the user can put right."""


class SettingError(SparsembleError):
    """A setting is impossible, by itself or for the data at hand."""


class DataError(SparsembleError):
    """A table or response cannot be used as it is."""


class ModelFileError(SparsembleError):
    """A model cannot be saved, or a file cannot be opened as a model."""


class SparsembleWarning(UserWarning):
    """The work went on, but the result needs care."""
