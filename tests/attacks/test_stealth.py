from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from torch import nn

import saga_engine
from benchmarks.cases import draw_pairs
from benchmarks.scoring import distortion, score
from saga_engine import Mesh, assets
from saga_engine.attacks import spaces
from saga_engine.attacks.run import Pairs, attack_pairs
from saga_engine.attacks.stealth import StealthSettings
from saga_engine.jobs.inputs import load_victim

CPU = torch.device("cpu")


def scores(result, sources, targets):
    rows = zip(sources.poses, targets.poses, result.adversarial, result.reconstruction, strict=True)
    found = [score(*row, sources.faces) for row in rows]
    return {name: np.array([one[name] for one in found]) for name in found[0]}


@pytest.mark.parametrize(("name", "factor"), [("heads", 10), ("bodies", 5)])
def test_it_beats_the_paper_with_a_valid_surface_and_a_true_verdict(name, factor):
    dataset = assets.embedded_dataset(name)
    pairs = [dataset.mesh.moved(shapes) for shapes in draw_pairs(dataset, 8, 77)[:2]]
    result = saga_engine.attack(*pairs, victim=name)
    ours, paper = scores(result, *pairs), scores(saga_engine.attack(*pairs, victim=name, preset="paper-faces"), *pairs)
    assert factor * ours["source_distortion"].mean() < paper["source_distortion"].mean()
    for measure in ("target_distortion", "target_error", "normal_change"):
        assert ours[measure].mean() < paper[measure].mean()
    assert paper["added_crossings"].any()
    assert not ours["added_crossings"].any() and not ours["folded_faces"].any()
    assert result.measures["reached"].all() and (result.measures["error_ratio"] < 1.5).all()
    for measure, values in ours.items():
        np.testing.assert_allclose(result.measures[measure], values, rtol=2e-3)


class Transformed(nn.Module):
    """The same victim for meshes that are multiplied by `matrix`."""

    def __init__(self, model, matrix):
        super().__init__()
        self.model, self.matrix = model, torch.as_tensor(matrix).float()

    def forward(self, shapes):
        return self.model(shapes @ self.matrix.inverse()) @ self.matrix


@pytest.fixture
def attack(blob_files, blob_pairs):
    def run(*pairs, victim="victim.safetensors", **options):
        victim = blob_files / victim if isinstance(victim, str) else victim
        return saga_engine.attack(*(pairs or blob_pairs), victim=victim, **options)

    return run


@pytest.mark.parametrize("victim", ["victim.safetensors", "AE_1999.h5"])
@pytest.mark.parametrize("scale", [1, 1000, 0.01])
def test_units_orientation_and_an_opaque_module_hardly_matter(attack, blob_files, blob_pairs, victim, scale):
    model = load_victim(blob_files / victim, CPU).model
    matrix = scale * Rotation.random(None, 5).as_matrix()
    known = attack(victim=victim).measures
    other = attack(*(m.moved(m.vertices @ matrix) for m in blob_pairs), victim=Transformed(model, matrix)).measures
    assert other["reached"].all()
    assert other["shift"].mean() / scale == pytest.approx(known["shift"].mean(), rel=0.05)
    assert other["source_distortion"].mean() * scale == pytest.approx(known["source_distortion"].mean(), rel=0.25)
    assert other["target_error"].mean() / scale == pytest.approx(known["target_error"].mean(), rel=0.25)


def test_millimetres_give_the_same_result(attack, blob_files, blob_pairs, tmp_path):
    state = torch.load(blob_files / "AE_1999.h5")
    state["E_lins.0.weight"] /= 1000
    torch.save(state | {name: 1000 * state[name] for name in ("D_last.weight", "D_last.bias")}, tmp_path / "mm.pt")
    metres = attack(victim="AE_1999.h5").measures
    millimetres = attack(*(mesh.moved(1000 * mesh.vertices) for mesh in blob_pairs), victim=tmp_path / "mm.pt").measures
    for name, factor in (("source_distortion", 1000), ("shift", 1e-3), ("target_error", 1e-3), ("normal_change", 1)):
        assert factor * millimetres[name].mean() == pytest.approx(metres[name].mean(), rel=0.03)


def test_a_batch_equals_its_pairs_one_by_one_and_a_second_run(attack, blob_pairs):
    batch = attack()
    np.testing.assert_array_equal(attack().adversarial, batch.adversarial)
    single = attack(*(mesh.moved(mesh.vertices[2]) for mesh in blob_pairs))
    assert np.abs(single.adversarial[0] - batch.adversarial[2]).max() < 0.01 * batch.measures["max_shift"][2]


@pytest.mark.parametrize(("strength", "surprise", "steps"), [(0.5, 0.1, 3), (0.85, 100, 1)], ids=["past", "short"])
def test_a_strength_is_met_where_the_draft_misses_it(attack, strength, surprise, steps, monkeypatch):
    monkeypatch.setattr("saga_engine.attacks.drafting.SURPRISE", surprise)
    monkeypatch.setattr("saga_engine.attacks.drafting.WALK_STEPS", steps)
    np.testing.assert_allclose(attack(victim="AE_1999.h5", strength=strength).measures["progress"], strength, atol=0.02)


def test_strength_is_the_share_of_the_way(attack, blob_pairs):
    results = {strength: attack(strength=strength) for strength in (0, 0.3, 0.7, 1)}
    np.testing.assert_array_equal(results[0].adversarial, blob_pairs[0].vertices)
    for strength, result in results.items():
        np.testing.assert_allclose(result.measures["progress"], strength, atol=0.05)
    assert (np.diff([result.measures["source_distortion"] for result in results.values()], axis=0) > 0).all()
    assert results[0.3].verdict.startswith("0 of 5")


@pytest.mark.parametrize("share", [0, 0.2, 0.7, 2])
def test_limits_hold_and_are_used(attack, blob_pairs, share):
    free, sources = attack().measures, blob_pairs[0]
    limit = share * float(free["max_shift"].min())
    shifts = np.linalg.norm(attack(max_shift=limit).adversarial - sources.vertices, axis=2).max(1)
    assert (shifts <= limit).all() and (shifts >= 0.6 * np.minimum(limit, free["max_shift"])).all()
    limit = share * float(free["source_distortion"].min())
    shapes = attack(max_distortion=limit).adversarial
    found = np.array([distortion(*pair, sources.faces) for pair in zip(shapes, sources.vertices, strict=True)])
    assert (found <= limit).all() and (found >= 0.5 * np.minimum(limit, free["source_distortion"])).all()


def test_a_distortion_limit_that_the_default_meets_costs_nothing_and_progress_only_rises():
    dataset, shares = assets.embedded_dataset("bodies"), []
    sources, targets = draw_pairs(dataset, 16, 11)[:2]
    for pair in (1, 5, 6, 7):
        attack = partial(saga_engine.attack, dataset.mesh.moved(sources[pair]), dataset.mesh.moved(targets[pair]))
        limit = 1.03 * float(attack(victim="bodies").measures["source_distortion"][0])
        assert attack(victim="bodies", max_distortion=limit).measures["reached"].all()
    attack(victim="bodies", max_distortion=limit / 2, progress=lambda _, share: shares.append(share))
    assert len(shares) > 20 and shares == sorted(shares)


def test_a_warm_start_from_far_off_is_polished_on():
    dataset, victim = assets.embedded_dataset("bodies"), load_victim("bodies", CPU)
    pairs = Pairs(*draw_pairs(dataset, 6, 11)[:2], dataset.mesh.faces)
    start = attack_pairs(StealthSettings(strength=0.3), victim, pairs, CPU).adversarial - pairs.sources
    cold, warm = (attack_pairs(StealthSettings(), victim, replace(pairs, start=one), CPU) for one in (None, start))
    assert warm.measures["reached"].all()
    assert warm.measures["source_distortion"].mean() < 2.2 * cold.measures["source_distortion"].mean()


def test_a_mask_pins_exactly_and_protects_by_degrees(attack, blob_pairs):
    region = blob_pairs[0].vertices[0, :, 0] > 0.085
    results = [attack(mask=level * region) for level in (0, 0.5, 1)]
    shifts = [np.abs(result.adversarial - blob_pairs[0].vertices)[:, region].mean() for result in results]
    assert shifts[0] > 2 * shifts[1] > shifts[2] == 0
    assert results[2].measures["reached"].all()
    with pytest.raises(saga_engine.InputError, match="pins every vertex"):
        attack(mask=np.ones(len(region)))


def test_the_latent_mode_never_differentiates_the_decoder(attack, blob_files):
    class EncoderOnly(Transformed):
        def encode(self, shapes):
            return self.model.encode(shapes)

        def forward(self, shapes):
            return self.model(shapes).detach()

    victim = EncoderOnly(load_victim(blob_files / "victim.safetensors", CPU).model, np.eye(3))
    assert attack(victim=victim, mode="latent").measures["reached"].all()


def test_the_untargeted_mode_drives_the_reconstruction_off(attack, blob_pairs):
    result = attack(blob_pairs[0], mode="untargeted")
    assert result.measures["reached"].all()
    assert (result.measures["target_error"] > 0.009).all() and not result.measures["folded_faces"].any()


def test_a_source_that_is_its_own_target_stays(attack, blob_pairs):
    np.testing.assert_array_equal(attack(blob_pairs[0], blob_pairs[0]).adversarial, blob_pairs[0].vertices)


def test_the_factor_for_large_meshes_does_as_well(attack, monkeypatch):
    coupled = attack(victim="AE_1999.h5", mask=np.zeros(432)).measures
    monkeypatch.setattr(spaces, "MAX_COUPLED_VERTICES", 0)
    scalar = attack(victim="AE_1999.h5").measures
    assert scalar["reached"].all()
    assert scalar["source_distortion"].mean() < 1.5 * coupled["source_distortion"].mean()


class Projection(nn.Module):
    """The best linear autoencoder of some shapes."""

    def __init__(self, shapes):
        super().__init__()
        rows = torch.from_numpy(shapes).flatten(1)
        self.mean, self.axes = rows.mean(0), torch.linalg.svd(rows - rows.mean(0), full_matrices=False)[2][:3]

    def forward(self, shapes):
        return (self.mean + (shapes.flatten(1) - self.mean) @ self.axes.T @ self.axes).view(shapes.shape)


@pytest.mark.parametrize("preset", ["stealth", "paper-faces"])
def test_a_messy_mesh_is_attacked_as_the_surface_that_it_stands_for(blobs, preset):
    shapes, faces, count = blobs.mesh.poses[::40], blobs.mesh.faces.copy(), blobs.mesh.vertex_count
    a, b, c = faces[100]
    extra = [
        shapes[:, :24],  # a seam
        shapes[:, 200:201] * 3,  # an unreferenced vertex
        (shapes[:, [a]] + shapes[:, [b]]) / 2,  # a face without area
        shapes[:, [c]] * 1.1,  # a fin on a non-manifold edge
        shapes[:, [300, 301, 324]] * 1.2,  # a separate part
    ]
    faces[:20] = np.where(faces[:20] < 24, faces[:20] + count, faces[:20])
    faces = np.r_[faces, [[a, b, count + 25], [a, a, b], [a, c, count + 26], count + np.arange(27, 30)]]
    shapes = np.concatenate([shapes, *extra], axis=1)
    source = Mesh.from_faces(shapes[0], faces)
    result = saga_engine.attack(source, source.moved(shapes[1]), victim=Projection(shapes), preset=preset)
    adversarial = result.adversarial[0]
    assert all(np.isfinite(values).all() for values in result.measures.values())
    assert result.measures["progress"] > (0.95 if preset == "stealth" else 0.1)
    np.testing.assert_array_equal(adversarial[count : count + 24], adversarial[:24])
    np.testing.assert_array_equal(adversarial[count + 24], shapes[0, count + 24])


@pytest.mark.parametrize(
    "name",
    ["spider.obj", "cornell_box.obj", "joined_tetrahedra.obj", "two_objects.obj", "max_export.STL", "hand_lowres.obj"],
)
def test_public_meshes_come_out_valid(test_data, name):
    mesh = replace(saga_engine.read_mesh(test_data / "meshes" / name), name="mesh")
    unit, rng = (mesh.vertices - mesh.vertices.mean(0)) / mesh.vertices.std(0).max(), np.random.default_rng(0)
    bends = (
        0.03 * mesh.vertices.std(0).max() * np.sin(unit @ rng.normal(0, 0.5, (3, 3, 3)) + rng.normal(size=(3, 1, 3)))
    )
    shapes = np.concatenate([mesh.poses, mesh.vertices + bends]).astype(np.float32)
    measures = saga_engine.attack(mesh, mesh.moved(shapes[1]), victim=Projection(shapes)).measures
    assert measures["reached"].all() and not measures["folded_faces"].any()
    assert np.isfinite(measures["source_distortion"]).all()


@pytest.mark.parametrize("preset", ["stealth", "paper-faces"])
def test_batches_side_by_side_give_what_one_gives(blobs, blob_files, preset, monkeypatch):
    monkeypatch.setattr("saga_engine.attacks.run.LEAST_VERTICES_PER_LANE", 1000)
    pairs = [blobs.mesh.moved(shapes) for shapes in draw_pairs(blobs, 9, 4)[:2]]
    threads, results = torch.get_num_threads(), []
    try:
        for count in (1, 2):
            torch.set_num_threads(count)
            results.append(saga_engine.attack(*pairs, victim=blob_files / "victim.safetensors", preset=preset))
    finally:
        torch.set_num_threads(threads)
    np.testing.assert_allclose(results[1].adversarial, results[0].adversarial, atol=3e-4)
    np.testing.assert_allclose(results[1].measures["shift"], results[0].measures["shift"], rtol=0.02)
