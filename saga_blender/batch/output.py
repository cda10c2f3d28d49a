"""What the commands share: progress lines, and files that appear whole and replace nothing unasked."""

import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import bpy

from ..engine import session
from ..engine.runner import Progress, Task
from ..errors import InputError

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


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a path to write. It is in the same folder, so that a .blend file's relative paths stay right."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.absolute().with_name(f".saga-staging-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save_blend(path: Path) -> None:
    with staged(path) as draft:
        bpy.ops.wm.save_as_mainfile(filepath=str(draft), copy=True)
