import numpy as np
import pytest
import torch
from scipy.linalg import eigh

from saga_engine.attacks.rivals import semantic
from saga_engine.attacks.rivals.chamfer import chamfer_distance
from saga_engine.attacks.rivals.matching import Matcher
from saga_engine.audit.studies.ensemble import patch_members
from saga_engine.audit.studies.low_pass import SIGMA, LowPass, folded
from saga_engine.geometry.cleaning import clean_mesh
from saga_engine.geometry.laplacian import cotangent_laplacian
from saga_engine.jobs.inputs import load_victim
from saga_engine.models.judges.classifier import NO_LABEL, trained_classifier
from saga_engine.models.judges.detector import detect
from saga_engine.progress import silent

CPU = torch.device("cpu")
SOURCE, CLASSES = np.arange(40).repeat(2), np.arange(4).repeat(20)


def detector_accuracy(change):
    clean = np.random.default_rng(0).normal(size=(40, 30, 3)).astype(np.float32)
    found = detect(clean, (clean[SOURCE] + change).astype(np.float32), SOURCE, CLASSES, 0, CPU, silent)
    return np.mean([found.caught, found.cleared]), found


def test_the_detector_finds_a_mark_that_attacks_share_and_counts_lost_shapes_as_caught():
    mark = np.zeros((80, 30, 3))
    mark[:, :4], mark[3] = 3, np.nan
    accuracy, found = detector_accuracy(mark)
    assert accuracy > 0.95
    assert found.caught[3]


def test_the_detector_is_never_tested_on_a_class_that_it_learned():
    marks = np.zeros((80, 30, 3))
    marks[np.arange(80), CLASSES] = 6
    accuracy, found = detector_accuracy(marks)
    assert found.training_accuracy > 0.95 > 0.7 > accuracy


def test_picking_the_attack_of_two_sees_what_a_misplaced_threshold_hides():
    clean = np.random.default_rng(0).normal(size=(40, 30, 3)).astype(np.float32)
    clean[:10, :4] += 20
    mark = np.zeros((30, 3), np.float32)
    mark[:4] = 3
    found = detect(clean, clean[SOURCE] + mark, SOURCE, CLASSES, 0, CPU, silent)
    assert (found.cleared[:20].mean(), found.picked[:20].mean()) == (0, 1)


def test_the_detector_learns_from_clean_shapes_that_are_no_source():
    rng, classes = np.random.default_rng(0), np.arange(2).repeat(4)
    looks = 3 * rng.normal(size=(2, 30, 3))
    clean = (looks[np.tile(classes, 6)] + rng.normal(0, 0.1, (48, 30, 3))).astype(np.float32)
    adversarial = clean[:8] + (looks[1 - classes] - looks[classes]).astype(np.float32) / 2
    alone, taught = (detect(one, adversarial, np.arange(8), classes, 0, CPU, silent) for one in (clean[:8], clean))
    assert (alone.cleared.mean(), taught.cleared.mean(), taught.caught.mean()) == (0, 1, 1)


def test_the_classifier_names_new_shapes_and_is_then_read_from_the_cache(small):
    shapes, split, labels = small.arrays["vertices"][:120], small.arrays["split"][:120], np.arange(3).repeat(40)
    arguments = shapes[split == "train"], labels[split == "train"], 60, 0, CPU
    first = trained_classifier(*arguments, silent)
    again = trained_classifier(*arguments, lambda *_: pytest.fail("trained twice"))
    assert first.label(shapes).tolist() == again.label(shapes).tolist() == labels.tolist()
    assert first.label(shapes[:1] * np.nan).tolist() == [NO_LABEL]


def test_the_chamfer_distance_and_its_gradient_match_all_pairs():
    shapes, others = torch.as_tensor(np.random.default_rng(0).normal(size=(2, 3, 20, 3)))
    squares = torch.cdist(shapes.requires_grad_(), others).square()
    naive = squares.amin(1).mean(1) + squares.amin(2).mean(1)
    found = chamfer_distance(shapes, others, [Matcher(one) for one in others.numpy()])
    torch.testing.assert_close(found, naive)
    torch.testing.assert_close(*(torch.autograd.grad(one.sum(), shapes) for one in (found, naive)))


@pytest.mark.parametrize("stride", [0.003, 0.03, 0.3])
def test_matches_stay_exact_while_the_points_wander(stride):
    rng = np.random.default_rng(0)
    moving = fixed = rng.random((60, 3))[np.minimum(np.arange(60), 57)]
    matcher = Matcher(fixed)
    for _ in range(100):
        moving = moving + rng.normal(0, stride, moving.shape)
        distances, (forth, back) = np.linalg.norm(moving[:, None] - fixed, axis=2), matcher(moving)
        np.testing.assert_allclose(distances[np.arange(60), forth], distances.min(1))
        np.testing.assert_allclose(distances[back, np.arange(60)], distances.min(0))


def test_rayleigh_quotients_give_the_eigenvalues_and_their_slopes(small):
    shape, faces = torch.as_tensor(small.arrays["vertices"][:1]).double(), small.arrays["faces"]
    surface, step = clean_mesh(shape, faces).surface, torch.as_tensor(np.random.default_rng(0).normal(size=shape.shape))

    def solve(shapes):
        stiffness, mass = cotangent_laplacian(shapes[0], surface)
        return [torch.as_tensor(one[..., 1:6]) for one in eigh(stiffness.toarray(), np.diag(mass))]

    values, modes = solve(shape)
    quotients = semantic.rayleigh_quotients(surface, modes[None])
    found, slopes = quotients(shape)[0], (torch.autograd.functional.jacobian(quotients, shape)[0] * step).sum((1, 2, 3))
    torch.testing.assert_close(found, values)
    differences = (solve(shape + 1e-6 * step)[0] - solve(shape - 1e-6 * step)[0]) / 2e-6
    torch.testing.assert_close(slopes, differences, rtol=1e-4, atol=1e-5)


def test_the_low_pass_filter_damps_each_frequency_by_its_gaussian(small):
    victim = load_victim(small.options["victim"], CPU)
    low_pass = LowPass(victim, CPU)
    stiffness, mass = cotangent_laplacian(
        low_pass.template, clean_mesh(low_pass.template[None], victim.template.faces).surface
    )
    values, modes = eigh(stiffness.toarray(), np.diag(mass))
    waves = torch.as_tensor(modes[:, [1, 40, 90]]).float()
    gains = torch.as_tensor(np.exp(-values[[1, 40, 90]] * mass.sum() / (8 * np.pi * SIGMA**2))).float()
    torch.testing.assert_close(
        low_pass(low_pass.template + waves), low_pass.template + waves * gains, atol=1e-4, rtol=0
    )


def test_a_filter_folded_into_an_mlp_is_the_filter_before_it(small):
    victim = load_victim(small.options["victim"], CPU)
    low_pass, shapes = LowPass(victim, CPU), torch.as_tensor(small.arrays["vertices"][::20])
    plain = victim.model(shapes)
    torch.testing.assert_close(
        folded(low_pass, victim.model)(shapes), victim.model(low_pass(shapes)), atol=1e-5, rtol=0
    )
    assert (plain - victim.model(low_pass(shapes))).abs().max() > 1e-4
    assert torch.equal(victim.model(shapes), plain)


def test_each_member_of_the_ensemble_recovers_a_whole_change_from_its_patch():
    rng = np.random.default_rng(0)
    shapes = (rng.normal(size=(50, 3)) @ rng.normal(size=(3, 120))).reshape(50, 40, 3).astype(np.float32)
    members, change = patch_members(shapes, 0).reshape(5, 3, 120), (shapes[0] - shapes[1]).ravel()
    assert np.linalg.norm(members @ change, axis=1) == pytest.approx(np.linalg.norm(change), rel=1e-3)
    assert (members.any(1).sum(0) == 1).all()
