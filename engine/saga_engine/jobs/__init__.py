"""One request and one function for each thing that a user can ask for."""

import importlib

from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.options import Request


def run(request: Request, caller: Caller | None = None) -> Summary:
    # Imported only now, so that listing the requests never loads torch.
    job = importlib.import_module(f"{__name__}.{request.job}")
    return job.run(request, caller or Caller())
