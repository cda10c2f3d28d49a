"""The attacks that SAGA is compared with. Those on an autoencoder are measured exactly as SAGA's are."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.attacks import verdict
from saga_engine.attacks.run import Pairs
from saga_engine.geometry.cleaning import CleanMesh, clean_mesh
from saga_engine.models.victim import Victim
from saga_engine.progress import Progress


class Rival(ABC):
    """An attack on an autoencoder. Its `repr` holds all its settings."""

    @abstractmethod
    def __call__(
        self, victim: Victim, mesh: CleanMesh, starts: Tensor, sources: Tensor, targets: Tensor, progress: Progress
    ) -> Tensor:
        """The adversarial shapes (P, n, 3), going on from `starts`."""


@torch.no_grad()
def attack_with_rival(
    rival: Rival, victim: Victim, pairs: Pairs, device: torch.device, progress: Progress
) -> dict[str, Array]:
    """`adversarial`, and a value per pair for each measure."""
    sources, targets = (torch.as_tensor(shapes, device=device) for shapes in (pairs.sources, pairs.targets))
    starts = sources if pairs.start is None else sources + torch.as_tensor(pairs.start, device=device)
    mesh = clean_mesh(sources, pairs.faces)
    shapes = rival(victim, mesh, starts, sources, targets, progress)
    values = verdict.measure(victim.model, mesh.surface, "targeted", verdict.PAPER_BAR, sources, targets, shapes)[1]
    return {name: value.cpu().numpy() for name, value in {"adversarial": shapes, **values}.items()}
