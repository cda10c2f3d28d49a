"""Writing one mesh file that a user asked for."""

from pathlib import Path

from saga_engine.atomic import atomic_file, check_output_file
from saga_engine.errors import InputError
from saga_engine.files.meshes import MESH_SUFFIXES, write_mesh
from saga_engine.geometry.mesh import Mesh


def save_mesh(path: Path, mesh: Mesh, overwrite: bool) -> None:
    if path.suffix.lower() not in MESH_SUFFIXES:
        raise InputError(f"{path}: its suffix must be one of {', '.join(MESH_SUFFIXES)}")
    if len(mesh.poses) > 1 and path.suffix.lower() != ".npz":
        raise InputError(f"{path}: only an .npz file can hold the {len(mesh.poses):,} shapes of {mesh.name}")
    check_output_file(path, overwrite)
    with atomic_file(path) as staged:
        write_mesh(staged, mesh if len(mesh.poses) > 1 else mesh.moved(mesh.poses[0]))
