"""Results kept by the content that they were computed from: on disk, and in memory for a running engine."""

import hashlib
import os
import shutil
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import platformdirs

from saga_engine.archives import open_zip, write_arrays
from saga_engine.arrays import Array
from saga_engine.atomic import STAGING_PREFIX, atomic_file

CACHE_VERSION = 1
MAX_CACHE_BYTES = 4 * 2**30
# A draft of this age was left by a process that was killed.
ABANDONED_SECONDS = 3600

T = TypeVar("T")


def cache_folder() -> Path:
    return Path(os.environ.get("SAGA_CACHE") or platformdirs.user_cache_dir("saga", appauthor=False)).expanduser()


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
    if (arrays := read_entry(path)) is None:
        write_entry(path, arrays := compute())
    return arrays


def read_entry(path: Path) -> dict[str, Array] | None:
    """None if the entry is missing or damaged."""
    arrays = {}
    # The parsers may raise anything at all on damaged bytes.
    with suppress(Exception), path.open("rb") as file, open_zip(file) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(member)
                # A member's checksum is compared only once its end is reached.
                if member.read(1):
                    return None
        with suppress(OSError):
            os.utime(path)
        return arrays
    return None


def write_entry(path: Path, arrays: dict[str, Array]) -> None:
    if sum(np.asarray(values).nbytes for values in arrays.values()) > MAX_CACHE_BYTES:
        return
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(path, overwrite=True) as staged:
            write_arrays(staged, arrays)
        _evict()


def _evict() -> None:
    """Remove the least recently used entries until the rest fit. Another process may hold or remove any of them."""
    entries = []
    for path in cache_folder().iterdir():
        with suppress(OSError):
            if path.suffix == ".saga-cache":
                entries.append((path.stat(), path))
            elif path.name.startswith(STAGING_PREFIX) and time.time() > path.stat().st_mtime + ABANDONED_SECONDS:
                shutil.rmtree(path)
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > MAX_CACHE_BYTES:
            with suppress(OSError):
                path.unlink()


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
