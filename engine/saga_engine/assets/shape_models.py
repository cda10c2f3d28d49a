"""The compact models that the embedded shapes are generated from."""

from collections.abc import Mapping

import numpy as np

from saga_engine.arrays import Array


def generate(model: Mapping[str, Array], indices: Array) -> Array:
    """The shapes at `indices` of a stored model: (k,) -> (k, n, 3)."""
    shapes = _skin(model, indices) if "joints" in model else _blend(model, indices)
    return shapes.astype(np.float32)


def _blend(model: Mapping[str, Array], indices: Array) -> Array:
    """A rest shape per class plus a weighted sum of offsets."""
    weights = model["weights"][indices] * model["offset_scale"]
    offsets = np.tensordot(weights.astype(np.float32), model["offsets"].astype(np.float32), 1)
    return model["rest"][model["labels"][indices]] + offsets


def _skin(model: Mapping[str, Array], indices: Array) -> Array:
    """A rest shape per class, posed by linear blend skinning."""
    from scipy.spatial.transform import Rotation

    labels = model["labels"][indices]
    rest, joints, turns = model["rest"][labels], model["joints"][labels], model["turns"][indices]
    rotations = Rotation.from_rotvec(turns.reshape(-1, 3).astype(float)).as_matrix().reshape(*turns.shape, 3)
    bones = np.zeros((*joints.shape[:2], 4, 4))
    bones[..., :3, :3], bones[..., 3, 3] = rotations, 1
    bones[..., :3, 3] = joints - np.einsum("kbij,kbj->kbi", rotations, joints)
    for bone, parent in enumerate(model["parents"]):
        if parent >= 0:
            bones[:, bone] = bones[:, parent] @ bones[:, bone]
    blended = model["skin"] @ bones[:, :, :3].reshape(len(indices), -1, 12).astype(np.float32)
    blended = blended.reshape(len(indices), -1, 3, 4)
    return np.einsum("knij,knj->kni", blended[..., :3], rest) + blended[..., 3]
