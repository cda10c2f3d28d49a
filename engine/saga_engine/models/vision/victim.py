"""Image classifiers and object detectors behind one interface."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from saga_engine.models.vision.labels import short_name
from saga_engine.models.vision.preprocessing import Preprocessing

SHOWN = 5


class Detections(NamedTuple):
    """K candidates: `boxes` (B, K, 4) as centre x, centre y, width and height in shares of the model's input,
    and `scores` (B, K, classes) from 0 to 1. For a YOLO model, a score is objectness times class probability."""

    boxes: Tensor
    scores: Tensor


Outputs = Tensor | Detections
"""A classifier's logits (B, classes), or a detector's candidates."""


@dataclass(frozen=True)
class ImageVictim:
    """`network` maps preprocessed pictures to logits or, for a detector, to a pair like `Detections`.

    `halves` says that the network still works when cast to bfloat16.
    """

    name: str
    network: nn.Module
    preprocessing: Preprocessing
    labels: tuple[str, ...]
    is_detector: bool
    device: torch.device
    halves: bool = False

    @torch.no_grad()
    def judge(self, images: Tensor) -> Outputs:
        """The verdict on pictures (B, 3, H, W) as a file would hold them: in 8 bits, and computed in float32."""
        return self._outputs(self.network, self.preprocessing((images.clamp(0, 1) * 255).round() / 255))

    def probe(self, images: Tensor) -> Outputs:
        """Nearly the verdict, with gradients, by the quickest arithmetic that the device has."""
        network, dtype = self._quick
        return self._outputs(network, self.preprocessing(images).to(dtype))

    def describe(self, outputs: Outputs, threshold: float) -> list[dict[str, Any]]:
        """For the first picture: the likeliest classes, or the objects whose score reaches `threshold`."""
        if isinstance(outputs, Detections):
            scores, classes = outputs.scores[0].max(1)
            found = [k for k in scores.argsort(descending=True).tolist() if scores[k] >= threshold]
            return [{**self._entry(int(classes[k]), scores[k]), "box": outputs.boxes[0, k].tolist()} for k in found]
        scores, classes = outputs[0].softmax(0).topk(min(SHOWN, len(self.labels)))
        return [self._entry(int(index), score) for index, score in zip(classes, scores, strict=True)]

    def _entry(self, index: int, score: Tensor) -> dict[str, Any]:
        return {"label": short_name(self.labels[index]), "index": index, "score": float(score)}

    def _outputs(self, network: nn.Module, inputs: Tensor) -> Outputs:
        raw = network(inputs.contiguous(memory_format=torch.channels_last) if self.halves else inputs.contiguous())
        return Detections(raw[0].float(), raw[1].float()) if self.is_detector else raw.float()

    @cached_property
    def _quick(self) -> tuple[nn.Module, torch.dtype]:
        abilities = torch.cpu.get_capabilities()
        if not (
            self.halves and self.device.type == "cpu" and (abilities.get("avx512_bf16") or abilities.get("amx_bf16"))
        ):
            return self.network, torch.float32
        return copy.deepcopy(self.network).to(torch.bfloat16), torch.bfloat16
