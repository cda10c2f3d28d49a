from dataclasses import replace

import numpy as np
import pytest
import torch

import saga_engine
from benchmarks.cases import draw_pairs
from benchmarks.plain_loop import PUBLISHED, plain_attack, plain_loss
from saga_engine.geometry.cleaning import clean_mesh
from saga_engine.geometry.spectrum import eigenbasis
from saga_engine.jobs.inputs import load_victim

CPU = torch.device("cpu")


def own_basis(mesh, count, pose=0):
    shape = torch.from_numpy(mesh.poses[pose])
    return eigenbasis(shape, clean_mesh(shape[None], mesh.faces), count)


def plain_runs(published, victim, sources, targets):
    """For each pair, its loss function and the plain loop's result."""
    victim = load_victim(victim, CPU)
    basis = own_basis(victim.template or sources, published.frequencies) if victim.basis is None else victim.basis
    for source, target in zip(torch.from_numpy(sources.poses), torch.from_numpy(targets.poses), strict=True):
        loss = plain_loss(published, victim.model, source, target, torch.from_numpy(sources.faces))
        yield loss, plain_attack(published, loss, source, basis[:, : published.frequencies])


@pytest.mark.parametrize("preset", PUBLISHED)
@pytest.mark.parametrize("steps", [1, 25])
def test_adam_follows_the_plain_loop_step_for_step(blob_files, blob_pairs, preset, steps):
    victim, published = blob_files / "AE_1999.h5", replace(PUBLISHED[preset], steps=steps, frequencies=80)
    result = saga_engine.attack(*blob_pairs, victim=victim, preset=preset, solver="adam", steps=steps, frequencies=80)
    plain = np.stack([shape for _, shape in plain_runs(published, victim, *blob_pairs)])
    assert np.linalg.norm(result.adversarial - plain) < 0.01 * np.linalg.norm(plain - blob_pairs[0].vertices)


@pytest.mark.parametrize("preset", PUBLISHED)
@pytest.mark.parametrize("victim", ["victim.safetensors", "AE_1999.h5"])
def test_the_fast_solver_reaches_the_plain_loops_loss(blob_files, blob_pairs, preset, victim):
    pairs = [mesh.moved(mesh.vertices[: 3 if preset == "paper-faces" else 1]) for mesh in blob_pairs]
    results = [
        saga_engine.attack(*pairs, victim=given, preset=preset).adversarial
        for given in (blob_files / victim, load_victim(blob_files / victim, CPU).model)[: 1 + victim.endswith("h5")]
    ]
    for pair, (loss, plain) in enumerate(plain_runs(PUBLISHED[preset], blob_files / victim, *pairs)):
        for result in results:
            assert loss(torch.from_numpy(result[pair])) <= 1.02 * loss(plain)


def test_so_it_does_on_a_full_size_head(heads):
    pairs = [heads.mesh.moved(shapes) for shapes in draw_pairs(heads, 1, 11)[:2]]
    result = saga_engine.attack(*pairs, victim="heads", preset="paper-faces")
    ((loss, plain),) = plain_runs(PUBLISHED["paper-faces"], "heads", *pairs)
    assert loss(torch.from_numpy(result.adversarial[0])) <= 1.02 * loss(plain)


@pytest.mark.parametrize("solver", ["fast", "adam"])
@pytest.mark.parametrize("basis", ["shared", "own"])
def test_only_the_chosen_band_changes(blob_files, blob_pairs, solver, basis):
    options = {"preset": "paper-faces", "first_frequency": 10, "frequencies": 30, "basis": basis, "solver": solver}
    result = saga_engine.attack(*blob_pairs, victim=blob_files / "AE_1999.h5", **options)
    shift = result.adversarial[3] - blob_pairs[0].vertices[3]
    band = own_basis(blob_pairs[0], 40, 3 if basis == "own" else 0)[:, 10:].numpy()
    assert np.linalg.norm(shift - band @ np.linalg.lstsq(band, shift, rcond=None)[0]) < 1e-3 * np.linalg.norm(shift)


def test_the_euclidean_variant_and_the_mixture_do_what_their_bases_allow(blob_files, blob_pairs):
    victim = blob_files / "AE_1999.h5"

    def loss(**options):
        result = saga_engine.attack(*blob_pairs, victim=victim, preset="paper-faces", **options)
        pair = (torch.from_numpy(mesh.vertices[0]) for mesh in blob_pairs)
        naive = plain_loss(
            PUBLISHED["paper-faces"], load_victim(victim, CPU).model, *pair, torch.from_numpy(blob_pairs[0].faces)
        )
        return float(naive(torch.from_numpy(result.adversarial[0])))

    # The preset's 500 frequencies are all that this mesh has.
    assert loss(perturbation="euclidean") == pytest.approx(loss(), rel=0.01)
    assert loss(perturbation="euclidean", solver="adam") >= 0.99 * loss()
    assert loss(basis="mixture", frequencies=40) == pytest.approx(loss(frequencies=40), rel=0.02)


def test_without_regularisers_the_reconstruction_gets_closer(blob_files, blob_pairs):
    options = {"victim": blob_files / "victim.safetensors", "preset": "paper-faces"}
    free = saga_engine.attack(*blob_pairs, **options, laplacian_weight=0, edge_weight=0, area_weight=0)
    assert (free.measures["target_error"] < saga_engine.attack(*blob_pairs, **options).measures["target_error"]).all()


def test_a_negative_or_foreign_option_is_refused():
    for options, words in (
        ({"preset": "paper-faces", "strength": 0.5}, "--strength belongs to the stealth"),
        ({"frequencies": 10}, "--frequencies belongs to the paper"),
        ({"preset": "paper-faces", "steps": 10}, "--solver adam"),
        ({"strength": 1.5}, "from 0 to 1"),
        ({"max_shift": float("nan")}, "max-shift nan"),
        ({"strenght": 1}, "no option strenght"),
    ):
        with pytest.raises(saga_engine.InputError, match=words):
            saga_engine.attack("heads.obj", victim="heads", **options)
