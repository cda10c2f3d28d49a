"""Two attacks on a classifier, which only want it to give any wrong label."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import eigsh
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.geometry.cleaning import CleanMesh
from saga_engine.geometry.laplacian import cotangent_laplacian
from saga_engine.geometry.measures import face_normals
from saga_engine.geometry.surface import Surface
from saga_engine.linalg.sparse_map import SparseMap
from saga_engine.models.judges.classifier import Classifier
from saga_engine.progress import Progress

SemanticAttack = Callable[[Classifier, CleanMesh, Tensor, Tensor, Progress], Tensor]
"""From the classifier, the mesh, shapes (P, n, 3) and their labels to adversarial shapes."""

# Lengths are in units of the distance from the centroid to the farthest vertex.
HUANG_STEPS, HUANG_RATE, HUANG_BOUND = 50, 0.007, 0.16

# Lengths are in units of the square root of the area.
RAMPINI_STEPS, RAMPINI_RATE, RAMPINI_BETAS = 500, 1e-4, (0.5, 0.75)
BANDWIDTH, EIGENVALUES = 20, 60
LABEL_WEIGHT, SPECTRUM_WEIGHT, CONFIDENCE = 0.07, 1e4, 0.5
DOUBLE_EVERY, SOLVE_EVERY = 25, 100


def margin(logits: Tensor, labels: Tensor) -> Tensor:
    """By how much the true class leads: (P,)."""
    return logits.gather(1, labels[:, None])[:, 0] - logits.scatter(1, labels[:, None], -torch.inf).amax(1)


def huang(classifier: Classifier, mesh: CleanMesh, sources: Tensor, labels: Tensor, progress: Progress) -> Tensor:
    """SI-Adv (Huang and others, 2022), white box: vertices slide within their tangent planes."""
    size = (sources - sources.mean(1, keepdim=True)).norm(dim=2).amax(1)[:, None, None]
    stride, shapes = HUANG_RATE * size * (3 * len(classifier.chosen)) ** 0.5, sources
    for step in range(HUANG_STEPS):
        progress("Attacking", step / HUANG_STEPS)
        with torch.enable_grad():
            inputs = shapes.detach().requires_grad_()
            gradient = torch.autograd.grad(margin(classifier(inputs), labels).relu().sum(), inputs)[0]
        if not gradient.any():
            break
        around = mesh.surface.face_sum(face_normals(shapes, mesh.surface.faces).permute(2, 1, 0).contiguous())
        normals = torch.nn.functional.normalize(around.permute(2, 1, 0)[:, mesh.owner], dim=2)
        gradient -= (gradient * normals).sum(2, keepdim=True) * normals
        direction = torch.nn.functional.normalize(gradient.flatten(1), dim=1).view_as(gradient)
        shapes = sources + (shapes - stride * direction - sources).clamp(-HUANG_BOUND * size, HUANG_BOUND * size)
    return shapes


def rampini(classifier: Classifier, mesh: CleanMesh, sources: Tensor, labels: Tensor, progress: Progress) -> Tensor:
    """Rampini and others (2021): smooth shifts that change the eigenvalues of all shapes by the same factors.

    Their search doubles the label's weight and starts again. Here it doubles on the way, for the shapes that need it.
    """
    modes, areas = _modes(sources, mesh)
    eigenvalues = rayleigh_quotients(mesh.surface, modes)
    clean = eigenvalues(sources)
    band = modes[:, mesh.owner, :BANDWIDTH] * areas[:, None, None]
    amounts = sources.new_zeros(len(sources), band.shape[2], 3, requires_grad=True)
    factors = sources.new_zeros(modes.shape[2], requires_grad=True)
    optimizer = torch.optim.Adam([amounts, factors], RAMPINI_RATE, RAMPINI_BETAS)
    weights, best = torch.full_like(areas, LABEL_WEIGHT), sources.clone()
    fooled = torch.zeros_like(labels, dtype=torch.bool)
    for step in range(1, RAMPINI_STEPS + 1):
        progress("Attacking", step / RAMPINI_STEPS)
        optimizer.zero_grad()
        with torch.enable_grad():
            shapes = sources + band @ amounts
            lead = margin(classifier(shapes), labels)
            mismatch = (eigenvalues(shapes) / clean - 1 - factors).square().mean(1)
            (weights * (lead + CONFIDENCE).relu() + SPECTRUM_WEIGHT * mismatch).sum().backward()
        optimizer.step()
        kept = (lead < 0) | ~fooled
        best[kept], fooled = shapes.detach()[kept], fooled | (lead < 0)
        if step % DOUBLE_EVERY == 0:
            weights[~fooled] *= 2
        if step % SOLVE_EVERY == 0 and step < RAMPINI_STEPS:
            eigenvalues = rayleigh_quotients(mesh.surface, _modes(shapes.detach(), mesh)[0])
    return best


def rayleigh_quotients(surface: Surface, modes: Tensor) -> Callable[[Tensor], Tensor]:
    """From shapes whose own eigenvectors are `modes` (P, n, k) to their eigenvalues (P, k), with exact gradients.

    Both sides of a quotient are linear in weights per edge or vertex, so the modes enter as two fixed tables.
    """
    count, edges, faces = surface.vertex_count, surface.edges, surface.faces
    opposite = np.sort(np.stack([np.roll(faces, -1, 1).T.ravel(), np.roll(faces, -2, 1).T.ravel()], 1))
    places = np.searchsorted(edges @ [count, 1], opposite @ [count, 1])
    edge_sum = SparseMap(sp.csr_matrix((np.ones(faces.size), (places, np.arange(faces.size)))))
    steps, squares = surface.edge_vectors(modes).square_(), modes.square()

    def quotients(shapes: Tensor) -> Tensor:
        first, second = surface.sides(shapes.permute(2, 1, 0)).chunk(2, dim=1)
        a, b, c = (first * first).sum(0), (first * second).sum(0), (second * second).sum(0)
        double_areas = torch.linalg.cross(first, second, dim=0).square().sum(0).sqrt()
        weights = edge_sum((torch.stack([b, a - b, c - b]) / (2 * double_areas)).flatten(0, 1))
        masses = surface.face_sum(double_areas / 6)
        return torch.stack([(w @ s) / (m @ q) for w, s, m, q in zip(weights.T, steps, masses.T, squares, strict=True)])

    return quotients


def _modes(shapes: Tensor, mesh: CleanMesh) -> tuple[Tensor, Tensor]:
    """Each shape's lowest mass-orthonormal eigenvectors but the constant ones, (P, n, k), and its area."""
    used = mesh.used
    parts = sp.csgraph.connected_components(mesh.surface.adjacency[used][:, used])[0]
    count = min(parts + EIGENVALUES, len(used) - 1)
    modes: Array = np.zeros((*shapes.shape[:2], count - parts), np.float32)
    areas, start = [], np.random.default_rng(0).standard_normal(len(used))
    for shape, found in zip(shapes, modes, strict=True):
        stiffness, mass = cotangent_laplacian(shape, mesh.surface)
        values, vectors = eigsh(stiffness[used][:, used], count, sp.diags(mass[used]), -1 / mass.sum(), v0=start)
        found[used] = vectors[:, values.argsort()[parts:]]
        areas.append(mass.sum())
    return shapes.new_tensor(modes), shapes.new_tensor(areas)
