"""What the commands share: progress lines, and results that replace nothing unasked."""

import sys
import tempfile
import time
from pathlib import Path
from typing import TypeVar

import bpy

from ..engine import session
from ..engine.runner import Progress, Task
from ..errors import InputError
from ..outputs import staged

PROGRESS_SECONDS = 2.0

T = TypeVar("T")


def printable(text: str) -> str:
    """A name from a file cannot send control codes to the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def run_task(task: Task[T]) -> T:
    """Run it, with a line of progress now and then if it takes long."""
    last = time.monotonic()

    def report(progress: Progress) -> None:
        nonlocal last
        if progress.fraction and time.monotonic() > last + PROGRESS_SECONDS:
            last = time.monotonic()
            print(f"  {printable(progress.stage)} {progress.fraction:.0%}", file=sys.stderr, flush=True)

    return session.run(task, report)


def check_output(path: Path, overwrite: bool) -> None:
    """Refuse, before any long work, a file that cannot be written or would be lost."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file to write")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: exists already; name another file or pass --overwrite")
    try:
        tempfile.TemporaryFile(dir=next(place for place in path.absolute().parents if place.exists())).close()
    except OSError as error:
        raise InputError(f"{path}: cannot write there ({error.strerror})") from error


def save_blend(path: Path) -> None:
    with staged(path) as draft:
        bpy.ops.wm.save_as_mainfile(filepath=str(draft), copy=True)
