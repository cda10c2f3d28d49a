import numpy as np
import pytest
from scipy import stats

from saga_engine.audit import estimates, protocol
from saga_engine.audit.residual import conformal_threshold
from saga_engine.errors import InputError
from saga_engine.geometry.mesh import Dataset, Mesh


@pytest.mark.parametrize("successes", [0, 7, 40])
def test_independent_trials_get_wilsons_interval(successes):
    found, known = (
        estimates.rate(np.arange(40) < successes),
        stats.binomtest(successes, 40).proportion_ci(0.95, "wilson"),
    )
    assert (found.value, found.low, found.high) == pytest.approx((successes / 40, *known))


def test_independent_values_get_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    found = estimates.mean(values)
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


def test_intervals_hold_the_truth_when_a_sources_pairs_are_alike():
    rng, groups, held = np.random.default_rng(0), np.arange(30).repeat(10), []
    for _ in range(300):
        outcomes = rng.random(300) < rng.beta(0.3, 0.3, 30)[groups]
        found = estimates.rate(outcomes, groups), estimates.mean(outcomes, groups), estimates.rate(outcomes)
        held.append([one.low <= 0.5 <= one.high for one in found])
    rate, mean, naive = np.mean(held, axis=0)
    assert min(rate, mean) > 0.92 > 0.7 > naive


def test_intervals_hold_the_truth_with_few_sources():
    rng, groups = np.random.default_rng(0), np.arange(5).repeat(10)
    found = [estimates.rate(rng.random(50) < rng.beta(2, 2, 5)[groups], groups) for _ in range(1000)]
    assert np.mean([one.low <= 0.5 <= one.high for one in found]) > 0.94


def test_a_mean_never_leaves_out_what_is_not_finite():
    assert estimates.mean(np.array([1, 2, np.nan])) == estimates.Estimate(None, None, None, 3)


@pytest.mark.parametrize("count", [19, 60, 500])
def test_the_residual_threshold_keeps_its_rate_of_false_alarms(count):
    rng = np.random.default_rng(0)
    assert 0.04 < np.mean([1 - conformal_threshold(rng.random(count)) for _ in range(2000)]) < 0.053


def random_set(seed, spread=1.0):
    rng, labels = np.random.default_rng(seed), np.arange(4).repeat(12)
    split = np.where((labels == 2) | (np.arange(48) % 12 < 3 + labels), "test", "train")
    vertices = rng.normal(size=(9, 3)) + spread * rng.normal(size=(48, 9, 3))
    return Dataset(Mesh.from_faces(vertices, [[0, 1, 2]], "set"), labels, tuple("abcd"), split)


@pytest.mark.parametrize("choice", ["nearest", "random"])
@pytest.mark.parametrize("seed", range(3))
def test_each_source_meets_every_other_known_class_once_within_the_test_split(choice, seed):
    dataset = random_set(seed)
    known, unseen = protocol.split_classes(dataset, ())
    sources = protocol.choose_sources(dataset, known, 4)
    pairs, poses = protocol.pair_up(dataset, sources, known, choice, seed), dataset.mesh.poses
    assert (known, unseen, np.bincount(dataset.labels[np.unique(sources)]).tolist()) == ([0, 1, 3], [2], [3, 4, 0, 4])
    assert set(dataset.split[pairs.source]) == set(dataset.split[pairs.target]) == {"test"}
    met = list(zip(pairs.source, dataset.labels[pairs.target], strict=True))
    assert met == [(source, label) for source in sources for label in known if label != dataset.labels[source]]
    closest = [
        min(protocol.tested_shapes(dataset, c), key=lambda i: np.linalg.norm(poses[i] - poses[s])) for s, c in met
    ]
    assert (pairs.target.tolist() == closest) == (choice == "nearest")


def test_too_few_known_classes_are_refused():
    with pytest.raises(InputError, match=r"set: an audit needs two classes.* has 1"):
        protocol.split_classes(random_set(0), ("a", "b"))


def test_the_papers_preset_follows_how_much_a_class_varies():
    presets = [protocol.fitting_preset(random_set(0, spread), [0, 1]) for spread in (0.02, 0.2)]
    assert presets == ["paper-faces", "paper-animals"]


def test_one_exception_in_thousands_is_not_rounded_away():
    shares = (0, 1 / 5500, 0.5, 5499 / 5500, 1)
    assert [estimates.percent(share) for share in shares] == ["0.0%", "0.1%", "50.0%", "99.9%", "100.0%"]
