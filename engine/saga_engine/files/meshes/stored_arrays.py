"""Arrays in .npy and .npz files: sizes are checked before memory is set aside, and nothing is unpickled."""

import math
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from saga_engine.archives import open_zip
from saga_engine.arrays import Array
from saga_engine.files.limits import MAX_MESH_FILE_BYTES, BadContent, check_count, check_positions_shape, parsing

# Deflate cannot do better than this.
MAX_COMPRESSION = 1032
_VALUES_AT_ONCE = 2**16


class StoredArray:
    """An array of which only the header has been read. `stream` has `size` bytes."""

    def __init__(self, stream: IO[bytes], size: int, what: str) -> None:
        self._stream, self._what = stream, what
        with parsing("a numpy file"), warnings.catch_warnings():
            # numpy evaluates the header as a Python literal, which warns about damaged ones.
            warnings.simplefilter("ignore")
            old = np.lib.format.read_magic(stream) == (1, 0)
            header = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(stream)
        self.shape, self._transposed, self.dtype = header
        if self.dtype.hasobject:
            raise BadContent(f"{what} holds pickled Python objects, which are never loaded; save plain arrays")
        if self.dtype.kind not in "biufSU" or not self.dtype.itemsize:
            raise BadContent(f"{what} holds neither real numbers nor text")
        if min(self.shape, default=0) < 0 or math.prod(self.shape) * self.dtype.itemsize != size - stream.tell():
            raise BadContent(f"{what} declares the shape {self.shape} but does not hold it: it is cut short or damaged")

    def read(self) -> Array:
        """For all but positions."""
        check_count(math.prod(self.shape) * self.dtype.itemsize, MAX_MESH_FILE_BYTES, f"bytes for {self._what}")
        with parsing("a numpy file"):
            return self.read_into(np.empty(self.shape, self.dtype))

    def read_positions(self) -> Array:
        check_positions_shape(self.shape)
        return self.read_into(np.empty(self.shape, np.float32))

    def read_into(self, out: Array) -> Array:
        """Converts piece by piece, so that a float64 file needs no float64 memory."""
        if out.dtype.kind == "f" and self.dtype.kind not in "iuf":
            raise BadContent(f"{self._what} does not hold numbers")
        flat = out.T.flat if self._transposed else out.reshape(-1)
        with parsing("a numpy file"), np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, out.size, _VALUES_AT_ONCE):
                count = min(_VALUES_AT_ONCE, out.size - start)
                piece = self._stream.read(count * self.dtype.itemsize)
                flat[start : start + count] = np.frombuffer(piece, self.dtype, count)
        return out


class Archive:
    """An open .npz file."""

    def __init__(self, file: zipfile.ZipFile, size: int) -> None:
        self._file, self._size = file, size
        self._members = {member.filename.removesuffix(".npy"): member for member in file.infolist()}

    def __contains__(self, key: str) -> bool:
        return key in self._members

    def __getitem__(self, key: str) -> StoredArray:
        if key not in self:
            raise BadContent(f"has no array `{key}`, only {list(self._members)[:12]!a}")
        member = self._members[key]
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadContent(f"`{key}` is not compressed in numpy's way")
        if member.file_size > self._size * (MAX_COMPRESSION if member.compress_type else 1):
            raise BadContent(f"`{key}` declares {member.file_size:,} bytes, more than the file can hold")
        with parsing("an .npz file"):
            stream = self._file.open(member)
            return StoredArray(stream, member.file_size, f"`{key}`")

    def get(self, key: str) -> Array | None:
        return self[key].read() if key in self else None


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    with path.open("rb") as stream:
        with parsing("an .npz file"):
            file = open_zip(stream)
        with file:
            yield Archive(file, path.stat().st_size)


@contextmanager
def open_array(path: Path) -> Iterator[StoredArray]:
    with path.open("rb") as stream:
        yield StoredArray(stream, path.stat().st_size, "its array")
