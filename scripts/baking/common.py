"""What the three shape models share."""

import igl
import numpy as np

from saga_engine.arrays import Array


def classes(names: list[str], train: int, val: int, test: int, unseen: int | None = None) -> dict[str, Array]:
    """Labels and splits for equally large classes. Every shape of class `unseen` is a test shape."""
    labels = np.repeat(np.arange(len(names)), train + val + test)
    split = np.tile(np.repeat(["train", "val", "test"], [train, val, test]), len(names))
    split[labels == unseen] = "test"
    return {"class_names": np.array(names), "labels": labels, "split": split}


def compact_offsets(offsets: Array) -> dict[str, Array]:
    """Offsets (k, n, 3) as 16-bit integers with a scale each."""
    scale = np.abs(offsets).max((1, 2)) / 32767
    return {"offsets": np.round(offsets / scale[:, None, None]).astype(np.int16), "offset_scale": scale}


def largest_part(polygons: Array) -> tuple[Array, Array, Array]:
    """The largest connected part: its vertices' indices, a mask of its polygons, and those renumbered."""
    fans = np.concatenate([polygons[:, [0, i, i + 1]] for i in range(1, polygons.shape[1] - 1)])
    part = igl.vertex_components(fans.astype(np.int64)).ravel()
    kept = part == np.bincount(part).argmax()
    inside = kept[polygons[:, 0]]
    return np.flatnonzero(kept), inside, (np.cumsum(kept) - 1)[polygons[inside]].astype(np.int32)
