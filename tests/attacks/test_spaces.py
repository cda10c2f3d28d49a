import numpy as np
import torch

from saga_engine.attacks import spaces
from saga_engine.attacks.visibility import Visibility
from saga_engine.geometry.cleaning import clean_mesh
from saga_engine.geometry.planes import to_planes


@torch.no_grad()
def test_a_rough_shift_of_a_fine_mesh_is_located_where_it_is(monkeypatch):
    """A long, thin tube is as ill-conditioned as a head of several hundred thousand vertices."""
    monkeypatch.setattr(spaces, "MAX_COUPLED_VERTICES", 0)
    index = np.arange(1200 * 6).reshape(-1, 6)
    along, around = index.ravel() // 6, index.ravel() % 6 * np.pi / 3
    points = torch.tensor(np.stack([np.cos(around), np.sin(around), along], axis=1), dtype=torch.float32)
    a, b, c, d = (one.ravel() for one in (index[:-1], np.roll(index, -1, 1)[:-1], np.roll(index, -1, 1)[1:], index[1:]))
    mesh = clean_mesh(points[None], np.concatenate([np.stack([a, b, c], axis=1), np.stack([a, c, d], axis=1)]))
    space = spaces.VertexSpace(mesh, points, Visibility(mesh, points, None).rows())
    shift = to_planes(torch.randn(points.shape, generator=torch.Generator().manual_seed(0)))
    assert (space.expand(space.locate(shift)) - shift).norm() < 1e-3 * shift.norm()
