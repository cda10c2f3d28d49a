import json

import numpy as np
import pytest
import safetensors
import torch
from PIL import Image

import saga_engine
from saga_engine import InputError, jobs
from saga_engine.geometry.surface import Surface
from saga_engine.jobs.caller import Caller
from saga_engine.jobs.inputs import load_victim
from saga_engine.jobs.requests import TrainRequest
from saga_engine.models import coma, training

CPU = torch.device("cpu")


def train(blob_files, out, caller=None, **options):
    return jobs.run(TrainRequest(dataset=str(blob_files / "data.npz"), out=out, **options), caller)


def spread(blobs):
    return np.linalg.norm(blobs.mesh.poses.std(0)) / blobs.mesh.vertex_count**0.5


def test_the_file_holds_all_that_an_attack_needs(blob_files, blobs):
    victim = load_victim(blob_files / "victim.safetensors", CPU)
    with safetensors.safe_open(blob_files / "victim.safetensors", "np") as file:
        header = json.loads(file.metadata()["saga"])
    error = training.reconstruction_error(victim.model, torch.from_numpy(blobs.mesh.poses[blobs.split == "val"]))
    assert header["format"] == 1
    assert header["training"]["validation_error"] == pytest.approx(error) and error < 0.03 * spread(blobs)
    assert victim.class_names == blobs.class_names and victim.basis.shape == (432, 432)
    np.testing.assert_array_equal(victim.template.corners, blobs.mesh.corners)
    np.testing.assert_array_equal(victim.shapes_of("b")[0], blobs.mesh.poses[74])
    assert Image.open(blob_files / "victim-loss.png").width > 500


@pytest.mark.parametrize("arch", ["mlp", "coma"])
def test_an_interrupted_run_goes_on_to_the_same_weights(blob_files, tmp_path, monkeypatch, arch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)

    def interrupt(stage, fraction):
        if stage == "Training" and fraction >= 0.5:
            raise KeyboardInterrupt

    whole = train(blob_files, tmp_path / "whole.safetensors", arch=arch, steps=12)
    with pytest.raises(KeyboardInterrupt):
        train(blob_files, tmp_path / "parts.safetensors", Caller(interrupt), arch=arch, steps=12)
    assert not (tmp_path / "parts.safetensors").exists()
    resumed = train(blob_files, tmp_path / "parts.safetensors", arch=arch, steps=12)
    assert (whole["resumed_at_step"], resumed["resumed_at_step"]) == (0, 6)
    assert (tmp_path / "parts.safetensors").read_bytes() == (tmp_path / "whole.safetensors").read_bytes()


def test_a_full_disk_keeps_the_checkpoint_and_a_garbled_one_is_not_used(blob_files, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setenv("SAGA_CACHE", str(tmp_path / "cache"))

    def fail(*_):
        raise OSError(28, "No space left on device")

    for name, resumed_at in (("kept", 3), ("garbled", 0)):
        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
            patch.setattr("saga_engine.jobs.train.write_victim", fail)
            train(blob_files, tmp_path / name, steps=3)
        [checkpoint] = (tmp_path / "cache").glob("training-*")
        if name == "garbled":
            whole = checkpoint.read_bytes()
            checkpoint.write_bytes(whole[:50_000] + bytes(8) + whole[50_008:])
        assert train(blob_files, tmp_path / name, steps=3)["resumed_at_step"] == resumed_at
        assert not checkpoint.exists()
    assert (tmp_path / "kept").read_bytes() == (tmp_path / "garbled").read_bytes()


def test_coma_learns_and_is_fooled(blob_files, blobs, blob_pairs, tmp_path):
    summary = train(blob_files, tmp_path / "coma.safetensors", arch="coma", steps=1200)
    assert summary["validation_error"] < 0.35 * spread(blobs)
    assert saga_engine.attack(*blob_pairs, victim=tmp_path / "coma.safetensors").measures["reached"].all()


@pytest.mark.parametrize("name", ["encoder0", "decoder4"], ids=["forward recurrence", "Clenshaw"])
def test_a_convolution_is_the_chebyshev_sum(blobs, name):
    shapes = torch.from_numpy(blobs.mesh.poses[:4])
    model = coma.ComaAutoencoder(coma.initial_state(shapes, blobs.mesh.poses[0], blobs.mesh.faces, torch.Generator()))
    adjacency = Surface(blobs.mesh.faces, 432).adjacency.toarray()
    values, vectors = np.linalg.eigh(-adjacency / np.sqrt(np.outer(adjacency.sum(0), adjacency.sum(0))))
    weights, features = model.weights[name].numpy(), torch.randn(432, 2, model.weights[name].shape[1])
    polynomials = [(vectors * np.cos(k * np.arccos(values.clip(-1, 1)))) @ vectors.T for k in range(coma.ORDER)]
    expected = np.einsum("kuv,vpi,kio->upo", polynomials, features.numpy(), weights, optimize=True)
    np.testing.assert_allclose(model._convolve(features, 0, name), expected, atol=1e-4)


@pytest.mark.parametrize("arch", ["mlp", "coma"])
def test_the_papers_schedule_lowers_the_error(blob_files, tmp_path, arch):
    short, long = (
        train(blob_files, tmp_path / f"{n}.safetensors", arch=arch, schedule="paper", steps=n) for n in (2, 150)
    )
    assert long["validation_error"] < 0.9 * short["validation_error"]


def test_one_shape_needs_augmentation_which_is_recorded(blobs, tmp_path):
    saga_engine.write_mesh(tmp_path / "one.npz", blobs.mesh.moved(blobs.mesh.poses[:1]))
    request = {"dataset": str(tmp_path / "one.npz"), "out": tmp_path / "one.safetensors", "steps": 300}
    with pytest.raises(InputError, match="--augment"):
        jobs.run(TrainRequest(**request))
    summary = jobs.run(TrainRequest(**request, augment=10))
    assert summary["augment"] == 10 and summary["validation_error"] is None and summary["training_error"] < 1e-3
    with pytest.raises(InputError, match="exists already"):
        jobs.run(TrainRequest(**request, augment=10))
