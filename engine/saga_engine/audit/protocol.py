"""Which shapes are attacked, and towards which."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from saga_engine.arrays import Array
from saga_engine.errors import InputError
from saga_engine.geometry.mesh import Dataset, nearest

Choice = Literal["nearest", "random"]

# Within a class, faces differ by a few hundredths of their radius and posed bodies by tenths.
ARTICULATED_SPREAD = 0.08
MAX_SHAPE_BYTES = 8 * 2**30


@dataclass(frozen=True)
class PairList:
    """Places in the data set, one for each pair."""

    source: Array
    target: Array

    def __len__(self) -> int:
        return len(self.source)

    def take(self, chosen: Array | slice) -> "PairList":
        return PairList(self.source[chosen], self.target[chosen])


def split_classes(dataset: Dataset, unseen_names: Sequence[str]) -> tuple[list[int], list[int]]:
    """Of the classes with test shapes, those that the victim and the classifier know, and the others."""
    tested, taught = (set(dataset.labels[dataset.split == split].tolist()) for split in ("test", "train"))
    known = sorted(label for label in tested & taught if dataset.class_names[label] not in unseen_names)
    if len(known) < 2:
        raise InputError(
            f"{dataset.mesh.name}: an audit needs two classes with shapes in both the train and the test split, and "
            f"this has {len(known)}. Without a given split, a class needs five shapes"
        )
    return known, sorted(tested - set(known))


def tested_shapes(dataset: Dataset, label: int) -> Array:
    return np.flatnonzero((dataset.labels == label) & (dataset.split == "test"))


def evenly(members: Array, count: int) -> Array:
    """`count` of them, or all if there are no more. Neighbours are often frames of one recording."""
    count = min(count, len(members))
    return members[np.arange(count) * len(members) // count]


def choose_sources(dataset: Dataset, classes: Sequence[int], count: int) -> Array:
    return np.concatenate([evenly(tested_shapes(dataset, label), count) for label in classes])


def pair_up(dataset: Dataset, sources: Array, classes: Sequence[int], choice: Choice, seed: int) -> PairList:
    """Each source with a test shape of each of the `classes` but its own, source by source."""
    poses = dataset.mesh.poses
    rows, places = np.nonzero(dataset.labels[sources, None] != np.array(classes))
    if len(rows) * poses[0].nbytes > MAX_SHAPE_BYTES:
        raise InputError(
            f"{dataset.mesh.name}: the results of {len(rows):,} pairs would pass the limit of "
            f"{MAX_SHAPE_BYTES >> 30} GiB; lower --sources-per-class"
        )
    rng, columns, shapes = np.random.default_rng(seed), [], poses[sources]
    for label in classes:
        members = tested_shapes(dataset, label)
        columns.append(
            members[nearest(shapes, poses[members])] if choice == "nearest" else rng.choice(members, len(sources))
        )
    return PairList(sources[rows], np.stack(columns, axis=1)[rows, places])


def fitting_preset(dataset: Dataset, classes: Sequence[int]) -> str:
    """The paper has one preset for faces, and one for shapes whose limbs move."""
    spreads = []
    for label in classes:
        shapes = dataset.mesh.poses[evenly(np.flatnonzero(dataset.labels == label), 32)]
        shapes = shapes - shapes.mean(1, keepdims=True)
        spreads.append(np.sqrt(shapes.var(0).sum() / np.square(shapes[0]).sum()))
    return "paper-animals" if np.median(spreads) > ARTICULATED_SPREAD else "paper-faces"
