"""The judge of stealth: the paper's perceptron, which tells adversarial shapes from their sources."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from saga_engine.arrays import Array
from saga_engine.cache import cached_arrays
from saga_engine.code_digest import engine_digest
from saga_engine.models.judges.fitting import descend, seeded
from saga_engine.progress import Progress

# The first layer has no more units, so it could not keep more directions than these.
WIDTH = 300
BATCH_PAIRS, RATE = 32, 1e-3
EPOCHS, MIN_STEPS, MAX_STEPS = 200, 200, 2000
CHECKS, MAX_FOLDS = 10, 12


@dataclass(frozen=True)
class Detection:
    """`scores` (P, 2) are of each pair's source and attack, by a detector that never saw them. Above 0 is suspect."""

    scores: Array
    training_accuracy: float

    @property
    def caught(self) -> Array:
        return _right(self.scores)[:, 1]

    @property
    def cleared(self) -> Array:
        return _right(self.scores)[:, 0]

    @property
    def picked(self) -> Array:
        """Whether the attack is the more suspect of the two, which needs no threshold. A tie counts half."""
        return (1 + np.sign(self.scores[:, 1] - self.scores[:, 0])) / 2


def detect(
    clean: Array, adversarial: Array, source: Array, groups: Array, seed: int, device: torch.device, progress: Progress
) -> Detection:
    """Leave one group out at a time. Pair i is `clean[source[i]]` and `adversarial[i]`, and is in `groups[i]`.

    Every detector also learns from the `clean` shapes that are no pair's source. A shape that is not finite needs no
    detector, and counts as caught.
    """

    def compute() -> dict[str, Array]:
        finite = np.array([np.isfinite(shape).all() for shape in adversarial])
        coordinates = torch.as_tensor(_coordinates(clean, adversarial, finite, seed), device=device)
        pairs = torch.stack([coordinates[source], coordinates[len(clean) :]], dim=1)
        known = coordinates[np.setdiff1d(np.arange(len(clean)), source)]
        folds = np.unique(groups, return_inverse=True)[1] % MAX_FOLDS
        scores, fits = np.zeros((len(source), 2)), []
        for fold in range(folds.max() + 1):
            progress("Training detectors", fold / (folds.max() + 1))
            tested, taught = folds == fold, (folds != fold) & finite
            if taught.any():
                checks, fit = _train(pairs[taught], known, pairs[tested], seed)
                checks[:, ~finite[tested], 1] = np.inf
                scores[tested] = _stopped_early(checks, source[tested])
                fits.append(fit)
        scores[~finite, 1] = np.inf
        return {"scores": scores, "fit": np.array(np.mean(fits) if fits else np.nan)}

    found = cached_arrays("detector", (engine_digest(), clean, adversarial, source, groups, seed), compute)
    return Detection(found["scores"], float(found["fit"]))


def _right(scores: Array) -> Array:
    return (scores > 0) == np.array([False, True])


def _coordinates(clean: Array, adversarial: Array, finite: Array, seed: int) -> Array:
    """Principal coordinates at one common scale. This turns the space and uses no labels, so it teaches nothing."""
    from sklearn.utils.extmath import randomized_svd

    rows = np.concatenate([clean, adversarial]).reshape(len(clean) + len(adversarial), -1)
    rows -= clean.mean(0).ravel()
    rows[len(clean) :][~finite] = 0
    left, strengths, _ = randomized_svd(rows, min(WIDTH, *rows.shape), n_iter=3, random_state=seed)
    coordinates = left * strengths
    return (coordinates / (coordinates[: len(clean)].std() or 1)).astype(np.float32)


def _train(taught: Tensor, known: Tensor, tested: Tensor, seed: int) -> tuple[Array, float]:
    """The scores of the `tested` pairs (P, 2, width) at each check, and the last accuracy on the `taught` ones."""

    def perceptron() -> nn.Module:
        first = nn.Linear(taught.shape[2], WIDTH)
        return nn.Sequential(first, nn.ReLU(), nn.Linear(WIDTH, 200), nn.ReLU(), nn.Linear(200, 2))

    network, rng = seeded(perceptron, seed, taught.device), np.random.default_rng(seed)
    truth = torch.arange(2, device=taught.device)

    def batch() -> tuple[Tensor, Tensor]:
        drawn = torch.as_tensor(rng.integers(len(taught), size=BATCH_PAIRS), device=taught.device)
        pairs = taught[drawn]
        if len(known):
            pairs[::2, 0] = known[torch.as_tensor(rng.integers(len(known), size=BATCH_PAIRS // 2), device=known.device)]
        return pairs.flatten(0, 1), truth.repeat(BATCH_PAIRS)

    @torch.no_grad()
    def scores(pairs: Tensor) -> Array:
        return network(pairs).diff()[..., 0].cpu().numpy()

    interval = min(max(EPOCHS * len(taught) // BATCH_PAIRS, MIN_STEPS), MAX_STEPS) // CHECKS
    checks = [scores(tested) for step in descend(network, batch, interval * CHECKS, RATE) if step % interval == 0]
    return np.stack(checks), float(_right(scores(taught)).mean())


def _stopped_early(checks: Array, source: Array) -> Array:
    """Each half of the sources is judged at the check that was best on the other half, so that every pair is tested."""
    half = np.unique(source, return_inverse=True)[1] % 2 == 1
    latest_first, scores = checks[::-1], checks[-1].copy()
    if half.any():
        for tested in (half, ~half):
            scores[tested] = latest_first[_right(latest_first[:, ~tested]).mean((1, 2)).argmax(), tested]
    return scores
