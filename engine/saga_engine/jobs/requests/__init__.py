"""Every request, by its job's name. Nothing here may import torch or numpy."""

from saga_engine.jobs.options import Request
from saga_engine.jobs.requests.attack import AttackRequest, DemoRequest
from saga_engine.jobs.requests.audit import AuditRequest
from saga_engine.jobs.requests.look_up import (
    ConvertRequest,
    DoctorRequest,
    InspectRequest,
    ReconstructRequest,
    SampleRequest,
    VictimRequest,
)
from saga_engine.jobs.requests.meshadv import MeshAdvRequest
from saga_engine.jobs.requests.train import TrainRequest

REQUESTS: dict[str, type[Request]] = {
    request.job: request
    for request in (
        DemoRequest,
        AttackRequest,
        AuditRequest,
        MeshAdvRequest,
        TrainRequest,
        ReconstructRequest,
        SampleRequest,
        InspectRequest,
        ConvertRequest,
        VictimRequest,
        DoctorRequest,
    )
}
