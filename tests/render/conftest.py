import pytest
import torch
import trimesh

from saga_engine.render.camera import Camera, Lens
from saga_engine.render.scene import Body, Light, Paint, Scene, Smoothing


@pytest.fixture
def ball():
    sphere = trimesh.creation.icosphere(3)
    vertices = torch.tensor(sphere.vertices * [1, 0.7, 0.85], dtype=torch.float32)
    corners = torch.tensor(sphere.faces.T.copy())
    return Body(vertices, corners, Paint(0.5 + 0.3 * vertices, corners), Smoothing.of(vertices, corners, corners))


@pytest.fixture
def floor():
    """So large that it reaches behind the camera."""
    vertices = torch.tensor([[-90.0, -90, -1], [90, -90, -1], [90, 90, -1], [-90, 90, -1]])
    return Body(vertices, torch.tensor([[0, 0], [1, 2], [2, 3]]), Paint(torch.full((1, 3), 0.5)))


@pytest.fixture
def lit():
    def scene(*bodies, shadows=False):
        sun = Light("sun", torch.tensor([0.5, -0.6, 0.8]), torch.full((3,), 0.6), shadows)
        return Scene(bodies, (sun,), torch.full((3,), 0.2), torch.full((3, 1, 1), 0.05))

    return scene


@pytest.fixture
def orbit():
    def camera(azimuth=(20.0,), elevation=25.0, distance=6.0, size=96, **lens):
        azimuth = torch.as_tensor(azimuth)
        ones = torch.ones_like(azimuth)
        return Camera.orbit(torch.zeros(3), azimuth, elevation * ones, distance * ones, Lens(size, size, **lens))

    return camera
