"""What helps, against an attacker who knows of it."""

from saga_engine.attacks.presets import PRESETS
from saga_engine.attacks.rivals.residual_aware import ResidualAwareAttack
from saga_engine.audit.bench import Bench
from saga_engine.audit.findings import Cell, Section, Table
from saga_engine.audit.studies import stand_ins
from saga_engine.audit.studies.low_pass import filtered
from saga_engine.audit.studies.sample import Sample
from saga_engine.audit.studies.transfer import on_clean_shapes, shown_to


def low_pass(bench: Bench, sample: Sample) -> Section:
    taught, guarded = stand_ins.taught_on_filtered(bench), filtered(bench.subject)
    defences = {"no defence": bench.subject, "trained on filtered shapes": taught, "filter at inference": guarded}
    networks, rows = {name: subject.on(bench.device).model for name, subject in defences.items()}, {}
    for run in sample.runs:
        for name, subject in defences.items():
            aware = run
            if subject is not bench.subject:
                aware = bench.attack(f"{run.name}, {name}", PRESETS[run.name], sample.pairs, subject)
            rows[f"{run.name}, {name}"] = shown_to(bench, aware, networks[name])
        rows[f"{run.name}, unaware of that filter"] = shown_to(bench, run, networks["filter at inference"])
    clean = {name: on_clean_shapes(bench, network) for name, network in networks.items()}
    return Section(
        "The low-pass defence",
        "A Gaussian filter in the template's lowest frequencies. As in the paper, a new MLP is trained on filtered "
        "shapes and then attacked. At inference the filter stands before the victim, and is attacked through.",
        [Table("Attacks", rows), Table("What it costs on clean test shapes", clean)],
    )


def residual(bench: Bench, sample: Sample) -> Section:
    shifts = sample.stealth.adversarial - bench.poses[sample.pairs.source]
    aware = bench.attack("residual-aware", ResidualAwareAttack(sample.check.threshold), sample.pairs, start=shifts)
    rows: dict[str, dict[str, Cell]] = {
        run.name: {
            **sample.check.row(run),
            "Input keeps its label": run.rate("keeps_label"),
            "Source distortion": run.mean("source_distortion"),
            "Distance to target": run.mean("distance_to_target"),
            "Failed": int(run.values["failed"].sum()),
        }
        for run in (sample.stealth, aware)
    }
    return Section(
        "An attack that knows of the residual check",
        "To pass the check, an input must lie near its reconstruction, and so near the target. This attack keeps as "
        "much of the source's detail as the threshold allows. If the input no longer keeps its label, the attacker "
        "has in effect been forced to send the target itself.",
        [Table("At the threshold", rows)],
    )
