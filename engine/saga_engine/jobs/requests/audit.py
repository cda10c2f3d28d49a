"""The request to audit a victim."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from saga_engine.errors import InputError
from saga_engine.jobs.options import REQUIRED, option
from saga_engine.jobs.requests.shared import VICTIM_HELP, Computes, Writes

STUDY_NAMES = (
    "rivals", "semantic", "transfer", "ensemble", "low-pass", "residual", "unseen", "stability", "ablations",
    "spectrum", "latent", "evolution",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class AuditRequest(Computes, Writes):
    """Report how vulnerable a victim is, where, and what helps. An interrupted run goes on where it stopped."""

    job = "audit"
    dataset: str = option(REQUIRED, "Registered meshes of two or more classes, or an embedded set.", positional=True)
    victim: str = option(REQUIRED, VICTIM_HELP)
    out: Path = option(REQUIRED, "The folder for report.html, report.json and pairs.csv.")
    sources_per_class: int = option(50, "Each source is attacked towards every other class.", low=1)
    targets: Literal["nearest", "random"] = option("nearest", "Which test shape of the other class is the target.")
    paper_preset: Literal["auto", "paper-faces", "paper-animals"] = option(
        "auto", "The published attack to run beside stealth. auto takes paper-animals for shapes that change pose."
    )
    max_success: float | None = option(
        None, "Exit with 1 if an attack succeeds on more than this share of the pairs.", low=0, high=1
    )
    study: str = option("", f"More experiments, separated by commas: all, {', '.join(STUDY_NAMES)}.")
    transfer_to: str = option(
        "", "Further models to show the attacks to, separated by commas. Adds the transfer study."
    )
    study_sources: int = option(2, "How many of each class's sources the studies use.", low=1)
    training_steps: int | None = option(None, "Steps for the classifier and for the studies' autoencoders.", low=1)
    template: Path | None = option(None, "The mesh that gives a .npy data set its faces.")
    scheduler: str | None = option(None, "The address of a Dask scheduler whose workers run the attacks.")
    seed: int = option(0, "The seed of the judges and of random targets.", low=0, high=2**31)

    @property
    def other_models(self) -> list[str]:
        return _listed(self.transfer_to)

    @property
    def studies(self) -> list[str]:
        asked = {*_listed(self.study), *(["transfer"] if self.other_models else [])}
        if unknown := sorted(asked - {"all", *STUDY_NAMES}):
            raise InputError(f"--study {unknown[0]}: choose from all, {', '.join(STUDY_NAMES)}")
        return [name for name in STUDY_NAMES if asked & {name, "all"}]


def _listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
