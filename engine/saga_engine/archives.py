"""Zip archives, in which numpy and torch keep arrays."""

import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import numpy as np

from saga_engine.arrays import Array

_LAST_RECORD, _LAST_RECORD_BYTES, _MANY = b"PK\5\6", 22, 0xFFFF


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """As `np.savez`, which adds to any other suffix and, in numpy 1, leaves the file open on a full disk."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(values), allow_pickle=False)


def open_zip(stream: IO[bytes]) -> zipfile.ZipFile:
    """No checksum covers an archive's directory, and damage to it would make a member vanish without a word."""
    archive = zipfile.ZipFile(stream)
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - _MANY - _LAST_RECORD_BYTES))
    record = stream.read().rpartition(_LAST_RECORD)[2]
    if int.from_bytes(record[6:8], "little") not in (len(archive.infolist()), _MANY):
        raise zipfile.BadZipFile("its directory is incomplete")
    for member in archive.infolist():
        # Opening compares the name with the member's own.
        archive.open(member).close()
    return archive
