"""Find out how easily a neural network is fooled by a 3D mesh."""

import importlib
from typing import TYPE_CHECKING

from saga_engine.errors import InputError
from saga_engine.version import __version__

if TYPE_CHECKING:
    from saga_engine.api import attack, sample
    from saga_engine.attacks.run import AttackResult
    from saga_engine.files.meshes import read_mesh, write_mesh
    from saga_engine.geometry.mesh import Mesh

__all__ = ["AttackResult", "InputError", "Mesh", "__version__", "attack", "read_mesh", "sample", "write_mesh"]

_HOMES = {
    "attack": "api",
    "sample": "api",
    "AttackResult": "attacks.run",
    "read_mesh": "files.meshes",
    "write_mesh": "files.meshes",
    "Mesh": "geometry.mesh",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use, so that the command line starts without torch."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
