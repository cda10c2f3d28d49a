import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAGA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def meta_by_default():
    # The add-on's tests, when run alone, need no torch.
    if "torch" not in sys.modules:
        yield
        return
    from tests.default_device import MetaByDefault

    with MetaByDefault():
        yield


@pytest.fixture
def pretend_gpu(monkeypatch, tmp_path):
    """Within the test, `auto` and `cuda` are a GPU that is made of CPU tensors."""
    from tests.pretend_gpu import TORCH_WITH_A_GPU, PretendGpu

    monkeypatch.setattr("saga_engine.device.torch", TORCH_WITH_A_GPU)
    monkeypatch.setenv("SAGA_CACHE", str(tmp_path / "gpu-cache"))
    with PretendGpu() as gpu:
        yield gpu


@pytest.fixture(scope="session")
def test_data():
    """The folder of public reference files, which the repository does not hold."""
    if not os.environ.get("SAGA_TEST_DATA"):
        pytest.skip("SAGA_TEST_DATA is not set")
    return Path(os.environ["SAGA_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def saga():
    """Run the command line in a process of its own."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "saga_engine", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, check=False, **options)

    return run


@pytest.fixture(scope="session")
def heads():
    from saga_engine.assets import embedded_dataset

    return embedded_dataset("heads")


@pytest.fixture(scope="session")
def blobs():
    """Four classes of small, smooth, open-ended shapes, on which everything trains and runs in seconds."""
    import numpy as np

    from saga_engine.geometry.mesh import Dataset, Mesh

    rows, columns = 18, 24
    polar, azimuth = (a.ravel() for a in np.meshgrid(np.linspace(0.3, 2.8, rows), np.arange(columns), indexing="ij"))
    azimuth = azimuth * 2 * np.pi / columns
    unit = np.stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], axis=1)
    index = np.arange(rows * columns).reshape(rows, columns)
    turned = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], index[1:], turned[1:], turned[:-1]], axis=2).reshape(-1, 4)

    rng = np.random.default_rng(1)

    def waves(count, frequency):
        return np.sin(unit @ rng.normal(0, frequency, (count, 3, 3)) + rng.uniform(0, 7, (count, 1, 3)))

    rest = 0.1 * unit * [1, 0.8, 1.2] + 0.007 * waves(4, 1.5) + 0.0015 * waves(4, 5)
    labels = np.arange(4).repeat(40)
    shapes = rest[labels] + np.tensordot(rng.normal(0, 0.0007, (len(labels), 6)), waves(6, 2), 1)
    split = np.tile(np.repeat(["train", "val", "test"], [30, 4, 6]), 4)
    return Dataset(Mesh.from_faces(shapes, quads, "blobs"), labels, ("a", "b", "c", "d"), split)


@pytest.fixture(scope="session")
def blob_files(blobs, tmp_path_factory):
    """A folder with the data set, one pair, and really trained victims of both kinds."""
    import numpy as np
    import torch

    from benchmarks.cases import all_coordinates_state, draw_pairs
    from saga_engine import jobs, write_mesh
    from saga_engine.jobs.requests import TrainRequest

    folder = tmp_path_factory.mktemp("blobs")
    arrays = {"vertices": blobs.mesh.vertices, "faces": blobs.mesh.corners.reshape(-1, 4), "split": blobs.split}
    np.savez(folder / "data.npz", **arrays, labels=blobs.labels, class_names=blobs.class_names)
    jobs.run(TrainRequest(dataset=str(folder / "data.npz"), out=folder / "victim.safetensors", steps=1500))
    torch.save(all_coordinates_state(blobs.mesh.poses[blobs.split == "train"], 800), folder / "AE_1999.h5")
    for name, shapes in zip(("source", "target"), draw_pairs(blobs, 1, 0), strict=False):
        write_mesh(folder / f"{name}.obj", blobs.mesh.moved(shapes[0]))
    return folder


@pytest.fixture(scope="session")
def blob_pairs(blobs):
    """Five sources and their targets."""
    from benchmarks.cases import draw_pairs

    return tuple(blobs.mesh.moved(shapes) for shapes in draw_pairs(blobs, 5, 3)[:2])
