"""Data sets in .npz and .npy files."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from saga_engine.arrays import Array
from saga_engine.files.datasets.assembly import SPLIT_WORDS, assemble, fitted, per_shape
from saga_engine.files.limits import MAX_DATASET_FILE_BYTES, BadContent, check_positions_shape, parsing, reading
from saga_engine.files.meshes import read_mesh
from saga_engine.files.meshes.checks import check_finite, whole_numbers
from saga_engine.files.meshes.npz import archived_mesh
from saga_engine.files.meshes.stored_arrays import StoredArray, open_archive, open_array
from saga_engine.geometry.mesh import Dataset, Mesh

# CoMA and Neural3DMM validate on this many of the last training shapes.
VALIDATION_ROWS = 100


def read_npz(path: Path, template: Mesh | None) -> Dataset:
    with open_archive(path) as archive:
        labels, names, split = (archive.get(key) for key in ("labels", "class_names", "split"))
        if template and "faces" not in archive and "corners" not in archive:
            _check_fit(archive["vertices"], template)
            mesh = replace(template, vertices=archive["vertices"].read_positions(), name=str(path))
            check_finite(mesh.vertices)
        else:
            mesh = fitted(archived_mesh(archive, path), template)
    count = len(mesh.poses)
    class_names = None if names is None else _words(names)
    if labels is not None:
        labels = _labels(per_shape(labels, count, "labels"), class_names)
    return assemble(mesh, labels, class_names, None if split is None else _split(per_shape(split, count, "split")))


def _words(values: Array) -> list[str]:
    with parsing("valid text"):
        return [
            word.decode(errors="replace") if isinstance(word, bytes) else str(word) for word in values.ravel().tolist()
        ]


def _labels(labels: Array, names: list[str] | None) -> Array:
    if names is not None and len(set(names)) < len(names):
        raise BadContent("`class_names` has a name twice")
    if labels.dtype.kind in "SU":
        if names is None:
            return np.array(_words(labels))
        numbers = {name: index for index, name in enumerate(names)}
        if unknown := set(_words(labels)) - set(numbers):
            raise BadContent(f"the label {min(unknown)[:60]!r} is not in `class_names`")
        return np.array([numbers[word] for word in _words(labels)])
    labels = whole_numbers(labels, "labels")
    if names is None or (labels.min() >= 0 and labels.max() < len(names)):
        return labels
    # Labels that do not count from 0 take the names in rising order.
    values, labels = np.unique(labels, return_inverse=True)
    if len(values) != len(names):
        raise BadContent(
            f"its labels run from {values[0]} to {values[-1]}, which {len(names)} `class_names` do not fit"
        )
    return labels


def _split(split: Array) -> Array:
    words = [word.strip().lower() for word in _words(split)]
    if unknown := set(words) - set(SPLIT_WORDS):
        raise BadContent(f"`split` holds {min(unknown)[:60]!r}, but only train, val and test are known")
    return np.array([SPLIT_WORDS[word] for word in words])


def read_npy(path: Path, files: list[Path], template: Mesh | None) -> Dataset:
    """One array of shapes, or a folder's train.npy, val.npy and test.npy."""
    template = template or _template_near(files[0].parent)
    counts = []
    for file in files:
        with reading(file, MAX_DATASET_FILE_BYTES), open_array(file) as stored:
            _check_fit(stored, template)
            counts.append(stored.shape[0] if len(stored.shape) == 3 else 1)
    check_positions_shape((sum(counts), template.vertex_count, 3))
    vertices = np.empty((sum(counts), template.vertex_count, 3), np.float32)
    for file, part in zip(files, np.split(vertices, np.cumsum(counts)[:-1]), strict=True):
        with reading(file, MAX_DATASET_FILE_BYTES), open_array(file) as stored:
            check_finite(stored.read_into(part))
    split = None
    if len(files) > 1:
        split = np.repeat([file.stem for file in files], counts)
        if "val" not in split:
            split[counts[0] - min(VALIDATION_ROWS, counts[0] // 10) : counts[0]] = "val"
    return assemble(replace(template, vertices=vertices, name=str(path)), split=split)


def _template_near(folder: Path) -> Mesh:
    above = folder.absolute().parent
    places = [folder, folder / "template"]
    if folder.absolute().name in ("preprocessed", "sliced"):
        places += [above, above / "template"]
    for file in (place / name for place in places for name in ("template.obj", "template.ply")):
        if file.is_file():
            return read_mesh(file)
    raise BadContent("holds no faces; name the mesh that has them with --template")


def _check_fit(stored: StoredArray, template: Mesh) -> None:
    check_positions_shape(stored.shape)
    if stored.shape[-2] != template.vertex_count:
        raise BadContent(
            f"its shapes have {stored.shape[-2]:,} vertices, but {template.name} has {template.vertex_count:,}"
        )
