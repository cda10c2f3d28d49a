from pathlib import Path

import numpy as np
import pytest
import trimesh

from saga_engine import jobs
from saga_engine.jobs.requests.meshadv import MeshAdvRequest

MODELS = Path(__file__).with_name("small_models.py")


@pytest.fixture
def small():
    """The name of one of the small models."""
    return lambda name="Classifier": f"{MODELS}:{name}"


@pytest.fixture(scope="session")
def resnet():
    pytest.importorskip("timm")
    return "timm/resnet18.a1_in1k"


@pytest.fixture(scope="session")
def classify():
    """A picture file's class, by timm and Pillow alone."""

    def top_class(name, path):
        import timm
        from PIL import Image

        model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        return int(model(transform(Image.open(path).convert("RGB"))[None]).argmax())

    return top_class


@pytest.fixture
def pebble():
    """A lumpy ball without symmetry, far from the origin and not of unit size."""
    ball = trimesh.creation.icosphere(4)
    x, y, z = ball.vertices.T
    lumps = 1 + 0.3 * np.sin(3 * x + 1) * np.cos(2 * y) + 0.25 * np.sin(4 * z + y)
    return trimesh.Trimesh(40 * ball.vertices * lumps[:, None] + [300, 20, -50], ball.faces, process=False)


@pytest.fixture
def pebble_file(pebble, tmp_path):
    pebble.export(tmp_path / "pebble.ply")
    return tmp_path / "pebble.ply"


@pytest.fixture
def attack(pebble_file, small, tmp_path):
    defaults = {"mesh": pebble_file, "model": small(), "out": tmp_path / "out", "device": "cpu"}
    return lambda **options: jobs.run(MeshAdvRequest.from_options(defaults | options))
