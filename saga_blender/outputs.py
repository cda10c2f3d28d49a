"""Files that appear whole, and names that replace nothing."""

import itertools
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import bpy

from .errors import SagaError


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a path to write. It is in the same folder, so that a .blend file's relative paths stay right."""
    draft = path.absolute().with_name(f".saga-staging-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SagaError(f"{path}: cannot be written ({error.strerror})") from error
    except RuntimeError as error:
        # On a full disk, Blender may name quite another cause.
        cause = str(error).strip().replace(str(draft), path.name)
        raise SagaError(f"{path}: Blender could not write it; is the disk full? ({cause})") from error


def unused_path(stem: str, endings: Iterable[str], user_folder: str) -> Path:
    """The stem, numbered until no file has it with any of the endings: beside the .blend file, if that is saved."""
    # Not the extension's own folder, which goes when it is uninstalled.
    shared = bpy.utils.user_resource("DATAFILES", path=user_folder)
    folder, endings = Path(bpy.data.filepath).parent if bpy.data.filepath else Path(shared), list(endings)
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(folder / name for name in names if not any((folder / (name + end)).exists() for end in endings))


def absolute(path: str) -> Path:
    """A path from a property, in which `//` is the .blend file's folder."""
    return Path(bpy.path.abspath(path)).absolute()
