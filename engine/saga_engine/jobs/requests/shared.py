"""Options that several requests have."""

from dataclasses import dataclass

from saga_engine.jobs.options import Request, option

VICTIM_HELP = (
    "The autoencoder: heads, bodies, primitives, a file from `saga train`, a state dict in the SAGA authors' "
    "layout, a torch.export file (.pt2), or path.py:function."
)


@dataclass(frozen=True, kw_only=True)
class Writes(Request):
    overwrite: bool = option(False, "Replace an earlier result at --out.")


@dataclass(frozen=True, kw_only=True)
class Computes(Request):
    device: str = option("auto", "auto, cpu, cuda or cuda:N. auto takes CUDA when there is one.")
