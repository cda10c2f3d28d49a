"""Mesh files, read and written with their vertex order, polygons, UVs and colours."""

from dataclasses import replace
from pathlib import Path

from saga_engine.atomic import atomic_file, check_output_file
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


def write_mesh(path: Path | str, mesh: Mesh, overwrite: bool = False) -> None:
    """Write all that the suffix's format can hold. The file appears whole or not at all."""
    path = Path(path)
    if (suffix := mesh_suffix(path)) != ".npz":
        if len(mesh.poses) > 1:
            raise InputError(f"{path}: a {suffix} file holds one shape, not {len(mesh.poses):,}; use .npz")
        mesh = mesh.moved(mesh.poses[0])
    check_output_file(path, overwrite)
    with atomic_file(path, overwrite) as staged:
        _FORMATS[suffix].write(staged, mesh)
