"""Files and folders that appear whole or not at all, and replace nothing unasked."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from saga_engine.errors import InputError

STAGING_PREFIX = ".saga-staging-"


@contextmanager
def atomic_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a path to write. It takes the place of `path` if the block succeeds."""
    with _staging(path.parent, path) as folder:
        yield (draft := folder / path.name)
        # Asked again, since another run may have finished meanwhile.
        _spare_file(path, overwrite)
        if path.exists():
            _flush([draft])
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)


@contextmanager
def atomic_folder(path: Path, names: tuple[str, ...], overwrite: bool) -> Iterator[Path]:
    """Yield a folder to fill. If the block succeeds, all its files move into `path`, or none does.

    They take the place of an earlier result's files, which have these `names`. All other files stay.
    """
    with _staging(path, path) as folder:
        (draft := folder / "new").mkdir()
        yield draft
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(path)
            return
        if earlier := _earlier_result(path, names, overwrite):
            _flush(draft.iterdir())
        _move_all(
            [(file, folder / file.name) for file in earlier] + [(file, path / file.name) for file in draft.iterdir()]
        )


def check_output_file(path: Path, overwrite: bool) -> None:
    """Refuse, before any long work, a file that cannot be written or would be lost."""
    check_output_folder(path.parent, (), overwrite)
    _spare_file(path, overwrite)


def check_output_folder(path: Path, names: tuple[str, ...], overwrite: bool) -> None:
    """Refuse, before any long work, a folder that cannot be written or whose files of these names would be lost."""
    try:
        with _staging(path, path):
            pass
    except OSError as error:
        raise InputError(f"{path}: cannot write there ({error.strerror})") from error
    _earlier_result(path, names, overwrite)


def _spare_file(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file to write")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: exists already; name another file or pass --overwrite")


def _earlier_result(folder: Path, names: tuple[str, ...], overwrite: bool) -> list[Path]:
    # The file system compares the names, since on Windows and macOS it ignores their case.
    found = [folder / name for name in names if (folder / name).exists()]
    if found and not overwrite:
        raise InputError(f"{folder}: holds {found[0].name} already; name another folder or pass --overwrite")
    for file in found:
        _spare_file(file, overwrite)
    return found


@contextmanager
def _staging(near: Path, output: Path) -> Iterator[Path]:
    """A folder on the file system of `near`. A failure to write is reported as that of `output`."""
    parent = next((place for place in (near.absolute(), *near.absolute().parents) if place.exists()), near)
    # Not `tempfile`: on Windows, files would keep the private permissions of its folders.
    folder = parent / f"{STAGING_PREFIX}{uuid.uuid4().hex[:12]}"
    try:
        folder.mkdir()
        yield folder
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(output)) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _flush(files: Iterable[Path]) -> None:
    """So that a power cut cannot take both the earlier files and their replacements."""
    for file in files:
        with file.open("r+b") as stream:
            os.fsync(stream.fileno())


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Undone after Ctrl-C or a refusal: Windows moves no file that another program has open."""
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.rename(source)
        raise
