"""A mesh file in another format."""

from saga_engine.files.meshes import read_mesh, write_mesh
from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.requests.look_up import ConvertRequest


def run(request: ConvertRequest, caller: Caller) -> Summary:
    write_mesh(request.out, read_mesh(request.source), request.overwrite)
    return {"file": str(request.out)}
