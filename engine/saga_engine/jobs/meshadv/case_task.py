"""One case of a list: the unit that is saved, resumed, and sent to a cluster."""

import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from saga_engine.cache import Recent, fingerprint
from saga_engine.code_digest import engine_digest
from saga_engine.device import choose_device
from saga_engine.errors import InputError
from saga_engine.jobs.meshadv.case_files import CaseFiles
from saga_engine.jobs.meshadv.lone_mesh import LoneMesh
from saga_engine.jobs.meshadv.one_case import attack_case
from saga_engine.jobs.requests.meshadv import MeshAdvRequest
from saga_engine.models.vision import load_image_victim
from saga_engine.models.vision.victim import Detections, ImageVictim
from saga_engine.progress import Progress, silent
from saga_engine.runners import Result

# These count by what they hold, or not at all.
NOT_IN_THE_KEY = ("mesh", "texture", "background", "mask", "out", "overwrite", "device")

_victims: Recent[ImageVictim] = Recent(2)


@dataclass(frozen=True)
class KnownModel:
    """A model that any process can load. `weights` is the same on every computer; `answer` also shows its code."""

    spec: str
    input_size: int | None
    weights: str
    answer: str

    @classmethod
    def of(cls, spec: str, input_size: int | None) -> "KnownModel":
        victim = load_image_victim(spec, torch.device("cpu"), input_size)
        side = victim.preprocessing.short_side
        outputs = victim.judge(torch.from_numpy(np.random.default_rng(0).random((1, 3, side, side), np.float32)))
        answers = outputs if isinstance(outputs, Detections) else (outputs,)
        return cls(spec, input_size, _weights(victim), fingerprint(*(answer.numpy() for answer in answers)))

    def on(self, device: torch.device) -> ImageVictim:
        return _victims.get((self, device), lambda: self._loaded(device))

    def _loaded(self, device: torch.device) -> ImageVictim:
        victim = load_image_victim(self.spec, device, self.input_size)
        if _weights(victim) != self.weights:
            raise InputError(f"{self.spec}: has other weights when it is loaded again, or on a worker")
        return victim


@dataclass(frozen=True)
class CaseTask:
    request: MeshAdvRequest
    files: CaseFiles
    model: KnownModel

    @cached_property
    def key(self) -> str:
        options = {name: value for name, value in vars(self.request).items() if name not in NOT_IN_THE_KEY}
        return fingerprint(engine_digest(), options, self.files.key, self.model)

    def __len__(self) -> int:
        return 1

    def run(self, progress: Progress = silent) -> Result:
        """The bytes of each of the result's files, by its name."""
        device = choose_device(self.request.device)
        source = LoneMesh(self.request, self.files, device)
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "result")
            attack_case(replace(self.request, out=out), source, self.model.on(device), progress)
            return {file.name: np.fromfile(file, np.uint8) for file in out.iterdir()}


def _weights(victim: ImageVictim) -> str:
    tensors = (one for one in victim.network.state_dict().values() if isinstance(one, torch.Tensor))
    return fingerprint(victim.labels, victim.preprocessing, *(one.cpu().float().numpy() for one in tensors))
