"""A child process that can be read without waiting and without threads."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

LOG_TAIL = 4000


def python_command(python: Path, *arguments: str) -> list[str]:
    """Isolated mode keeps the user site and the current folder off the child's path."""
    return [str(python), "-I", "-u", "-X", "utf8", *arguments]


def start_process(command: Sequence[str], stdout: int, stderr: int) -> "subprocess.Popen[bytes]":
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    no_console = getattr(subprocess, "CREATE_NO_WINDOW", 0) if sys.platform == "win32" else 0
    # In a session or console of its own, it is spared a Ctrl-C that is meant for Blender.
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=stderr,
        env=environment,
        creationflags=no_console,
        start_new_session=True,
    )


class Child:
    """Its output goes to files in `folder`: unlike a pipe, a file blocks neither side on any system."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        output, self._log = folder / "output", folder / "log"
        with output.open("wb") as stdout, self._log.open("wb") as stderr:
            self.process = start_process(command, stdout.fileno(), stderr.fileno())
        self._output = output.open("rb", buffering=0)
        self._unfinished = b""

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def send(self, line: str) -> None:
        """A child that has died is noticed by `running`, not here."""
        assert self.process.stdin
        with suppress(OSError, ValueError):
            self.process.stdin.write(line.encode() + b"\n")
            self.process.stdin.flush()

    def new_lines(self) -> list[str]:
        *lines, self._unfinished = (self._unfinished + self._output.read()).split(b"\n")
        return [line.decode(errors="replace").rstrip() for line in lines]

    def log(self) -> str:
        return self._log.read_bytes()[-LOG_TAIL:].decode(errors="replace").strip()

    def last_words(self) -> str:
        code = self.process.returncode
        if code is not None and code < 0:
            return f"it was ended by signal {-code}"
        return (self.log().splitlines() or [f"exit code {code}"])[-1]

    def stop(self, grace: float = 0.0) -> None:
        """The end of its input asks the child to go. After `grace` seconds it is killed."""
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(grace)
        self.process.kill()
        self.process.wait()
        self._output.close()
