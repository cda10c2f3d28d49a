"""Digests of source code, so that a cached result does not outlive the code that made it."""

import inspect
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

from saga_engine.cache import fingerprint

ENGINE = Path(__file__).parent


@cache
def engine_digest() -> str:
    return _of_files(ENGINE.rglob("*.py"))


def user_digest(classes: Iterable[type]) -> str:
    """Of the `classes`' files, of every imported file that no installer put there, and of the installed versions."""
    standard = Path(sysconfig.get_path("stdlib"))
    imported = {_file_of(module) for name, module in list(sys.modules.items()) if name != "__main__"}
    files = {
        path
        for path in imported
        if not ({"site-packages", "dist-packages"} & set(path.parts) or {standard, ENGINE} & set(path.parents))
    } | {_file_of(inspect.getmodule(one)) for one in classes}
    versions = sorted({f"{one.name} {one.version}" for one in metadata.distributions()})
    return fingerprint(_of_files(path for path in files if path.is_file()), versions)


def _file_of(module: object) -> Path:
    # Not `getattr`, on which a lazy module would import more.
    return Path(getattr(module, "__dict__", {}).get("__file__") or "")


def _of_files(paths: Iterable[Path]) -> str:
    """The same wherever the files lie, and whichever line ends they have."""
    return fingerprint(*sorted({fingerprint(path.read_bytes().splitlines()) for path in paths}))
