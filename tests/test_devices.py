"""The whole suite runs under default_device.py. These tests check that, and visit the paths that others do not."""

import pytest
import torch

from saga_engine import InputError, jobs
from saga_engine.device import choose_device
from saga_engine.jobs.requests import AttackRequest, TrainRequest


def test_the_default_device_is_meta_for_the_engine_alone():
    made = [eval("torch.zeros(1)", {"__name__": name, "torch": torch}) for name in ("saga_engine.some", "test_some")]
    assert [tensor.device.type for tensor in made] == ["meta", "cpu"]


@pytest.mark.parametrize(
    "options",
    [
        {"evolution": True, "picture": True},
        {"strength": 0.5, "max_shift": 0.004, "max_distortion": 1.0},
        {"mode": "latent"},
        {"mode": "untargeted", "target": None},
        {"preset": "paper-faces", "basis": "mixture", "frequencies": 30},
        {"preset": "paper-faces", "perturbation": "euclidean"},
        {"preset": "paper-animals", "solver": "adam", "steps": 3, "basis": "own"},
    ],
    ids=str,
)
def test_attacks_make_no_tensor_on_the_default_device(blob_files, tmp_path, options):
    victim = tmp_path / "victim.safetensors"
    victim.write_bytes((blob_files / victim.name).read_bytes())
    files = {"source": blob_files / "source.obj", "target": blob_files / "target.obj", "out": tmp_path / "out"}
    summary = jobs.run(AttackRequest(**files | {"picture": False} | options, victim=victim, device="cpu"))
    assert summary["mean"]["shift"] > 0


@pytest.mark.parametrize("arch", ["mlp", "coma"])
@pytest.mark.parametrize("schedule", ["fast", "paper"])
def test_nor_does_training(blob_files, tmp_path, arch, schedule):
    options = {"arch": arch, "schedule": schedule, "steps": 2, "augment": 1, "device": "cpu"}
    summary = jobs.run(TrainRequest(dataset=blob_files / "data.npz", out=tmp_path / "a.safetensors", **options))
    assert summary["validation_error"] > 0


def test_a_device_that_is_not_there_is_bad_input():
    assert choose_device("auto").type == ("cuda" if torch.cuda.is_available() else "cpu")
    for name in ("cuda:99", "gpu"):
        with pytest.raises(InputError, match=name):
            choose_device(name)
