"""Where the scene comes from, and where the changed subject goes."""

from abc import ABC, abstractmethod
from pathlib import Path

from torch import Tensor

from saga_engine.errors import InputError
from saga_engine.jobs.caller import Summary
from saga_engine.jobs.meshadv.aim import Aim
from saga_engine.meshadv.problem import Reference
from saga_engine.meshadv.shape import ShapeChange
from saga_engine.meshadv.texture import Carrier, TextureChange
from saga_engine.render.camera import Camera
from saga_engine.render.scene import Scene

LENGTHS = ("mean_shift", "max_shift", "radius")
# A model that takes larger pictures gets ours enlarged.
LARGEST_SHORT_SIDE = 400
MOST_ELONGATION = 8


class Source(ABC):
    """`facts` go into the summary. `unit_length` is the scene's unit in the user's.

    `carrier` is what a change of colour goes on, and `polygons` say which of the subject's triangles are one face.
    """

    facts: Summary
    reference_in_loop: bool
    carrier: Carrier
    polygons: Tensor | None = None
    unit_length = 1.0

    @abstractmethod
    def set_up(self, aim: Aim) -> tuple[Scene, Camera, Reference | None]:
        """The scene, its camera, and the renderer that decides on success if that is not ours."""

    @abstractmethod
    def write(self, folder: Path, changes: ShapeChange | TextureChange, change: Tensor) -> str:
        """Write the changed subject, and return the file's name."""

    def in_own_units(self, measures: dict[str, float]) -> dict[str, float]:
        return {name: value * self.unit_length if name in LENGTHS else value for name, value in measures.items()}


def scaled(width: int, height: int, short_side: int) -> tuple[int, int]:
    if max(width, height) > MOST_ELONGATION * min(width, height):
        raise InputError(f"a picture of {width} x {height} is too narrow; the limit is {MOST_ELONGATION} to 1")
    factor = short_side / min(width, height)
    return round(width * factor), round(height * factor)
