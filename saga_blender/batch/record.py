"""`saga-batch.json`: how each pair of a run came out, and from which inputs, so that the run can be resumed."""

import argparse
import hashlib
import json
from pathlib import Path
from typing import Any

from .. import VERSION
from ..errors import InputError
from ..outputs import staged
from ..scene.shapes import Shape
from .pairs import Pair

NAME, FORMAT = "saga-batch.json", 1
# The options that change what a pair's files hold.
DECISIVE = (
    *("victim", "preset", "mode", "strength", "max_shift", "max_distortion"),
    *("evolution", "render", "two_rows", "up"),
)

Entries = dict[str, dict[str, Any]]


def read(path: Path) -> Entries:
    if not path.exists():
        return {}
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise InputError(f"{path}: has format {stored['format']}, from a newer version; update SAGA")
        return {name: dict(entry) for name, entry in stored["pairs"].items()}
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{path}: is not the record of an earlier run; remove it or name another folder") from error


def write(path: Path, entries: Entries) -> None:
    with staged(path) as draft:
        draft.write_text(json.dumps({"format": FORMAT, "pairs": entries}, indent=1), encoding="utf-8")


def settings_digest(arguments: argparse.Namespace) -> str:
    files = [Path(arguments.victim), Path(arguments.victim.rpartition(":")[0])]
    return repr([VERSION, [getattr(arguments, name) for name in DECISIVE], [_content(file) for file in files]])


def pair_digest(pair: Pair, settings: str) -> str:
    parts = [settings, _content(pair.source), _content(pair.target), pair.target_class]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _content(mesh: Path | Shape | None) -> str | None:
    if isinstance(mesh, Path):
        try:
            with mesh.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except (OSError, ValueError):
            return None
    return mesh.digest() if mesh else None
