import numpy as np
import pytest
import torch

from saga_engine.render import raster
from saga_engine.render.camera import Camera, Lens
from saga_engine.render.raster import rasterise


def ray_cast(points, faces, lens):
    """The nearest face along each pixel's ray, for a camera at the origin that looks along Z."""
    rows, columns = np.mgrid[: lens.height, : lens.width] + 0.5
    plane = np.stack([columns - lens.width / 2, rows - lens.height / 2, 0 * rows], -1) / (lens.focal * lens.width)
    origins, rays = (plane, 0 * plane + [0, 0, 1]) if lens.orthographic else (0 * plane, plane + [0, 0, 1])
    nearest, depth = np.full(rows.shape, -1), np.full(rows.shape, np.inf)
    for face, (a, b, c) in enumerate(points[faces]):
        system = np.stack(np.broadcast_arrays(b - a, c - a, -rays), -1)
        u, v, t = np.moveaxis(np.linalg.solve(system, (origins - a)[..., None])[..., 0], -1, 0)
        hit = (u >= 0) & (v >= 0) & (u + v <= 1) & (t >= lens.near) & (t < depth)
        nearest[hit], depth[hit] = face, t[hit]
    return nearest


@pytest.mark.parametrize("orthographic", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_it_sees_what_rays_see_even_of_faces_that_reach_behind_the_camera(seed, orthographic, monkeypatch):
    monkeypatch.setattr(raster, "BATCH_PIXELS", 3000)
    points = np.random.default_rng(seed).normal(size=(60, 3)) + [0, 0, 1.2]
    faces, lens = np.arange(60).reshape(-1, 3), Lens(48, 36, 0.3, orthographic, near=0.1)
    projected = Camera(torch.zeros(1, 3), torch.eye(3)[None], lens).project(torch.tensor(points.T).float())
    seen = rasterise(projected, torch.tensor(faces.T.copy()), lens).face[0].numpy()
    assert len(np.unique(seen)) > 3
    assert (seen != ray_cast(points, faces, lens)).sum() <= 1


def test_no_crack_opens_where_edges_run_through_pixel_centres():
    index = torch.arange(100).view(10, 10)
    a, b, c, d = (part.flatten() for part in (index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]))
    rows, columns = (2 * place.flatten() - 0.5 for place in (index // 10, index % 10))
    projected = torch.stack([columns, rows, torch.ones(100), torch.ones(100)])[None]
    corners = torch.cat([torch.stack([a, b, c]), torch.stack([a, d, c])], 1)
    assert (rasterise(projected, corners, Lens(16, 16)).face >= 0).all()
