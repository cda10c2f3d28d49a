"""An audit from start to end."""

from collections.abc import Sequence
from dataclasses import dataclass

from saga_engine.attacks.presets import PRESETS
from saga_engine.audit import pictures, sections
from saga_engine.audit.bench import KNOWN_CLASSES, Bench, Run
from saga_engine.audit.conclusion import Conclusion, conclude
from saga_engine.audit.findings import Section
from saga_engine.audit.protocol import PairList
from saga_engine.audit.residual import ResidualCheck
from saga_engine.audit.studies import STUDIES
from saga_engine.audit.studies.sample import Sample


@dataclass(frozen=True)
class Audit:
    """`main` is the stealth attack, with all that the judges said of each pair."""

    conclusion: Conclusion
    sections: dict[str, Section]
    main: Run


def audit(bench: Bench, pairs: PairList, studies: Sequence[str], max_success: float | None) -> Audit:
    runs = stealth, paper = [bench.attack(name, PRESETS[name], pairs) for name in ("stealth", bench.plan.paper_preset)]
    detections = [bench.detect(run) for run in runs]
    accuracies, check = sections.classifier_accuracies(bench), ResidualCheck.calibrate(bench)
    found = {
        "attacks": sections.attacks(bench, runs),
        "judges": sections.judges(bench, accuracies, sections.detector_tables(runs, detections)),
        "classes": sections.matrix(bench, stealth),
        "trade-off": sections.trade_off(bench, stealth, paper),
        "residual-check": check.section(runs),
    }
    bench.progress("Drawing", 0)
    found |= {"regions": pictures.regions(bench, runs), "examples": pictures.examples(bench, stealth)}
    sample = Sample(bench.sample(stealth), bench.sample(paper), check)
    found |= {name: STUDIES[name](bench, sample) for name in studies}

    stealth.values.update(detected=detections[0][KNOWN_CLASSES].caught, flagged=check.flags(stealth))
    conclusion = conclude(runs, accuracies["Their reconstructions"], detections[0], check, max_success)
    return Audit(conclusion, found, stealth)
