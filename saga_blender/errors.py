"""Failures that are told to the user in one message."""


class SagaError(Exception):
    """`details` is a traceback or the end of a log."""

    def __init__(self, message: str, details: str = "") -> None:
        super().__init__(message)
        self.details = details


class InputError(SagaError):
    """The user's to fix. The message names the object, file or option, and the cause."""


class EngineError(SagaError):
    """The engine died, or failed on good input, as it does on a full disk."""
