"""Sets of registered shapes, in the layouts that people keep them in."""

from pathlib import Path

from saga_engine.errors import InputError
from saga_engine.files.datasets import numpy_files, published
from saga_engine.files.datasets.folders import list_files, read_mesh_folder
from saga_engine.files.limits import MAX_DATASET_FILE_BYTES, BadContent, reading
from saga_engine.files.meshes import MESH_SUFFIXES, read_mesh
from saga_engine.geometry.mesh import Dataset, Mesh
from saga_engine.progress import Progress, silent


def read_dataset(path: Path, template: Path | None = None, progress: Progress = silent) -> Dataset:
    """`template` gives its polygons and UVs to the set. A .npy file, which has none, needs one."""
    reference = read_mesh(template) if template else None
    if not path.is_dir():
        return _read_file(path, reference, progress)
    try:
        return _read_folder(path, reference, progress)
    except BadContent as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{error.filename or path}: cannot be read ({error.strerror})") from error


def holds_shapes(folder: Path) -> bool:
    return any(file.suffix.lower() in (*MESH_SUFFIXES, ".npy", ".mat", ".hdf5") for file in folder.rglob("*"))


def _read_file(path: Path, template: Mesh | None, progress: Progress) -> Dataset:
    with reading(path, MAX_DATASET_FILE_BYTES):
        match path.suffix.lower():
            case ".npz":
                return numpy_files.read_npz(path, template)
            case ".npy":
                return numpy_files.read_npy(path, [path], template)
            case ".mat":
                return published.read_coma_fem(path, template, progress)
            case ".hdf5" | ".h5":
                return published.read_dfaust(path, [path], template, progress)
        raise BadContent("is no data set; name a folder of meshes or an .npz, .npy, .mat or .hdf5 file")


def _read_folder(folder: Path, template: Mesh | None, progress: Progress) -> Dataset:
    files = list_files(folder)
    for place in (folder, folder / "preprocessed", folder / "sliced"):
        if (place / "train.npy").is_file():
            parts = [place / f"{split}.npy" for split in ("train", "val", "test")]
            return numpy_files.read_npy(folder, [part for part in parts if part.is_file()], template)
    if found := [file for file in files if file.name == "coma_FEM.mat"]:
        return _read_file(found[0], template, progress)
    if found := [file for file in files if file.name in ("registrations_f.hdf5", "registrations_m.hdf5")]:
        return published.read_dfaust(folder, found, template, progress)
    return (
        published.read_faust(folder, files, template, progress)
        or published.read_smal(folder, files, template, progress)
        or read_mesh_folder(folder, files, template, progress)
    )
