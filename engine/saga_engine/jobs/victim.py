"""What a victim takes."""

import torch

from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.inputs import load_victim
from saga_engine.jobs.requests.look_up import VictimRequest


def run(request: VictimRequest, caller: Caller) -> Summary:
    victim = load_victim(request.victim, torch.device("cpu"))
    return {
        "name": victim.name,
        "architecture": victim.model.architecture,
        "vertices": victim.model.vertex_count,
        "classes": list(victim.class_names),
        "unseen_classes": list(victim.unseen_classes),
    }
