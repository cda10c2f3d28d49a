"""Mesh files, read and written with their vertex order, polygons, UVs and colours."""

from dataclasses import replace
from pathlib import Path

from saga_engine.errors import InputError
from saga_engine.files.limits import MAX_DATASET_FILE_BYTES, MAX_MESH_FILE_BYTES, reading
from saga_engine.files.meshes import gltf, npz, obj, off, ply, stl
from saga_engine.files.meshes.memo import Memo
from saga_engine.geometry.mesh import Mesh

_FORMATS = {".obj": obj, ".ply": ply, ".off": off, ".stl": stl, ".glb": gltf, ".gltf": gltf, ".npz": npz}
MESH_SUFFIXES = tuple(_FORMATS)


def mesh_suffix(path: Path) -> str:
    """The suffix in lower case. Raises unless it names a mesh format."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: the suffix names no mesh format; use one of {' '.join(MESH_SUFFIXES)}")
    return path.suffix.lower()


def read_mesh(path: Path | str, memo: Memo | None = None) -> Mesh:
    """Read any mesh file. Files read with one `memo` share the work, and the arrays, of the parts they repeat."""
    path = Path(path)
    with reading(path, MAX_DATASET_FILE_BYTES if path.suffix.lower() == ".npz" else MAX_MESH_FILE_BYTES):
        mesh = _FORMATS[mesh_suffix(path)].read(path, memo or Memo())
    return mesh if mesh.name != Mesh.name else replace(mesh, name=str(path))


def check_mesh_output(path: Path, mesh: Mesh) -> None:
    if (suffix := mesh_suffix(path)) != ".npz" and len(mesh.poses) > 1:
        raise InputError(f"{path}: a {suffix} file holds one shape, not {len(mesh.poses):,}; use .npz")


def write_mesh(path: Path | str, mesh: Mesh) -> None:
    """Write all that the suffix's format can hold."""
    path = Path(path)
    check_mesh_output(path, mesh)
    if (suffix := mesh_suffix(path)) != ".npz":
        mesh = mesh.moved(mesh.poses[0])
    _FORMATS[suffix].write(path, mesh)
