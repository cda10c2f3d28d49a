"""The CUDA path, as far as it can be checked without a GPU: see default_device.py and pretend_gpu.py."""

import pytest
import torch
from torch import nn

from benchmarks.cases import draw_pairs
from saga_engine import InputError, attack, jobs
from saga_engine.device import choose_device
from saga_engine.jobs.inputs import load_victim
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
def test_attacks_keep_to_the_gpu(blob_files, pretend_gpu, tmp_path, options):
    victim = tmp_path / "victim.safetensors"
    victim.write_bytes((blob_files / victim.name).read_bytes())
    files = {"source": blob_files / "source.obj", "target": blob_files / "target.obj", "out": tmp_path / "out"}
    summary = jobs.run(AttackRequest(**files | {"picture": False} | options, victim=victim))
    assert summary["mean"]["shift"] > 0 and summary["device"] == "cuda:0"


@pytest.mark.parametrize("arch", ["mlp", "coma"])
@pytest.mark.parametrize("schedule", ["fast", "paper"])
def test_so_does_training(blob_files, pretend_gpu, tmp_path, arch, schedule):
    options = {"arch": arch, "schedule": schedule, "steps": 2, "augment": 1, "device": "cuda"}
    summary = jobs.run(TrainRequest(dataset=blob_files / "data.npz", out=tmp_path / "a.safetensors", **options))
    assert summary["validation_error"] > 0


def test_a_device_that_is_not_there_is_bad_input():
    assert choose_device("auto").type == ("cuda" if torch.cuda.is_available() else "cpu")
    for name in ("cuda:99", "gpu"):
        with pytest.raises(InputError, match=name):
            choose_device(name)


@pytest.mark.parametrize("preset", ["stealth", "paper-faces"])
@pytest.mark.parametrize("opaque", [False, True])
def test_the_host_waits_no_more_often_for_more_pairs(blob_files, blobs, pretend_gpu, preset, opaque):
    victim = blob_files / "victim.safetensors"
    victim = nn.Sequential(load_victim(victim, torch.device("cpu")).model) if opaque else victim
    pair, waits = draw_pairs(blobs, 1, 0)[:2], []
    for count in (2, 2, 12):
        pretend_gpu.waits = 0
        attack(*(blobs.mesh.moved(one.repeat(count, 0)) for one in pair), victim=victim, preset=preset, device="cuda")
        waits.append(pretend_gpu.waits)
    assert 0 < waits[2] < waits[1] + 10


def test_a_modules_plain_tensors_follow_it_to_the_gpu(pretend_gpu):
    class Shifted(nn.Module):
        def __init__(self):
            super().__init__()
            self.mean, self.levels = torch.ones(3), [{"scale": torch.full((3,), 2.0)}]

        def forward(self, shapes):
            return (shapes - self.mean) * self.levels[0]["scale"]

    output = load_victim(Shifted(), choose_device("cuda")).model(torch.zeros(1, 4, 3, device="cuda"))
    assert output.cpu().eq(-2).all()


def test_the_pretend_gpu_refuses_what_cuda_would(pretend_gpu):
    there = torch.ones(2, device="cuda") * 2
    with pytest.raises(RuntimeError, match="mixes"):
        there + torch.ones(2)
    with pytest.raises(TypeError, match="array"):
        there[:1].numpy()
    assert there.device.type == "cuda" and there.cpu().numpy().tolist() == [2, 2]
