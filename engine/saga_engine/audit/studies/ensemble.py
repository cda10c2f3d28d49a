"""The victim together with linear autoencoders that each see one patch of the surface."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.audit.bench import Bench
from saga_engine.audit.protocol import evenly
from saga_engine.audit.tasks import Subject
from saga_engine.cache import fingerprint
from saga_engine.models.autoencoder import Autoencoder
from saga_engine.models.victim import Victim

# With the paper's code of 30, these stay within the rank that an attack looks for.
PATCHES, CODE_SIZE = 5, 8
MAX_SHAPES, MIN_SPREAD = 600, 0.1


class Ensemble(Autoencoder):
    """Its code holds every member's reconstruction, so a latent attack makes each see what it sees of the target.

    Against the target itself, the weaker members' own errors would leave the attack room to miss the victim.
    """

    architecture = "ensemble"

    def __init__(self, victim: Autoencoder, members: Tensor, centre: Tensor) -> None:
        super().__init__()
        self.victim, self.members, self.centre, self.vertex_count = victim, members, centre, victim.vertex_count

    def forward(self, shapes: Tensor) -> Tensor:
        return self.victim(shapes)

    def encode(self, shapes: Tensor) -> Tensor:
        # Centred, since float32 would lose small changes beside the position.
        seen = (shapes - self.centre).flatten(1) @ self.members.T
        return torch.cat([self.victim(shapes).flatten(1), seen], dim=1) / shapes.shape[1] ** 0.5


def with_patches(bench: Bench) -> Subject:
    shapes = bench.poses[evenly(bench.places_in("train"), MAX_SHAPES)]
    members, key = (
        patch_members(shapes, bench.plan.seed),
        fingerprint("ensemble", bench.subject.key, shapes, bench.plan.seed),
    )
    return Subject(key, partial(_build, bench.subject, members))


def patch_members(shapes: Array, seed: int) -> Array:
    """Rows (r, 3n) whose product with a shift is as long as the change of the members' reconstructions.

    A member guesses the whole shape, by least squares, from the principal coordinates of its standardised patch.
    """
    from sklearn.cluster import KMeans
    from sklearn.utils.extmath import randomized_svd

    mean = shapes.mean(0)
    departures = (shapes - mean).reshape(len(shapes), -1)
    spread = departures.std(0)
    spread = np.maximum(spread, MIN_SPREAD * spread.mean())
    patches = KMeans(min(PATCHES, len(mean)), n_init=1, random_state=seed).fit_predict(mean).repeat(3)
    members = []
    for patch in np.unique(patches):
        seen = patches == patch
        codes, sizes, axes = randomized_svd(departures[:, seen] / spread[seen], CODE_SIZE, random_state=seed)
        kept = sizes > 1e-3 * sizes[0]
        encoder = np.zeros((kept.sum(), len(seen)), np.float32)
        encoder[:, seen] = axes[kept] / sizes[kept, None] / spread[seen]
        members.append(np.linalg.qr(departures.T @ codes[:, kept], "r") @ encoder)
    return np.concatenate(members)


def _build(subject: Subject, members: Array, device: torch.device) -> Victim:
    victim = subject.build(device)
    assert victim.template is not None
    tensors = (torch.as_tensor(one, device=device) for one in (members, victim.template.vertices))
    return replace(victim, model=Ensemble(victim.model, *tensors))
