"""Results kept by the content that they were computed from: on disk, and in memory for a running engine."""

import hashlib
import os
import threading
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import platformdirs

from saga_engine.arrays import Array
from saga_engine.atomic import atomic_file

CACHE_VERSION = 1
MAX_CACHE_BYTES = 4 * 2**30

T = TypeVar("T")


def cache_folder() -> Path:
    return Path(os.environ.get("SAGA_CACHE") or platformdirs.user_cache_dir("saga", appauthor=False))


def fingerprint(*parts: object) -> str:
    """A digest of arrays, and of other values by their `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).ravel().view(np.uint8).data)
        else:
            digest.update(f"{part!r},".encode())
    return digest.hexdigest()[:32]


def cache_entry(kind: str, *content: object) -> Path:
    return cache_folder() / f"{kind}-{fingerprint(CACHE_VERSION, *content)}.saga-cache"


def cached_arrays(kind: str, content: tuple[object, ...], compute: Callable[[], dict[str, Array]]) -> dict[str, Array]:
    """Read the arrays stored for `content`, or compute and store them. A cache that fails only costs time."""
    path = cache_entry(kind, *content)
    # The archive's checksums expose a damaged entry.
    with suppress(OSError, ValueError, EOFError, NotImplementedError, zipfile.BadZipFile), np.load(path) as stored:
        arrays = dict(stored)
        with suppress(OSError):
            path.touch()
        return arrays
    arrays = compute()
    with suppress(OSError):
        with atomic_file(path) as staged, staged.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type, unused-ignore]
        _evict()
    return arrays


def _evict() -> None:
    """Remove the least recently used entries until the rest fit."""
    entries = sorted(
        ((path.stat(), path) for path in cache_folder().glob("*.saga-cache")), key=lambda e: -e[0].st_mtime
    )
    total = 0
    for status, path in entries:
        total += status.st_size
        if total > MAX_CACHE_BYTES:
            path.unlink(missing_ok=True)


class Recent(Generic[T]):
    """The few most recently used values of one kind, in memory."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._values: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._values:
                while len(self._values) >= self._size:
                    self._values.popitem(last=False)
                self._values[key] = compute()
            self._values.move_to_end(key)
            return self._values[key]
