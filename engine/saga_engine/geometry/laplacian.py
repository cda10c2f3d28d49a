"""The cotangent Laplacian as a matrix."""

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.geometry.planes import dot, to_planes
from saga_engine.geometry.surface import Surface
from saga_engine.geometry.triangles import Triangles


def cotangent_laplacian(vertices: Tensor, surface: Surface) -> tuple[sp.csr_matrix, Array]:
    """The positive semi-definite stiffness matrix of one mesh (n, 3) and its vertex areas, in float64."""
    triangles = Triangles.of(surface, to_planes(vertices.double()))
    first, second = triangles.first, triangles.second
    # A face's Dirichlet energy is the inverse of its metric, times its area, in differences along its two sides.
    a, b, c = (
        sp.diags((dot(u, v) / (2 * triangles.double_areas)).cpu().numpy().ravel())
        for u, v in ((first, first), (first, second), (second, second))
    )
    sides = surface.sides.matrix
    stiffness = sides.T @ sp.bmat([[c, -b], [-b, a]], format="csr") @ sides
    return sp.csr_matrix(stiffness), np.asarray(triangles.vertex_areas.cpu().numpy().ravel())
