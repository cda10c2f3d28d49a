"""The one error that is the user's to fix."""


class InputError(ValueError):
    """Bad input. The message names the file or option and the cause, and needs no traceback."""
