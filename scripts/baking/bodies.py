"""Five adult builds in many poses, from Anny's MakeHuman assets."""

import igl
import numpy as np

from baking.common import classes, largest_part
from saga_engine.arrays import Array

VERTICES = 3100
BUILDS = {
    "slim": {"gender": 1.0, "age": 0.70, "muscle": 0.4, "weight": 0.15, "height": 0.45},
    "athletic": {"gender": 0.0, "age": 0.70, "muscle": 1.0, "weight": 0.60, "height": 0.52},
    "heavy": {"gender": 0.0, "age": 0.85, "muscle": 0.2, "weight": 1.00, "height": 0.42},
    "tall": {"gender": 0.1, "age": 0.75, "muscle": 0.3, "weight": 0.10, "height": 0.66},
    "stout": {"gender": 1.0, "age": 0.90, "muscle": 0.3, "weight": 1.00, "height": 0.30},
}
# Degrees about x (right), y (back) and z (up). A left bone's range is mirrored for the right one.
TRUNK = {
    "root": ((0, 0), (0, 0), (0, 0)),
    "spine04": ((-5, 14), (-7, 7), (-10, 10)),
    "spine02": ((-5, 10), (-6, 6), (-12, 12)),
    "neck02": ((-12, 15), (-8, 8), (-30, 30)),
}
LIMBS = {
    "upperleg01": ((-40, 15), (-14, 2), (0, 0)),
    "lowerleg01": ((0, 55), (0, 0), (0, 0)),
    "upperarm01": ((-35, 20), (-35, 12), (0, 0)),
    "lowerarm01": ((-35, 20), (0, 0), (0, 0)),
}


def make(rng: np.random.Generator) -> dict[str, Array]:
    import anny

    model = anny.Anny(topology="notoes", local_changes="none")
    builds = [model(phenotype_kwargs=build) for build in BUILDS.values()]
    kept, _, faces = largest_part(model.faces.numpy())
    rest = np.stack([build["rest_vertices"][0].numpy()[kept] for build in builds])
    coarse, corners, shares = _decimate(rest.mean(0), faces)

    ranges = {name: np.array(limits) for name, limits in TRUNK.items()}
    for name, limits in LIMBS.items():
        ranges[f"{name}.L"], ranges[f"{name}.R"] = np.array(limits), np.array(limits) * [[1], [-1], [-1]]
    moving = sorted(model.bone_labels.index(name) for name in ranges)
    owner = _nearest_moving_bone(model.bone_parents, moving)
    skin = np.zeros((len(kept), len(moving)))
    bones = owner[model.vertex_bone_indices.numpy()[kept]]
    np.add.at(skin, (np.arange(len(kept))[:, None], bones), model.vertex_bone_weights.numpy()[kept])

    table = classes(list(BUILDS), train=600, val=20, test=50)
    low, high = np.radians([ranges[model.bone_labels[bone]] for bone in moving]).transpose(2, 0, 1)
    turns = low + (high - low) * rng.beta(2, 2, (len(table["labels"]), *low.shape))
    return {
        **table,
        "rest": np.einsum("vc,kvci->kvi", shares, rest[:, corners]).astype(np.float32),
        "skin": np.einsum("vc,vcb->vb", shares, skin[corners]).astype(np.float32),
        "joints": np.stack([build["rest_bone_heads"][0].numpy()[moving] for build in builds]).astype(np.float32),
        "parents": np.array([owner[model.bone_parents[bone]] if bone else -1 for bone in moving]),
        "turns": turns.astype(np.float16),
        "polygons": coarse.astype(np.int32),
    }


def _decimate(vertices: Array, faces: Array) -> tuple[Array, Array, Array]:
    """Coarse faces, and each coarse vertex as three fine vertices and their shares."""
    vertices, faces = vertices.astype(np.float64), faces.astype(np.int64)
    points, coarse = igl.qslim(vertices, faces.astype(np.int32), 2 * VERTICES - 4, True)[:2]
    _, nearest, projected = igl.point_mesh_squared_distance(points, vertices, faces)
    corners = faces[nearest]
    return coarse, corners, igl.barycentric_coordinates(projected, *(vertices[corner] for corner in corners.T))


def _nearest_moving_bone(parents: list[int], moving: list[int]) -> Array:
    """For every bone of the rig, the place in `moving` of itself or its closest moving ancestor."""
    owner = np.zeros(len(parents), int)
    for bone, parent in enumerate(parents):
        owner[bone] = moving.index(bone) if bone in moving else owner[parent]
    return owner
