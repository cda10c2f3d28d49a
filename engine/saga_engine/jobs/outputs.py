"""Writing one mesh file that a user asked for."""

from pathlib import Path

from saga_engine.atomic import atomic_file, check_output_file
from saga_engine.files.meshes import check_mesh_output, write_mesh
from saga_engine.geometry.mesh import Mesh


def save_mesh(path: Path, mesh: Mesh, overwrite: bool) -> None:
    check_mesh_output(path, mesh)
    check_output_file(path, overwrite)
    with atomic_file(path) as staged:
        write_mesh(staged, mesh)
