"""One request and one function for each thing that a user can ask for."""

import functools
import gc
import importlib
from types import ModuleType

from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.options import Request


def run(request: Request, caller: Caller | None = None) -> Summary:
    return _module(request.job).run(request, caller or Caller())


@functools.cache
def load_for_good(job: str) -> None:
    """Spare the half second in which Python searches torch's objects for garbage, as they load and again at exit.

    Only for a process of the engine's own: nothing that is alive now is ever collected, and `bpy` then hangs at exit.
    """
    gc.disable()
    try:
        _module(job)
    finally:
        gc.freeze()
        gc.enable()


def _module(job: str) -> ModuleType:
    """Imported only now, so that listing the requests never loads torch."""
    return importlib.import_module(f"{__name__}.{job}")
