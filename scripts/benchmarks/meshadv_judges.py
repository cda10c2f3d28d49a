"""The models' verdicts on picture files, through their own libraries' preprocessing and none of the engine's code."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image

RESNET, DETR = "timm/resnet50.a1_in1k", "facebook/detr-resnet-50"
THRESHOLD, CLEARLY = 0.5, 1.0

View = TypeVar("View")


def seen_as(picture: Path, model: str = RESNET) -> int:
    return int(_logits(picture, model).argmax())


def recognition(picture: Path, label: str, model: str = RESNET) -> float:
    """Above zero, in logits, if the classifier's first choice is `label`, or if the detector finds one."""
    if model == DETR:
        scores = [score for name, score, _ in detections(picture, 0) if name == label]
        return float(torch.tensor(max(scores, default=0.0)).logit(1e-6))
    from timm.data import ImageNetInfo

    index = [text.partition(",")[0] for text in ImageNetInfo().label_descriptions()].index(label)
    logits = _logits(picture, model)
    return float(logits[index] - torch.cat([logits[:index], logits[index + 1 :]]).max())


def recognisable(views: Iterable[View], score: Callable[[View], float]) -> View:
    """The first view in which the clean mesh is clearly recognised, or else the one in which it comes nearest."""
    tried = []
    for view in views:
        tried.append((score(view), view))
        if tried[-1][0] > CLEARLY:
            break
    return max(tried, key=lambda entry: entry[0])[1]


@torch.no_grad()
def detections(picture: Path, threshold: float = THRESHOLD) -> list[tuple[str, float, list[float]]]:
    """DETR's classes, scores, and boxes as left, top, right and bottom in shares of the picture."""
    model, processor = _detector()
    outputs = model(**processor(images=Image.open(picture).convert("RGB"), return_tensors="pt"))
    found = processor.post_process_object_detection(outputs, threshold=threshold)[0]
    names = [model.config.id2label[label] for label in found["labels"].tolist()]
    return list(zip(names, found["scores"].tolist(), np.array(found["boxes"]).tolist(), strict=True))


@torch.no_grad()
def _logits(picture: Path, name: str) -> torch.Tensor:
    model, transform = _classifier(name)
    return model(transform(Image.open(picture).convert("RGB"))[None])[0]


@functools.cache
def _classifier(name: str) -> tuple[Any, Any]:
    import timm

    model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    return model, timm.data.create_transform(**timm.data.resolve_model_data_config(model))


@functools.cache
def _detector() -> tuple[Any, Any]:
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    return AutoModelForObjectDetection.from_pretrained(DETR).eval(), AutoImageProcessor.from_pretrained(DETR)
