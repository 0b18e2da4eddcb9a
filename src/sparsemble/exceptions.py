"""The errors and the warning that sparsemble raises. Each message names its cause and a remedy."""

__all__ = ["DataError", "ModelFileError", "SettingError", "SparsembleError", "SparsembleWarning"]


class SparsembleError(ValueError):
    """Base of every error that the user can put right."""

    def within(self, before: str = "", after: str = "") -> "SparsembleError":
        """Return an error of the same public kind, with more said around its message."""
        kind = next(one for one in type(self).__mro__ if one.__name__ in __all__)
        return kind(" ".join(filter(None, [before, str(self), after])))


class SettingError(SparsembleError):
    """A setting is impossible, by itself or for the data at hand."""


class DataError(SparsembleError):
    """A table or response cannot be used as it is."""


class RowError(DataError):
    """A value is wrong in one row. A caller that knows the rows' labels can name it `by_label`."""

    def __init__(self, fault: str, position: int, remedy: str) -> None:
        super().__init__(fault, position, remedy)
        self.fault, self.position, self.remedy = fault, position, remedy

    def __str__(self) -> str:
        return f"{self.fault} in data row {self.position + 1}. {self.remedy}"

    def by_label(self, label: object) -> DataError:
        """Return the same error, of the row that has this label."""
        return DataError(f"{self.fault} in row {label}. {self.remedy}")


class ModelFileError(SparsembleError):
    """A model cannot be saved, or a file cannot be opened as a model."""


class SparsembleWarning(UserWarning):
    """The work went on, but the result needs care."""
