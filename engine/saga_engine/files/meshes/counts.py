"""A mesh file's counts at a glance, for telling which files of a data set differ from the others."""

import re
from pathlib import Path

from saga_engine.files.limits import MAX_MESH_FILE_BYTES, reading

_HEAD_BYTES = 4096
_DECLARED = {".ply": rb"element\s+(?:vertex|face)\s+(\d{1,20})", ".off": rb"OFF\s*(\d{1,20}\s+\d{1,20})"}


def glance(path: Path) -> str:
    """Equal for files of one format and size. It is only a hint: files that differ here may still correspond."""
    suffix = path.suffix.lower()
    with reading(path, MAX_MESH_FILE_BYTES), path.open("rb") as file:
        if suffix == ".obj":
            return str(file.read().count(b"\nv "))
        if suffix in _DECLARED:
            return str(re.findall(_DECLARED[suffix], file.read(_HEAD_BYTES)))
        return suffix
