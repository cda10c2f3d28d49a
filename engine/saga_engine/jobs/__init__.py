"""One request and one function for each thing that a user can ask for."""

import functools
import gc
import importlib
from types import ModuleType

from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.options import Request


def run(request: Request, caller: Caller | None = None) -> Summary:
    return _job(request.job).run(request, caller or Caller())


@functools.cache
def _job(name: str) -> ModuleType:
    """Imported only now, so that listing the requests never loads torch."""
    # Searching torch's many objects for garbage, as they load and again at exit, would cost half a second.
    gc.disable()
    try:
        return importlib.import_module(f"{__name__}.{name}")
    finally:
        gc.freeze()
        gc.enable()
