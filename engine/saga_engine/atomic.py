"""Files and folders that appear whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from saga_engine.errors import InputError

STAGING_PREFIX = ".saga-staging-"


@contextmanager
def _staging(beside: Path) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=beside))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write. It takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _staging(path.parent) as folder:
        yield folder / path.name
        (folder / path.name).replace(path)


@contextmanager
def atomic_folder(path: Path, replaces: tuple[str, ...] = ()) -> Iterator[Path]:
    """Yield a folder to fill. If the block succeeds, its files move into `path`.

    Files of an earlier result that match the patterns in `replaces` are then removed, and all others stay.
    """
    with _staging(_nearest_existing(path)) as folder:
        yield folder
        path.mkdir(parents=True, exist_ok=True)
        written = [file.replace(path / file.name) for file in list(folder.iterdir())]
        for stale in set(_matching(path, replaces)) - set(written):
            stale.unlink()


def check_output_file(path: Path, overwrite: bool) -> None:
    """Refuse, before any long work, a file that cannot be written or would be lost."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file to write")
    check_output_folder(path.parent, (), overwrite)
    if path.exists() and not overwrite:
        raise InputError(f"{path}: exists already; name another file or pass --overwrite")


def check_output_folder(path: Path, patterns: tuple[str, ...], overwrite: bool) -> None:
    """Refuse, before any long work, a folder that cannot be written or whose files of these patterns would be lost."""
    try:
        with _staging(_nearest_existing(path)):
            pass
    except OSError as error:
        raise InputError(f"{path}: cannot write there ({error.strerror})") from error
    if not overwrite and (found := _matching(path, patterns)):
        raise InputError(f"{path}: holds {found[0].name} already; name another folder or pass --overwrite")


def _matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [file for pattern in patterns for file in sorted(folder.glob(pattern))]


def _nearest_existing(path: Path) -> Path:
    return next(place for place in (path.absolute(), *path.absolute().parents) if place.exists())
