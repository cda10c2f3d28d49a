"""Audit a victim on a data set, and write the report."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from saga_engine import assets
from saga_engine.arrays import Array
from saga_engine.atomic import atomic_folder, check_output_folder
from saga_engine.audit import protocol, report
from saga_engine.audit.bench import Bench, Plan
from saga_engine.audit.run import audit
from saga_engine.audit.tasks import Subject
from saga_engine.cache import fingerprint
from saga_engine.device import choose_device
from saga_engine.errors import InputError
from saga_engine.files.datasets import read_dataset
from saga_engine.geometry.mesh import Mesh
from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.inputs import fit_to_victim, load_victim
from saga_engine.jobs.requests.audit import AuditRequest
from saga_engine.models.gradient_check import check_gradients
from saga_engine.models.judges.classifier import trained_classifier
from saga_engine.models.opaque import OpaqueAutoencoder
from saga_engine.models.user_code import is_factory
from saga_engine.models.victim import Victim
from saga_engine.runners import open_runner
from saga_engine.version import __version__

# A victim is recognised by what it makes of a shape with this much noise, as shares of the radius.
PROBE_NOISE = (0, 0.003, 0.03, 0.3)
PROBE_TOLERANCE = 1e-3


def run(request: AuditRequest, caller: Caller) -> Summary:
    studies, device = request.studies, choose_device(request.device)
    check_output_folder(request.out, report.FILES, request.overwrite)
    caller.progress("Reading", 0)
    victim = load_victim(request.victim, device)
    if request.dataset in assets.NAMES:
        dataset = assets.embedded_dataset(request.dataset)
    else:
        dataset = read_dataset(Path(request.dataset), request.template, caller.progress)
    dataset = replace(dataset, mesh=fit_to_victim(dataset.mesh, victim))
    classes, unseen = protocol.split_classes(dataset, victim.unseen_classes)
    sources = protocol.choose_sources(dataset, classes, request.sources_per_class)
    pairs = protocol.pair_up(dataset, sources, classes, request.targets, request.seed)
    preset = protocol.fitting_preset(dataset, classes) if request.paper_preset == "auto" else request.paper_preset
    plan = Plan(classes, unseen, request.targets, preset, request.study_sources, request.training_steps, request.seed)
    subject = _subject(request.victim, victim, dataset.mesh.moved(dataset.mesh.poses[sources[0]].copy()), device)

    with open_runner("audit", request.scheduler) as runner:
        taught = (dataset.split == "train") & np.isin(dataset.labels, classes)
        classifier = trained_classifier(
            dataset.mesh.poses[taught], dataset.labels[taught], plan.training_steps, plan.seed, device, caller.progress
        )
        bench = Bench(dataset, subject, classifier, plan, runner, request.device, device, caller.progress)
        result = audit(bench, pairs, studies, request.max_success)
    facts = {
        **{name: getattr(request, name) for name in ("victim", "dataset", "targets", "seed", "max_success")},
        "version": __version__,
        "vertices": dataset.mesh.vertex_count,
        "classes": [dataset.class_names[label] for label in classes],
        "paper_preset": preset,
        "pair_count": len(pairs),
        "failed_count": int(result.main.values["failed"].sum()),
        "targeted": result.main.rate("targeted"),
        "studies": studies,
        "study_pair_count": len(bench.sample(result.main).pairs),
    }
    caller.progress("Writing", 0)
    with atomic_folder(request.out, report.FILES) as folder:
        report.write_report(folder, result, dataset, facts)
    work = {"attacks_run": runner.attacked, "attacks_resumed": runner.resumed}
    return report.plain(facts | vars(result.conclusion) | work | {"report": str(request.out / "report.html")})


@torch.no_grad()
def _subject(spec: str, victim: Victim, first_source: Mesh, device: torch.device) -> Subject:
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
    # A user's module may depend on code and files that nothing above shows.
    content.append(answers if isinstance(victim.model, OpaqueAutoencoder) else None)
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
