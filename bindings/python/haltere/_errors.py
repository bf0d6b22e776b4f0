"""Every exception that haltere raises."""


class HaltereError(Exception):
    """Something could not be done. `hint` is the way out, if one is known."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message, self.hint = message, hint

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


class InputError(HaltereError, ValueError):
    """An argument or an observation cannot be used."""


class FileError(HaltereError):
    """A file could not be read or written."""


class PolicyError(HaltereError):
    """A policy cannot be compiled, loaded or stepped, or failed a check."""


class ExportError(PolicyError):
    """A model or a wrapper cannot be exported, or its image does not act as it does."""


class TaskError(HaltereError):
    """A task could not be made or run."""


class DeviceError(HaltereError):
    """A device could not be reached, or refused."""
