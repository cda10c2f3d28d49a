"""An attack between two embedded shapes."""

from itertools import count
from pathlib import Path

from saga_engine.device import choose_device
from saga_engine.jobs.attack import attack_meshes
from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.inputs import load_victim
from saga_engine.jobs.requests.attack import AttackRequest, DemoRequest
from saga_engine.jobs.sample import sample_mesh

SOURCE_AND_TARGET = {"heads": ("person-02", "person-03"), "bodies": ("slim", "heavy"), "primitives": ("sphere", "cube")}


def run(request: DemoRequest, caller: Caller) -> Summary:
    source_class, target_class = SOURCE_AND_TARGET[request.shapes]
    source = sample_mesh(load_victim(request.shapes, choose_device(request.device)), source_class, 0)
    attack = AttackRequest(
        source=Path(source_class),
        target_class=target_class,
        victim=request.shapes,
        preset=request.preset,
        out=request.out or _unused_folder(),
        overwrite=request.overwrite,
        device=request.device,
    )
    return attack_meshes(attack, source, None, caller)


def _unused_folder() -> Path:
    folders = (Path("saga-demo" if number == 1 else f"saga-demo-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())
