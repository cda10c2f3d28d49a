"""The experiments that `--study` adds."""

from collections.abc import Callable

from saga_engine.audit.bench import Bench
from saga_engine.audit.findings import Section
from saga_engine.audit.studies import ablations, comparisons, defences, insight, semantic, transfer
from saga_engine.audit.studies.sample import Sample

STUDIES: dict[str, Callable[[Bench, Sample], Section]] = {
    "rivals": comparisons.rivals,
    "semantic": semantic.semantic,
    "transfer": transfer.transfer,
    "ensemble": transfer.ensemble,
    "low-pass": defences.low_pass,
    "residual": defences.residual,
    "unseen": comparisons.unseen,
    "stability": insight.stability,
    "ablations": ablations.ablations,
    "spectrum": insight.spectrum,
    "latent": insight.latent,
    "evolution": insight.evolution,
}
