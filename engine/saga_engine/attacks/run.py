"""Attack any number of pairs, in batches, and measure every result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.attacks import verdict
from saga_engine.attacks.attack import Attack
from saga_engine.attacks.goals import Mode
from saga_engine.attacks.planning import plan
from saga_engine.attacks.presets import Settings
from saga_engine.attacks.stealth import StealthSettings
from saga_engine.device import batch_size
from saga_engine.errors import InputError
from saga_engine.geometry.cleaning import CleanMesh, clean_mesh
from saga_engine.geometry.crossings import count_crossing_faces
from saga_engine.lanes import Report, run_in_lanes
from saga_engine.models.gradient_check import check_gradients
from saga_engine.models.mlp import MlpAutoencoder
from saga_engine.models.victim import Victim
from saga_engine.progress import Progress, silent

BYTES_PER_VERTEX = 2000
CPU_BATCH_BYTES = 2**29
# With fewer vertices than this in a lane's batch, the lanes would only wait for the interpreter.
MAX_LANES, LEAST_VERTICES_PER_LANE = 4, 60_000
EVOLUTION_FRAMES = 24


@dataclass(frozen=True)
class Pairs:
    """`sources` and `targets` (P, n, 3) over `faces`. `start` holds the shifts of a similar attack to go on from."""

    sources: Array
    targets: Array
    faces: Array
    mask: Array | None = None
    start: Array | None = None


@dataclass(frozen=True)
class AttackResult:
    """`adversarial` and `reconstruction` are (P, n, 3); `measures` has a value per pair under each name.

    `evolution`, if it was asked for, holds the first pair's shapes on the way: (steps, n, 3).
    """

    adversarial: Array
    reconstruction: Array
    measures: dict[str, Array]
    verdict: str
    mesh: CleanMesh
    evolution: Array | None = None


@torch.no_grad()
def attack_pairs(
    settings: Settings,
    victim: Victim,
    pairs: Pairs,
    device: torch.device,
    progress: Progress = silent,
    evolution: bool = False,
) -> AttackResult:
    progress("Preparing", 0)
    sources, targets = (torch.as_tensor(shapes, device=device) for shapes in (pairs.sources, pairs.targets))
    start = None if pairs.start is None else torch.as_tensor(pairs.start, device=device)
    stealth = isinstance(settings, StealthSettings)
    mode: Mode = settings.mode if isinstance(settings, StealthSettings) else "targeted"
    bar = verdict.STEALTH_BAR if stealth else verdict.PAPER_BAR
    check_gradients(victim.model.encode if mode == "latent" else victim.model, targets[0], victim.name)
    anchor = sources[0] if victim.template is None else torch.as_tensor(victim.template.vertices, device=device)
    mesh = clean_mesh(torch.cat([anchor[None], sources]), pairs.faces)
    if pairs.mask is not None and np.isin(mesh.used, mesh.owner[pairs.mask >= 1]).all():
        raise InputError("the mask pins every vertex, so nothing can change")

    adversarial, reconstruction = torch.empty_like(sources), torch.empty_like(sources)
    frames = [sources[0]]

    def attack_batch(attack: Attack, batch: Tensor, report: Report) -> dict[str, Tensor]:
        """Fills in the batch's shapes, and returns its measures."""
        filmed = evolution and bool(batch[0] == 0)

        def observe(fraction: float, shift: Callable[[], Tensor]) -> None:
            report(fraction)
            if filmed:
                frames.append(sources[0] + shift())

        clean, wanted = sources[batch], targets[batch]
        outcome = attack(clean, wanted, observe, None if start is None else start[batch])
        output, values = verdict.measure(victim.model, mesh.surface, mode, bar, clean, wanted, outcome.adversarial)
        adversarial[batch], reconstruction[batch] = outcome.adversarial, output
        if outcome.added_crossings is not None:
            values["added_crossings"] = outcome.added_crossings.long()
        return values

    measures: dict[str, Tensor] = {}
    done = 0

    def report_group(share: float) -> None:
        progress("Attacking", (done + share * len(group)) / len(sources))

    for group, attack in plan(settings, victim, mesh, anchor, sources, pairs.mask):
        batches, lanes = _batches(group, sources.shape[1], victim)
        results = run_in_lanes([partial(attack_batch, attack, batch) for batch in batches], lanes, report_group)
        for name, value in results[0].items():
            measures.setdefault(name, value.new_zeros(len(sources)))[group] = torch.cat([one[name] for one in results])
        done += len(group)

    found = {name: value.cpu().numpy() for name, value in measures.items()}
    shapes = adversarial.cpu().numpy()
    if "added_crossings" not in found and len(shapes) == 1 and np.isfinite(shapes).all():
        before, after = (count_crossing_faces(one[0], mesh.surface.faces) for one in (pairs.sources, shapes))
        found["added_crossings"] = np.array([max(0, after - before)])
    steps = _thinned([*frames, adversarial[0]]) if evolution else None
    return AttackResult(shapes, reconstruction.cpu().numpy(), found, verdict.describe(found, mode, bar), mesh, steps)


def _batches(group: Tensor, vertex_count: int, victim: Victim) -> tuple[tuple[Tensor, ...], int]:
    """Batches of about one size, and how many to attack at a time. A user's own module is never run by two threads."""
    size, lanes = batch_size(group.device, BYTES_PER_VERTEX * vertex_count, CPU_BATCH_BYTES), 1
    if group.is_cpu and isinstance(victim.model, MlpAutoencoder):
        filled = min(len(group), len(group) * vertex_count // LEAST_VERTICES_PER_LANE)
        lanes = max(1, min(torch.get_num_threads(), MAX_LANES, filled))
    return group.tensor_split(min(len(group), lanes * -(-len(group) // (lanes * size)))), lanes


def _thinned(frames: list[Tensor]) -> Array:
    """At most `EVOLUTION_FRAMES`, with the first and the last, and densest early on, when most happens."""
    places = np.unique(np.geomspace(1, len(frames), EVOLUTION_FRAMES).round().astype(int)) - 1
    return torch.stack([frames[place] for place in places]).cpu().numpy()
