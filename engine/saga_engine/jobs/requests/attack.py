"""Requests to attack an autoencoder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from saga_engine.jobs.options import REQUIRED, Request, option
from saga_engine.jobs.requests.shared import VICTIM_HELP, Computes, Writes

Preset = Literal["stealth", "paper-faces", "paper-animals"]


@dataclass(frozen=True, kw_only=True)
class AttackOptions(Request):
    """How to attack. The Python API takes the same options as keywords."""

    job = "attack"
    preset: Preset = option("stealth", "stealth needs no tuning; the others are the paper's settings, for metres.")
    mode: Literal["targeted", "untargeted", "latent"] = option(
        "targeted", "untargeted drives the reconstruction away from the source; latent uses only the encoder."
    )
    strength: float | None = option(None, "stealth: how far to go, from 0 to 1 (the default).", low=0, high=1)
    max_shift: float | None = option(None, "stealth: no vertex moves farther, in the mesh's units.", low=0)
    max_distortion: float | None = option(None, "stealth: the source distortion stays below this.", low=0)
    solver: Literal["fast", "adam"] | None = option(
        None, "Paper presets: fast (the default), or adam, the published schedule step for step."
    )
    perturbation: Literal["additive", "multiplicative", "euclidean"] | None = option(
        None, "Paper presets: how the mesh is changed."
    )
    basis: Literal["shared", "own", "mixture"] | None = option(
        None, "Paper presets: the victim's or first source's (the default), each source's own, or a learned mixture."
    )
    frequencies: int | None = option(None, "Paper presets: how many frequencies change.", low=1)
    first_frequency: int | None = option(None, "Paper presets: the lowest frequency that changes.", low=0)
    laplacian_weight: float | None = option(None, "Paper presets: weight of the Laplacian term.", low=0)
    edge_weight: float | None = option(None, "Paper presets: weight of the edge term.", low=0)
    area_weight: float | None = option(None, "Paper presets: weight of the area term.", low=0)
    normal_weight: float | None = option(None, "Paper presets: weight of the normal term.", low=0)
    steps: int | None = option(None, "adam: the number of steps.", low=1)
    learning_rate: float | None = option(None, "adam: the learning rate.", low=0)


@dataclass(frozen=True, kw_only=True)
class AttackRequest(Computes, Writes, AttackOptions):
    """Bend SOURCE so that the victim reconstructs TARGET."""

    source: Path = option(REQUIRED, "A mesh file, or an .npz file with one or more shapes.", positional=True)
    target: Path | None = option(None, "The same, with one shape or as many as SOURCE.", positional=True)
    victim: str = option(REQUIRED, VICTIM_HELP)
    out: Path = option(REQUIRED, "The folder for the result.")
    target_class: str | None = option(None, "In place of TARGET: the victim's nearest shape of this class.")
    mask: Path | None = option(None, "stealth: a .npy or text file with a number per vertex, 0 free to 1 pinned.")
    classifier: Path | None = option(None, "A PointNet state dict in the SAGA authors' layout, to label the results.")
    format: Literal["ply", "source", "none"] = option(
        "ply", "For one pair: coloured PLY files, also files in the source's format, or no mesh files."
    )
    picture: bool = option(True, "For one pair: draw comparison.png.")
    evolution: bool = option(False, "For one pair: keep the steps on the way in evolution.npz.")
    warm_start: Path | None = option(None, "stealth: the result folder of a similar attack, to go on from.")


@dataclass(frozen=True, kw_only=True)
class DemoRequest(Computes, Writes):
    """Attack an embedded head, so that the autoencoder turns it into another person."""

    job = "demo"
    out: Path | None = option(None, "The folder for the result. Default: saga-demo, numbered if that is taken.")
    shapes: Literal["heads", "bodies", "primitives"] = option("heads", "The embedded set to use.")
    preset: Preset = option("stealth", "The attack to show.")
