"""Measures of an attacked pair by libigl, in float64, with none of the engine's code."""

import igl
import igl.predicates
import numpy as np

from saga_engine.arrays import Array


def curvature_and_areas(vertices: Array, faces: Array) -> tuple[Array, Array]:
    exact = vertices.astype(np.float64)
    areas = igl.massmatrix(exact, faces, igl.MASSMATRIX_TYPE_BARYCENTRIC).diagonal()
    return np.linalg.norm(igl.cotmatrix(exact, faces) @ exact / areas[:, None], axis=1), areas


def distortion(moved: Array, clean: Array, faces: Array) -> float:
    (after, _), (before, areas) = (curvature_and_areas(one, faces) for one in (moved, clean))
    return float(np.abs(after - before) @ areas / areas.sum())


def score(source: Array, target: Array, adversarial: Array, reconstruction: Array, faces: Array) -> dict[str, float]:
    both = [one.astype(np.float64) for one in (source, adversarial)]
    cosines = np.einsum("fi,fi->f", *(igl.per_face_normals(one, faces) for one in both))
    before, after = (len(np.unique(igl.predicates.find_self_intersections(one, faces)[1])) for one in both)
    return {
        "source_distortion": distortion(adversarial, source, faces),
        "target_distortion": distortion(reconstruction, target, faces),
        "target_error": float(np.linalg.norm(reconstruction - target) / len(target) ** 0.5),
        "shift": float(np.linalg.norm(adversarial - source) / len(source) ** 0.5),
        "normal_change": float(np.degrees(np.arccos(np.clip(cosines, -1, 1)).mean())),
        "folded_faces": int((cosines < 0).sum()),
        "added_crossings": max(after - before, 0),
    }
