"""Requests that show what a file, a victim or the installation holds."""

from dataclasses import dataclass
from pathlib import Path

from saga_engine.jobs.options import REQUIRED, Request, option
from saga_engine.jobs.requests.shared import VICTIM_HELP, Computes, Writes


@dataclass(frozen=True, kw_only=True)
class InspectRequest(Request):
    """Count what a mesh file holds, and what is unusual about it."""

    job = "inspect"
    file: Path = option(REQUIRED, "A mesh file or an .npz file.", positional=True)


@dataclass(frozen=True, kw_only=True)
class ConvertRequest(Writes):
    """Write a mesh file in another format, keeping its vertex order."""

    job = "convert"
    source: Path = option(REQUIRED, "A mesh file.", positional=True)
    out: Path = option(REQUIRED, "The mesh file to write; its suffix picks the format.")


@dataclass(frozen=True, kw_only=True)
class VictimRequest(Request):
    """Show a victim's size and classes."""

    job = "victim"
    victim: str = option(REQUIRED, VICTIM_HELP, positional=True)


@dataclass(frozen=True, kw_only=True)
class SampleRequest(Writes):
    """Write one of a victim's sample shapes as a mesh file."""

    job = "sample"
    victim: str = option(REQUIRED, "heads, bodies, primitives, or a file from `saga train`.", positional=True)
    out: Path = option(REQUIRED, "The mesh file to write; its suffix picks the format.")
    class_name: str | None = option(None, "The class to take it from. Default: the first.")
    index: int = option(0, "Which of that class's samples, from 0; it wraps around.", low=0)


@dataclass(frozen=True, kw_only=True)
class ReconstructRequest(Computes, Writes):
    """Write what the victim makes of a mesh."""

    job = "reconstruct"
    source: Path = option(REQUIRED, "A mesh file that fits the victim.", positional=True)
    victim: str = option(REQUIRED, VICTIM_HELP)
    out: Path = option(REQUIRED, "The mesh file to write; its suffix picks the format.")


@dataclass(frozen=True, kw_only=True)
class DoctorRequest(Computes):
    """Check the installation: versions, device, cache, and one small attack."""

    job = "doctor"
