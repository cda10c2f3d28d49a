"""The judge of stealth: the paper's perceptron, which tells adversarial shapes from their sources."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from saga_engine.arrays import Array
from saga_engine.cache import cached_arrays
from saga_engine.models.judges.fitting import descend, seeded
from saga_engine.progress import Progress

# The first layer has no more units, so it could not keep more directions than these.
WIDTH = 300
BATCH_PAIRS, RATE = 32, 1e-3
EPOCHS, MIN_STEPS, MAX_STEPS = 200, 200, 2000
CHECKS, MAX_FOLDS = 10, 12


@dataclass(frozen=True)
class Detection:
    """For each pair, whether a detector that never saw its group `caught` the attack and `cleared` the source."""

    caught: Array
    cleared: Array
    training_accuracy: float


def detect(
    clean: Array, adversarial: Array, source: Array, groups: Array, seed: int, device: torch.device, progress: Progress
) -> Detection:
    """Leave one group out at a time. Pair i is `clean[source[i]]` and `adversarial[i]`, and is in `groups[i]`.

    A shape that is not finite needs no detector, and counts as caught.
    """

    def compute() -> dict[str, Array]:
        finite = np.array([np.isfinite(shape).all() for shape in adversarial])
        coordinates = torch.as_tensor(_coordinates(clean, adversarial, finite, seed), device=device)
        pairs = torch.stack([coordinates[source], coordinates[len(clean) :]], dim=1)
        folds = np.unique(groups, return_inverse=True)[1] % MAX_FOLDS
        right, fits = np.ones((len(source), 2), bool), []
        for fold in range(folds.max() + 1):
            progress("Training detectors", fold / (folds.max() + 1))
            tested, taught = folds == fold, (folds != fold) & finite
            if taught.any():
                checks, fit = _train(pairs[taught], pairs[tested], seed)
                checks[:, ~finite[tested], 1] = True
                right[tested] = _stopped_early(checks, source[tested])
                fits.append(fit)
        return {"right": right, "fit": np.array(np.mean(fits) if fits else np.nan)}

    found = cached_arrays("detector", (clean, adversarial, source, groups, seed, MAX_STEPS, RATE), compute)
    return Detection(found["right"][:, 1], found["right"][:, 0], float(found["fit"]))


def _coordinates(clean: Array, adversarial: Array, finite: Array, seed: int) -> Array:
    """Principal coordinates at one common scale. This turns the space and uses no labels, so it teaches nothing."""
    from sklearn.utils.extmath import randomized_svd

    rows = np.concatenate([clean, adversarial]).reshape(len(clean) + len(adversarial), -1)
    rows -= clean.mean(0).ravel()
    rows[len(clean) :][~finite] = 0
    left, strengths, _ = randomized_svd(rows, min(WIDTH, *rows.shape), n_iter=3, random_state=seed)
    coordinates = left * strengths
    return (coordinates / (coordinates[: len(clean)].std() or 1)).astype(np.float32)


def _train(taught: Tensor, tested: Tensor, seed: int) -> tuple[Array, float]:
    """Which `tested` shapes (P, 2, width) were told right at each check, and the last accuracy on the `taught` ones."""

    def perceptron() -> nn.Module:
        first = nn.Linear(taught.shape[2], WIDTH)
        return nn.Sequential(first, nn.ReLU(), nn.Linear(WIDTH, 200), nn.ReLU(), nn.Linear(200, 2))

    network, rng = seeded(perceptron, seed, taught.device), np.random.default_rng(seed)
    truth = torch.arange(2, device=taught.device)

    def batch() -> tuple[Tensor, Tensor]:
        drawn = torch.as_tensor(rng.integers(len(taught), size=BATCH_PAIRS), device=taught.device)
        return taught[drawn].flatten(0, 1), truth.repeat(BATCH_PAIRS)

    @torch.no_grad()
    def right(pairs: Tensor) -> Array:
        return (network(pairs).argmax(2) == truth).cpu().numpy()

    interval = min(max(EPOCHS * len(taught) // BATCH_PAIRS, MIN_STEPS), MAX_STEPS) // CHECKS
    checks = [right(tested) for step in descend(network, batch, interval * CHECKS, RATE) if step % interval == 0]
    return np.stack(checks), float(right(taught).mean())


def _stopped_early(checks: Array, source: Array) -> Array:
    """Each half of the sources is judged at the check that was best on the other half, so that every pair is tested."""
    half = np.unique(source, return_inverse=True)[1] % 2 == 1
    right = checks[-1].copy()
    if half.any():
        for tested in (half, ~half):
            right[tested] = checks[::-1][checks[::-1, ~tested].mean((1, 2)).argmax(), tested]
    return right
