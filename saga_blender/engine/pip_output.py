"""What pip prints, in words for the panel."""

import re


class Downloads:
    """Turns pip's output into a line for the progress bar."""

    def __init__(self) -> None:
        self._earlier = self._current = 0

    def describe(self, line: str) -> str | None:
        if found := re.fullmatch(r"Progress (\d+) of (\d+)", line):
            self._current = int(found[1])
            return f"{(self._earlier + self._current) / 1e6:.0f} of {(self._earlier + int(found[2])) / 1e6:.0f} MB"
        if line.lstrip().startswith("Downloading"):
            self._earlier, self._current = self._earlier + self._current, 0
        return "unpacking" if line.startswith("Installing collected") else None


def pip_failure(log: str) -> str | None:
    """Without a connection, pip's last words are that no version exists, which hides the cause."""
    errors = re.findall(r"^ERROR: (?!Ignored)(.*)", log, re.MULTILINE)
    if "(from versions: none)" in log and (retries := re.findall(r"connection broken by '(.*)': ", log)):
        return f"the package server cannot be reached ({re.sub('<.*?>[:,] ', '', retries[-1])})"
    return errors[0] if errors else None
