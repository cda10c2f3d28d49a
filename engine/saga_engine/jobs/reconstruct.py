"""What a victim makes of a mesh."""

import torch

from saga_engine.device import choose_device
from saga_engine.errors import InputError
from saga_engine.files.meshes import read_mesh, write_mesh
from saga_engine.geometry.measures import rms_distance
from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.inputs import fit_to_victim, load_victim
from saga_engine.jobs.requests.look_up import ReconstructRequest


@torch.no_grad()
def run(request: ReconstructRequest, caller: Caller) -> Summary:
    device = choose_device(request.device)
    victim = load_victim(request.victim, device)
    mesh = fit_to_victim(read_mesh(request.source), victim)
    shapes = torch.as_tensor(mesh.poses, device=device)
    output = torch.cat([victim.model(part) for part in shapes.split(32)])
    if not output.isfinite().all():
        raise InputError(f"{victim.name}: its output for {mesh.name} is not finite")
    write_mesh(request.out, mesh.moved(output.cpu().numpy()), request.overwrite)
    return {"file": str(request.out), "residual": float(rms_distance(output, shapes).mean())}
