"""The models of an audit: known by their content, and loaded alike by every process."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from saga_engine import assets
from saga_engine.arrays import Array
from saga_engine.audit.tasks import Subject
from saga_engine.cache import fingerprint
from saga_engine.code_digest import user_digest
from saga_engine.errors import InputError
from saga_engine.geometry.mesh import Mesh
from saga_engine.jobs.inputs import fit_to_victim, load_victim
from saga_engine.models.autoencoder import Autoencoder
from saga_engine.models.gradient_check import check_gradients
from saga_engine.models.opaque import OpaqueAutoencoder
from saga_engine.models.user_code import is_factory
from saga_engine.models.victim import Victim

# A victim is recognised by what it makes of a shape with this much noise, as shares of the radius.
PROBE_NOISE = (0, 0.003, 0.03, 0.3)
PROBE_TOLERANCE = 1e-3


@torch.no_grad()
def other_model(spec: str, shape: Mesh, device: torch.device) -> Autoencoder:
    other = load_victim(spec, device)
    if not np.array_equal(fit_to_victim(shape, other).poses, shape.poses):
        raise InputError(f"--transfer-to {spec}: has its vertices in another order than the victim")
    # A module that cannot take these shapes says so now, and not after the attacks.
    _answers(other, shape, device)
    return other.model


@torch.no_grad()
def subject_of(spec: str, victim: Victim, first_source: Mesh, device: torch.device) -> Subject:
    """With a template, all tasks share one basis and one factorisation."""
    template = victim.template or first_source
    check_gradients(victim.model, torch.as_tensor(template.vertices, device=device), victim.name)
    answers = _answers(victim, template, device)
    content: list[object] = [template.vertices, template.faces]
    if spec not in assets.NAMES:
        file, colon, function = spec.rpartition(":") if is_factory(spec) else (spec, "", "")
        path = Path(file).expanduser().absolute()
        spec = f"{path}{colon}{function}"
        content += [function, np.fromfile(path, np.uint8)]
    weights = (one for one in victim.model.state_dict().values() if isinstance(one, torch.Tensor))
    content += [one.to_dense().cpu().double().numpy() for one in weights]
    if isinstance(victim.model, OpaqueAutoencoder):
        # A user's module may depend on code and files that nothing above shows.
        content += [answers, user_digest({type(module) for module in victim.model.modules()})]
    return Subject(fingerprint(*content), partial(_load, spec, template, answers))


def _load(spec: str, template: Mesh, answers: Array, device: torch.device) -> Victim:
    """A cluster's worker reads the victim for itself, and must find the same one."""
    victim = replace(load_victim(spec, device), template=template)
    tolerance = PROBE_TOLERANCE * float(np.ptp(template.vertices, axis=0).max())
    if not np.allclose(_answers(victim, template, device), answers, PROBE_TOLERANCE, tolerance, equal_nan=True):
        raise InputError(f"{spec}: gives other results when it is loaded again; it must have fixed weights")
    return victim


@torch.no_grad()
def _answers(victim: Victim, template: Mesh, device: torch.device) -> Array:
    noise = np.random.default_rng(0).standard_normal(template.vertices.shape) * template.vertices.std(0).mean()
    probes = (template.vertices + np.multiply.outer(PROBE_NOISE, noise)).astype(np.float32)
    return victim.model(torch.as_tensor(probes, device=device)).cpu().numpy()
