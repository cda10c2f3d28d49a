"""From the names that a user gives to victims and data sets, and to meshes that fit them."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from saga_engine import assets
from saga_engine.cache import Recent
from saga_engine.errors import InputError
from saga_engine.files.checkpoints import read_autoencoder, read_exported
from saga_engine.files.datasets import holds_shapes, read_dataset
from saga_engine.files.victim_file import read_victim
from saga_engine.geometry.mesh import Dataset, Mesh
from saga_engine.geometry.topology import conform
from saga_engine.models.opaque import OpaqueAutoencoder
from saga_engine.models.user_code import call_factory, is_factory, moved_to
from saga_engine.models.victim import Victim
from saga_engine.progress import Progress

# A mesh this many times larger or smaller than the victim's is in other units.
MAX_SIZE_RATIO = 8

_victims: Recent[Victim] = Recent(2)


def load_dataset(name: str, template: Path | None, progress: Progress) -> Dataset:
    if name not in assets.NAMES:
        return read_dataset(Path(name), template, progress)
    if holds_shapes(Path(name)):
        raise InputError(f"{name}: is both an embedded set and a folder here; write ./{name} for the folder")
    return assets.embedded_dataset(name)


def load_victim(spec: str | Path | nn.Module, device: torch.device) -> Victim:
    if isinstance(spec, nn.Module):
        return _from_module(spec, type(spec).__name__, device)
    name = str(spec)
    if name in assets.NAMES:
        if Path(name).is_file():
            raise InputError(f"{name}: is both an embedded victim and a file here; write ./{name} for the file")
        return _victims.get((name, device), lambda: assets.embedded_victim(name, device))
    if is_factory(name):
        # Never kept: the function may read files that have changed since.
        return _from_module(call_factory(name), name, device)
    path = Path(name).expanduser()
    if path.suffix.lower() == ".py":
        raise InputError(f"{name}: name the function that returns the module, as in {name}:load")
    if not path.is_file():
        raise InputError(f"{name}: no such file, and not an embedded victim ({', '.join(assets.NAMES)})")
    status = path.stat()
    return _victims.get((path.resolve(), status.st_mtime_ns, status.st_size, device), lambda: _read(path, name, device))


def _read(path: Path, name: str, device: torch.device) -> Victim:
    try:
        with path.open("rb") as file:
            # A safetensors file starts with eight bytes of length and then JSON.
            is_safetensors = file.read(9)[8:] == b"{"
    except OSError as error:
        raise InputError(f"{name}: cannot be read ({error.strerror})") from error
    if is_safetensors:
        return read_victim(path, name, device)
    # By name, never by content: an export can run code, so one must not pass for a harmless state dict.
    return Victim(name, (read_exported if path.suffix.lower() == ".pt2" else read_autoencoder)(path, device))


def _from_module(module: object, name: str, device: torch.device) -> Victim:
    if not isinstance(module, nn.Module):
        raise InputError(f"{name}: returned {type(module).__name__}, not a torch.nn.Module")
    return Victim(name, OpaqueAutoencoder(moved_to(module, device).eval(), name))


def fit_to_victim(mesh: Mesh, victim: Victim) -> Mesh:
    """The mesh in the victim's vertex order, or an error that says why it cannot be."""
    if victim.template is None:
        if victim.model.vertex_count not in (None, mesh.vertex_count):
            raise InputError(
                f"{mesh.name}: has {mesh.vertex_count:,} vertices, but victim {victim.name} takes "
                f"{victim.model.vertex_count:,}"
            )
        return mesh
    mesh = conform(mesh, victim.template)
    check_same_units(mesh, victim.template)
    return mesh


def check_same_units(mesh: Mesh, reference: Mesh) -> None:
    size, wanted = (float(np.linalg.norm(one.poses[0].std(0, dtype=np.float64))) for one in (mesh, reference))
    if not wanted / MAX_SIZE_RATIO <= size <= wanted * MAX_SIZE_RATIO:
        raise InputError(
            f"{mesh.name}: has a radius of {size:.3g}, but {reference.name} has {wanted:.3g}; use the same units"
        )
