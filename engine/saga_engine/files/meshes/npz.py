"""Numpy archives: `vertices`, then `faces` or `corners` and `sizes`, and perhaps `uvs`, `colours` and a `name`."""

from dataclasses import replace
from pathlib import Path

from saga_engine.archives import write_arrays
from saga_engine.arrays import Array
from saga_engine.errors import InputError
from saga_engine.files.limits import BadContent, check_positions_shape
from saga_engine.files.meshes.checks import checked_mesh, flatten_faces
from saga_engine.files.meshes.memo import Memo
from saga_engine.files.meshes.stored_arrays import Archive, open_archive
from saga_engine.geometry.mesh import Mesh


def read(path: Path, memo: Memo) -> Mesh:
    with open_archive(path) as archive:
        return archived_mesh(archive, path)


def archived_mesh(archive: Archive, path: Path) -> Mesh:
    # With a `name`, messages speak of the Blender object and not of a temporary file.
    name = str(archive["name"].read() if "name" in archive else path)
    try:
        return replace(_unnamed_mesh(archive), name=name)
    except BadContent as error:
        raise InputError(f"{name}: {error}") from error


def _unnamed_mesh(archive: Archive) -> Mesh:
    vertices = archive["vertices"]
    check_positions_shape(vertices.shape)
    if "corners" in archive:
        corners, sizes = archive["corners"].read(), archive["sizes"].read()
    else:
        corners, sizes = flatten_faces(archive["faces"].read())
    return checked_mesh(vertices.read_positions(), corners, sizes, archive.get("uvs"), archive.get("colours"))


def write(path: Path, mesh: Mesh) -> None:
    arrays: dict[str, Array | None] = {"vertices": mesh.vertices, "uvs": mesh.uvs, "colours": mesh.colours}
    # `faces` is always there, for other programs.
    arrays["faces"] = mesh.faces
    if (mesh.sizes != 3).any():
        arrays |= {"corners": mesh.corners, "sizes": mesh.sizes}
    write_arrays(path, {key: array for key, array in arrays.items() if array is not None})
