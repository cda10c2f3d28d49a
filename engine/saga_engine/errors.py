"""Failures that are told to the user in one message."""


class InputError(ValueError):
    """Bad input. The message names the file or option and the cause, and needs no traceback."""


def describe_shortage(error: OSError | MemoryError) -> str:
    """What the system has refused: a full disk, say, which is neither bad input nor a bug."""
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


def printable(text: str) -> str:
    """A name from a file cannot send control codes to the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
