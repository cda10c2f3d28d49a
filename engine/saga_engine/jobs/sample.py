"""One of a victim's own shapes."""

import torch

from saga_engine.files.meshes import write_mesh
from saga_engine.geometry.mesh import Mesh
from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.inputs import load_victim
from saga_engine.jobs.requests.look_up import SampleRequest
from saga_engine.models.victim import Victim


def run(request: SampleRequest, caller: Caller) -> Summary:
    victim = load_victim(request.victim, torch.device("cpu"))
    class_name = request.class_name or next(iter(victim.class_names), "")
    write_mesh(request.out, sample_mesh(victim, class_name, request.index), request.overwrite)
    return {"file": str(request.out), "class_name": class_name}


def sample_mesh(victim: Victim, class_name: str, index: int) -> Mesh:
    shapes = victim.shapes_of(class_name)
    assert victim.template is not None
    return victim.template.moved(shapes[index % len(shapes)])
