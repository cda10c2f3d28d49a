"""An attack's result folder, as arrays that are ready to be written to meshes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .colours import MAPS, map_colours
from .shapes import Array, Shape

RESULTS = ("adversarial", "reconstruction")
CONTEXT = ("source", "target", "source_reconstruction", "target_reconstruction")

Attributes = dict[str, tuple[str, Array]]


@dataclass(frozen=True, eq=False)
class Outcome:
    """All three are by role: a name in RESULTS or CONTEXT. An attribute is its Blender type and its values."""

    summary: dict[str, Any]
    vertices: dict[str, Array]
    attributes: dict[str, Attributes]
    evolution: dict[str, Array]

    @classmethod
    def load(cls, folder: Path, summary: dict[str, Any], source: Shape) -> "Outcome":
        """In the vertex order of `source`."""
        result, details = _arrays(folder / "result.npz"), _arrays(folder / "details.npz")
        renumbered = not np.array_equal(details["source"], source.vertices)
        order = source.engine_vertices(details["corners"]) if renumbered else slice(None)
        vertices = {role: result[role][0, order] for role in RESULTS} | {role: details[role][order] for role in CONTEXT}
        attributes: dict[str, Attributes] = {role: {} for role in RESULTS}
        for role in RESULTS:
            for name in MAPS:
                values = details[f"{role}_{name}"][order]
                colours = map_colours(values, summary["ranges"][name], summary["palette"])
                attributes[role] |= {name: ("FLOAT_COLOR", colours), f"{name}_value": ("FLOAT", values)}
        attributes["adversarial"]["perturbation"] = ("FLOAT_VECTOR", vertices["adversarial"] - vertices["source"])
        steps = _arrays(path) if (path := folder / "evolution.npz").exists() else {}
        # The folder is a temporary one, and its name has no place in a saved file.
        summary = {key: value for key, value in summary.items() if key != "out"}
        return cls(summary, vertices, attributes, {role: poses[:, order] for role, poses in steps.items()})


def _arrays(path: Path) -> dict[str, Array]:
    with np.load(path) as stored:
        return dict(stored)
