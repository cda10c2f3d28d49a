"""Which pairs can share one prepared attack, and the preparing of it."""

from collections.abc import Iterator

import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.attacks.attack import Attack
from saga_engine.attacks.paper import PaperAttack, PaperSettings
from saga_engine.attacks.presets import Settings
from saga_engine.attacks.stealth import StealthAttack, StealthSettings, StealthSetup
from saga_engine.cache import Recent, fingerprint
from saga_engine.errors import InputError
from saga_engine.geometry.cleaning import CleanMesh
from saga_engine.geometry.planes import dot, to_planes
from saga_engine.geometry.shared_basis import mixed_basis
from saga_engine.geometry.spectrum import eigenbasis
from saga_engine.geometry.triangles import Triangles
from saga_engine.models.victim import Victim

# A source whose normals agree less than this with the anchor's, on average, becomes an anchor itself.
MIN_LIKENESS = 0.6
MIXED_SHAPES = 12

_setups: Recent[StealthSetup] = Recent(1)
_paper_attacks: Recent[PaperAttack] = Recent(1)


def plan(
    settings: Settings, victim: Victim, mesh: CleanMesh, anchor: Tensor, sources: Tensor, mask: Array | None
) -> Iterator[tuple[Tensor, Attack]]:
    """Groups of pairs, by index, each with its attack. `anchor` is the victim's template or the first source."""
    remaining = torch.arange(len(sources), device=sources.device)
    if isinstance(settings, StealthSettings):
        while len(remaining):
            alike = torch.cat([_likeness(mesh, anchor, sources[part]) for part in remaining.split(16)]) > MIN_LIKENESS
            if alike.any():
                yield remaining[alike], _stealth(settings, victim, mesh, anchor, mask)
            remaining = remaining[~alike]
            anchor = sources[remaining[0]] if len(remaining) else anchor
    elif settings.basis == "own":
        while len(remaining):
            anchor = sources[remaining[0]]
            same = (sources[remaining] == anchor).flatten(1).all(1)
            yield remaining[same], _paper(settings, victim, mesh, anchor, sources)
            remaining = remaining[~same]
    else:
        yield remaining, _paper(settings, victim, mesh, anchor, sources)


def _likeness(mesh: CleanMesh, anchor: Tensor, sources: Tensor) -> Tensor:
    return dot(*(Triangles.of(mesh.surface, to_planes(one)).normals for one in (anchor, sources))).mean(0)


def _stealth(settings: StealthSettings, victim: Victim, mesh: CleanMesh, anchor: Tensor, mask: Array | None) -> Attack:
    key = (victim, settings.mode, _content(mesh, anchor, mask))
    return StealthAttack(
        settings, _setups.get(key, lambda: StealthSetup(victim.model, settings.mode, mesh, anchor, mask))
    )


def _paper(settings: PaperSettings, victim: Victim, mesh: CleanMesh, anchor: Tensor, sources: Tensor) -> Attack:
    mixed = _shapes_to_mix(victim, anchor, sources) if settings.basis == "mixture" else anchor[None]
    return _paper_attacks.get(
        (victim, settings, _content(mesh, mixed, None)),
        lambda: PaperAttack(settings, victim.model, mesh, anchor, _basis(settings, victim, mesh, mixed)),
    )


def _basis(settings: PaperSettings, victim: Victim, mesh: CleanMesh, shapes: Tensor) -> Tensor | None:
    if settings.perturbation == "euclidean":
        return None
    if settings.first_frequency >= len(mesh.used):
        raise InputError(f"--first-frequency {settings.first_frequency}: the mesh has {len(mesh.used):,} frequencies")
    count = min(settings.first_frequency + settings.frequencies, len(mesh.used))
    if settings.basis == "mixture":
        return mixed_basis(shapes, mesh, count)
    if settings.basis == "shared" and victim.basis is not None and victim.basis.shape[1] >= count:
        return victim.basis[:, :count]
    return eigenbasis(shapes[0], mesh, count)


def _shapes_to_mix(victim: Victim, anchor: Tensor, sources: Tensor) -> Tensor:
    """The anchor, and a shape of each of the victim's classes or else some of the sources."""
    if victim.samples is None:
        others = sources[1:][:: max(1, len(sources) // MIXED_SHAPES)]
    else:
        others = torch.stack(
            [torch.from_numpy(victim.shapes_of(name)[0]) for name in victim.class_names[:MIXED_SHAPES]]
        )
    return torch.cat([anchor[None], others[: MIXED_SHAPES - 1].to(anchor)])


def _content(mesh: CleanMesh, shapes: Tensor, mask: Array | None) -> str:
    return fingerprint(shapes.cpu().numpy(), mesh.surface.faces, mesh.owner, mask, shapes.device)
