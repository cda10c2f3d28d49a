"""Changes of shape: a shift for each vertex, in units of the subject's radius."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.geometry.cleaning import clean_mesh
from saga_engine.geometry.crossings import crossing_pairs
from saga_engine.linalg.cholesky import SparseCholesky
from saga_engine.meshadv.diffusion import diffusion
from saga_engine.render.raster import take
from saga_engine.render.scene import Body, bounding_sphere
from saga_engine.render.vectors import dot, face_vectors, unit

REACH_PIXELS = 1.5
STEP_DEGREES = 1.0
STEP_PIXELS = 0.5
# No face turns farther or shrinks more, so none comes near folding over.
LEAST_COSINE, LEAST_AREA = 0.64, 0.2
SOFT_RETREATS = 3


class ShapeChange:
    """Coincident vertices move together, so seams stay shut. `pixel` is the width of a pixel on the subject."""

    paper_rate = 1e-3

    def __init__(self, body: Body, pixel: float, limit: float) -> None:
        self.clean, self.limit, device = body, limit, body.vertices.device
        centre, self._radius = bounding_sphere(body)
        self._pixel = pixel / self._radius
        welded = clean_mesh(body.vertices[None], body.corners.T.cpu().numpy())
        self._surface = welded.surface
        self._owner = torch.as_tensor(welded.owner, device=device)
        self._corners = torch.as_tensor(welded.surface.faces.T.copy(), device=device)
        self._points = ((body.vertices - centre) / self._radius).T.contiguous()
        vectors = face_vectors(self._points, self._corners)
        self._normals, self._areas = unit(vectors), vectors.norm(dim=0)
        self.none = torch.zeros_like(body.vertices)

    def shift(self, change: Tensor) -> Tensor:
        """How far each vertex moves, in the scene's units: (n, 3)."""
        return change.index_select(0, self._owner) * self._radius

    def body(self, change: Tensor) -> Body:
        return replace(self.clean, vertices=self.clean.vertices + self.shift(change))

    def smoothed(self, gradient: Tensor) -> Tensor:
        return self._diffusion.solve(gradient)

    def stepped(self, change: Tensor, direction: Tensor, length: float) -> Tensor:
        """Go about `length` steps along `direction`, within the limit and without folding a face."""
        step = direction * (STEP_PIXELS * self._pixel / (direction.norm(dim=1).max() + 1e-30))
        step *= length * (STEP_DEGREES / self._mean_turn(step)).clamp(max=1)
        return self._within_limit(self._unfolded(change + step, change))

    def untangled(self, change: Tensor) -> Tensor:
        """Take the corners of faces that pass through others back towards their clean places, until none does."""
        retreats = 0
        while len(faces := self._crossing(change)):
            corners = torch.as_tensor(self._surface.faces[faces].ravel(), device=change.device)
            back = change[corners] * (0.5 if retreats < SOFT_RETREATS else 0)
            change = self._within_limit(self._unfolded(change.index_put((corners,), back), self.none))
            retreats += 1
        return change

    def shrunk(self, change: Tensor, factor: float) -> Tensor:
        return self._unfolded(change * factor, change)

    def size(self, change: Tensor) -> float:
        """The mean turn of the faces in degrees, by number or by area, whichever is more."""
        return float(self._mean_turn(change))

    def paper_penalty(self, change: Tensor, images: Tensor) -> Tensor:
        """The 3D Laplacian loss: squared differences between the shifts of neighbours."""
        return (change.index_select(0, self._ends[0]) - change.index_select(0, self._ends[1])).square().sum()

    def measures(self, change: Tensor) -> dict[str, float]:
        shifts = self.shift(change).norm(dim=1)
        return {
            "normal_change": self.size(change),
            "folded_faces": int((self._turns(change) > 90).sum()),
            "crossing_faces": len(self._crossing(change)),
            "mean_shift": float(shifts.mean()),
            "max_shift": float(shifts.max()),
            "radius": self._radius,
            "laplacian_loss": float(self.paper_penalty(change, change)),
        }

    @cached_property
    def _diffusion(self) -> SparseCholesky:
        points = self._points.T.cpu().numpy()
        return diffusion(points, self._surface.edges, REACH_PIXELS * self._pixel, self._points.device)

    @cached_property
    def _ends(self) -> Tensor:
        return torch.as_tensor(self._surface.edges.T.copy(), device=self._points.device)

    @cached_property
    def _crossed_already(self) -> Array:
        """Per face: whether it touches one that crosses another in the clean mesh. Such a crossing may wander."""
        faces = self._surface.faces
        return np.isin(faces, faces[crossing_pairs(self._points.T.cpu().numpy(), faces)]).any(1)

    def _crossing(self, change: Tensor) -> Array:
        """The faces that pass through another where the clean mesh does not."""
        pairs = crossing_pairs((self._points.T + change).cpu().numpy(), self._surface.faces)
        return np.unique(pairs[~self._crossed_already[pairs].all(1)]) if len(pairs) else pairs[:, 0]

    def _within_limit(self, change: Tensor) -> Tensor:
        while (size := self.size(change)) > self.limit:
            change = self._unfolded(change * (0.995 * self.limit / size), self.none)
        return change

    def _mean_turn(self, change: Tensor) -> Tensor:
        turns = self._turns(change)
        return torch.maximum(turns.mean(), turns @ self._areas / self._areas.sum())

    def _turns(self, change: Tensor) -> Tensor:
        chord = unit(face_vectors(self._points + change.T, self._corners)) - self._normals
        return 2 * (dot(chord, chord).sqrt() / 2).clamp(max=1).asin().rad2deg()

    def _unfolded(self, proposed: Tensor, safe: Tensor) -> Tensor:
        """Take the corners of faces that fail back towards `safe`, where none does, and at last all the way."""
        retreats = 0
        while True:
            vectors = face_vectors(self._points + proposed.T, self._corners)
            areas = dot(vectors, vectors).sqrt()
            failing = (dot(vectors, self._normals) < LEAST_COSINE * areas) | (areas < LEAST_AREA * self._areas)
            corners = take(self._corners, failing.nonzero()[:, 0]).flatten()
            if not len(corners) or torch.equal(proposed[corners], safe[corners]):
                return proposed
            back = (proposed[corners] + safe[corners]) / 2 if retreats < SOFT_RETREATS else safe[corners]
            proposed = proposed.index_put((corners,), back)
            retreats += 1
