"""From shapes and whatever labels and split their files had to a data set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from saga_engine.arrays import Array
from saga_engine.files.limits import BadContent
from saga_engine.geometry.mesh import Dataset, Mesh
from saga_engine.geometry.topology import conform

ONE_CLASS = "shapes"
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def assemble(
    mesh: Mesh,
    labels: Array | None = None,
    class_names: Sequence[str] | None = None,
    split: Array | None = None,
    sequences: Array | None = None,
) -> Dataset:
    """`labels` index `class_names` if there are any, and else are the classes' names or numbers themselves.

    `sequences` has a number per shape, which the frames of one recording share.
    """
    mesh = replace(mesh, vertices=mesh.poses)
    count = len(mesh.vertices)
    if labels is None:
        labels, class_names = np.zeros(count, np.int64), (ONE_CLASS,)
    elif class_names is None:
        names, labels = np.unique(labels, return_inverse=True)
        class_names = [str(name) for name in names.tolist()]
    if split is None:
        split = default_split(labels, np.arange(count) if sequences is None else sequences)
    return Dataset(mesh, labels.astype(np.int64), tuple(class_names), np.asarray(split, "U5"))


def default_split(labels: Array, sequences: Array) -> Array:
    """A tenth of each class, rounded and evenly spread, for validation, and another for testing.

    Neighbouring frames are near copies, so sequences are held out whole where a class has enough of them.
    """
    split = np.full(len(labels), "train")
    for members in np.split(labels.argsort(kind="stable"), np.cumsum(np.bincount(labels))[:-1]):
        distinct, units = np.unique(sequences[members], return_inverse=True)
        count, units = (len(distinct), units) if len(distinct) >= 5 else (len(members), np.arange(len(members)))
        held = 2 * ((count + 5) // 10)
        places = (2 * np.arange(held) + 1) * count // max(2 * held, 1)
        split[members[np.isin(units, places[0::2])]] = "val"
        split[members[np.isin(units, places[1::2])]] = "test"
    return split


def fitted(mesh: Mesh, template: Mesh | None) -> Mesh:
    """The shapes in the template's vertex order, with its polygons and UVs."""
    if template is None:
        return mesh
    return replace(template, vertices=conform(_without_extras(mesh, template), template).vertices, name=mesh.name)


def _without_extras(mesh: Mesh, template: Mesh) -> Mesh:
    """Drops whole parts that follow the template's vertices, such as the eyeballs of raw CoMA."""
    count = template.vertex_count
    if mesh.vertex_count <= count:
        return mesh
    inside = mesh.faces < count
    if inside.all() or (inside.any(1) != inside.all(1)).any() or inside[:, 0].sum() != len(template.faces):
        return mesh
    return Mesh.from_faces(mesh.vertices[..., :count, :], mesh.faces[inside[:, 0]], mesh.name)


def per_shape(values: Array, count: int, what: str) -> Array:
    if values.size != count:
        raise BadContent(f"has {count:,} shapes but {values.size:,} entries in `{what}`")
    return values.ravel()
