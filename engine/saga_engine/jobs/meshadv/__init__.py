"""Fool an image model with a mesh file, with each of a list of them, or with an object in the caller's scene."""

from saga_engine.atomic import check_output_folder
from saga_engine.device import choose_device
from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.meshadv.caller_scene import SCENE_SUFFIX, CallerScene
from saga_engine.jobs.meshadv.case_files import CaseFiles
from saga_engine.jobs.meshadv.lone_mesh import LoneMesh
from saga_engine.jobs.meshadv.many_cases import attack_list
from saga_engine.jobs.meshadv.one_case import OUTPUTS, attack_case
from saga_engine.jobs.requests.meshadv import MeshAdvRequest
from saga_engine.models.vision import load_image_victim


def run(request: MeshAdvRequest, caller: Caller) -> Summary:
    if request.is_list:
        return attack_list(request, caller.progress)
    check_output_folder(request.out, OUTPUTS, request.overwrite)
    device, from_caller = choose_device(request.device), request.mesh.name.endswith(SCENE_SUFFIX)
    source = CallerScene(request, caller, device) if from_caller else LoneMesh(request, CaseFiles.read(request), device)
    caller.progress("Loading the model", 0)
    return attack_case(request, source, load_image_victim(request.model, device, request.input_size), caller.progress)
