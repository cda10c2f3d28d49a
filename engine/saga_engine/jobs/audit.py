"""Audit a victim on a data set, and write the report."""

from dataclasses import replace

import numpy as np

from saga_engine.atomic import atomic_folder, check_output_folder
from saga_engine.audit import protocol, report
from saga_engine.audit.bench import Bench, Plan
from saga_engine.audit.run import audit
from saga_engine.device import choose_device
from saga_engine.jobs.audit_models import other_model, subject_of
from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.inputs import fit_to_victim, load_dataset, load_victim
from saga_engine.jobs.placement import check_placement
from saga_engine.jobs.requests.audit import AuditRequest
from saga_engine.models.judges.classifier import trained_classifier
from saga_engine.runners import open_runner
from saga_engine.version import __version__


def run(request: AuditRequest, caller: Caller) -> Summary:
    studies, device = request.studies, choose_device(request.device)
    check_output_folder(request.out, report.FILES, request.overwrite)
    caller.progress("Reading", 0)
    victim = load_victim(request.victim, device)
    dataset = load_dataset(request.dataset, request.template, caller.progress)
    dataset = replace(dataset, mesh=fit_to_victim(dataset.mesh, victim))
    check_placement(dataset.mesh, victim, device)
    classes, unseen = protocol.split_classes(dataset, victim.unseen_classes)
    sources = protocol.choose_sources(dataset, classes, request.sources_per_class)
    pairs = protocol.pair_up(dataset, sources, classes, request.targets, request.seed)
    preset = protocol.fitting_preset(dataset, classes) if request.paper_preset == "auto" else request.paper_preset
    plan = Plan(classes, unseen, request.targets, preset, request.study_sources, request.training_steps, request.seed)
    first_source = dataset.mesh.moved(dataset.mesh.poses[sources[0]].copy())
    subject = subject_of(request.victim, victim, first_source, device)
    others = {spec: other_model(spec, first_source, device) for spec in request.other_models}

    with open_runner("audit", request.scheduler) as runner:
        taught = (dataset.split == "train") & np.isin(dataset.labels, classes)
        classifier = trained_classifier(
            dataset.mesh.poses[taught], dataset.labels[taught], plan.training_steps, plan.seed, device, caller.progress
        )
        bench = Bench(dataset, subject, others, classifier, plan, runner, request.device, device, caller.progress)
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
    with atomic_folder(request.out, report.FILES, request.overwrite) as folder:
        report.write_report(folder, result, dataset, facts)
    work = {"attacks_run": runner.attacked, "attacks_resumed": runner.resumed}
    return report.plain(facts | vars(result.conclusion) | work | {"report": str(request.out / "report.html")})
