"""How large an input may be, and how a file that cannot be read becomes one message."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from saga_engine.errors import InputError, printable

GIB = 2**30
MAX_VERTICES = 5_000_000
MAX_POLYGONS = 10_000_000
MAX_CORNERS = 3 * MAX_POLYGONS
MAX_SHAPES = 1_000_000
MAX_PARTS = 20_000
MAX_MESH_FILE_BYTES = GIB
MAX_SHAPES_BYTES = 16 * GIB
MAX_DATASET_FILE_BYTES = 64 * GIB


class BadContent(Exception):
    """What is wrong with a file, in words that follow its name. `reading` adds the name."""


@contextmanager
def reading(path: Path, most_bytes: int) -> Iterator[None]:
    """Check that `path` is a file of a fitting size, and turn every failure to read it into an InputError."""
    try:
        if path.is_dir():
            raise BadContent("is a folder, not a file")
        size = path.stat().st_size
        if not path.is_file() or size == 0:
            raise BadContent("is empty")
        if size > most_bytes:
            raise BadContent(f"has {size / GIB:.1f} GiB, and the limit is {most_bytes / GIB:g} GiB")
        if size < 200 and path.read_bytes().startswith(b"version https://git-lfs"):
            raise BadContent("is a Git LFS pointer, not the data; run `git lfs pull`")
        yield
    except BadContent as error:
        raise InputError(f"{path}: {error}") from error
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error})") from error
    except MemoryError as error:
        raise InputError(f"{path}: does not fit in this computer's memory") from error


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Around a library's parser, which may raise anything at all on damaged bytes."""
    try:
        yield
    except (BadContent, InputError, MemoryError):
        raise
    except Exception as error:
        cause = printable(str(error)[:200]) or type(error).__name__
        raise BadContent(f"is cut short, damaged or not {what} ({cause})") from error


def check_count(count: int, most: int, things: str) -> None:
    if not 0 <= count <= most:
        raise BadContent(f"declares {count:,} {things}, and the limit is {most:,}")


def check_positions_shape(shape: tuple[int, ...]) -> None:
    """Refuse positions, (n, 3) or (N, n, 3), before any memory is set aside for them."""
    if len(shape) not in (2, 3) or shape[-1] != 3:
        raise BadContent(f"its vertices have the shape {shape}, but (n, 3) or (shapes, n, 3) is needed")
    if 0 in shape:
        raise BadContent("has no vertices")
    check_count(shape[-2], MAX_VERTICES, "vertices")
    check_count(math.prod(shape[:-2]), MAX_SHAPES, "shapes")
    size, most = 4 * math.prod(shape), min(MAX_SHAPES_BYTES, _physical_memory())
    if size > most:
        raise BadContent(f"its vertices take {size / GIB:.1f} GiB as float32, and the limit is {most / GIB:.1f} GiB")


def _physical_memory() -> int:
    # Windows has no sysconf and needs none: it refuses an allocation that it cannot back.
    if not hasattr(os, "sysconf"):
        return MAX_SHAPES_BYTES
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
