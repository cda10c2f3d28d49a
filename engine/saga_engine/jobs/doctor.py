"""Whether the installation works."""

import platform
import sys
from importlib import metadata

import torch

from saga_engine.attacks.presets import PRESETS
from saga_engine.attacks.run import Pairs, attack_pairs
from saga_engine.cache import cache_folder
from saga_engine.device import choose_device
from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.inputs import load_victim
from saga_engine.jobs.requests.look_up import DoctorRequest
from saga_engine.version import __version__

LIBRARIES = ("torch", "numpy", "scipy", "libigl", "timm", "transformers", "mitsuba")


def run(request: DoctorRequest, caller: Caller) -> Summary:
    device = choose_device(request.device)
    victim = load_victim("primitives", device)
    assert victim.template is not None
    pairs = Pairs(victim.shapes_of("sphere")[:1], victim.shapes_of("cube")[:1], victim.template.faces)
    return {
        "saga": __version__,
        "python": platform.python_version(),
        "interpreter": sys.executable,
        **{library: _version(library) for library in LIBRARIES},
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "threads": torch.get_num_threads(),
        "cache": str(cache_folder()),
        "test_attack": attack_pairs(PRESETS["stealth"], victim, pairs, device, caller.progress).verdict,
    }


def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "not installed"
