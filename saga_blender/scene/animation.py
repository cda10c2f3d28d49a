"""Shape keys that show an attack happening."""

from typing import Any

import bpy
import numpy as np

from ..errors import InputError
from .placement import add_object, box_of, free_stem, moved, shift_to_free_space, world_matrix
from .shapes import Array, positions, read_array, set_positions, write_array

EVOLUTION_FRAMES = 100


def animate_steps(obj: Any, steps: Array) -> None:
    """Play the steps (steps, n, 3) from the scene's first frame on, as absolute shape keys."""
    for number, vertices in enumerate(steps):
        last = _add_key(obj, f"Step {number}", vertices)
        last.interpolation = "KEY_LINEAR"
    keys, scene = obj.data.shape_keys, bpy.context.scene
    keys.use_relative = False
    end = max(scene.frame_start + 1, min(scene.frame_end, scene.frame_start + EVOLUTION_FRAMES - 1))
    for frame, time in ((end, last.frame), (scene.frame_start, 0.0)):
        keys.eval_time = time
        keys.keyframe_insert("eval_time", frame=frame)


def add_perturbation_key(adversarial: Any) -> Any:
    """A new object with the source's shape, and a shape key that leads from it to the adversarial one."""
    if adversarial.data.is_editmode or "perturbation" not in adversarial.data.attributes:
        raise InputError(f"{adversarial.name}: is in Edit Mode, or has lost its attribute `perturbation`")
    bent = positions(adversarial.data)
    clean = bent - read_array(adversarial.data.attributes["perturbation"].data, "vector", np.float32, 3)
    matrix = world_matrix(adversarial)
    box = box_of(bent, matrix)
    matrix = moved(matrix, shift_to_free_space(box, gap=np.ptp(box[:, 0]) / 3))
    name = free_stem(adversarial.name.removesuffix(" adversarial"), [" keyed"]) + " keyed"
    obj = add_object(name, adversarial.data.copy(), matrix, bpy.context.scene.collection)
    obj.data.name = name
    obj.shape_key_clear()
    set_positions(obj.data, clean)
    _add_key(obj, "Basis", clean)
    _add_key(obj, "Perturbation", bent).value = 1.0
    obj.active_shape_key_index = 1
    return obj


def _add_key(obj: Any, name: str, vertices: Array) -> Any:
    key = obj.shape_key_add(name=name, from_mix=False)
    write_array(key.points, "co", vertices)
    return key
