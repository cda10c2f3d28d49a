"""Models from timm and transformers, by name or from a folder."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from saga_engine.errors import InputError
from saga_engine.models.vision.preprocessing import Preprocessing
from saga_engine.models.vision.victim import ImageVictim

PILLOW_BICUBIC = 3


def load_published(name: str, device: torch.device) -> ImageVictim:
    """`name` is a folder, a repository on the Hugging Face hub, or one of timm's own names."""
    try:
        import timm
        from huggingface_hub import hf_hub_download

        local = Path(name).is_dir()
        if not local and "/" not in name:
            if not timm.is_model(name):
                raise InputError(f"--model {name}: no such folder or timm model; try timm/resnet50.a1_in1k")
            return _from_timm(name, name, device)
        file = Path(name, "config.json") if local else Path(hf_hub_download(name, "config.json"))
        if "architecture" in json.loads(file.read_text(encoding="utf-8")):
            return _from_timm(name, f"{'local-dir' if local else 'hf-hub'}:{name}", device)
        return _from_transformers(name, device)
    except ImportError as error:
        raise InputError(f'--model {name} needs the vision extra: pip install "saga-engine[vision]"') from error
    except InputError:
        raise
    except Exception as error:
        # The hub, the two libraries and the weight formats each have errors of their own.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"--model {name}: cannot be loaded as a classifier or a detector ({cause})") from error


def _from_timm(name: str, source: str, device: torch.device) -> ImageVictim:
    import timm.data

    network: Any = timm.create_model(source, pretrained=True)
    if not network.num_classes:
        raise InputError(f"--model {name}: has no classifier head")
    config = timm.data.resolve_model_data_config(network)
    height, width = config["input_size"][1:]
    resize = (int(height / config["crop_pct"]), int(width / config["crop_pct"]))
    preprocessing = Preprocessing(
        resize if config["crop_mode"] == "squash" or height != width else resize[0],
        (height, width),
        interpolation="bicubic" if config["interpolation"] == "bicubic" else "bilinear",
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
    )
    labels = network.pretrained_cfg.get("label_names")
    if not labels and (subset := timm.data.infer_imagenet_subset(network)):
        labels = timm.data.ImageNetInfo(subset).label_descriptions()
    return _victim(name, network, preprocessing, labels or map(str, range(network.num_classes)), False, device)


def _from_transformers(name: str, device: torch.device) -> ImageVictim:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    head = (config.architectures or [""])[0]
    detects = head.endswith("ForObjectDetection")
    if not detects and "ForImageClassification" not in head:
        raise InputError(f"--model {name}: is a {head or config.model_type}, not an image classifier or a detector")
    loader = transformers.AutoModelForObjectDetection if detects else transformers.AutoModelForImageClassification
    model = loader.from_pretrained(name, config=config, dtype=torch.float32, trust_remote_code=False)
    processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    labels = [config.id2label.get(index, str(index)) for index in range(config.num_labels)]
    return _victim(name, _Head(model, detects), _preprocessing(processor), labels, detects, device)


def _preprocessing(processor: Any) -> Preprocessing:
    size, crop = dict(processor.size), None
    resize = size.get("shortest_edge") or (size["height"], size["width"])
    if getattr(processor, "do_center_crop", False):
        crop = (processor.crop_size["height"], processor.crop_size["width"])
    elif getattr(processor, "crop_pct", None) and isinstance(resize, int):
        # The ConvNeXt processor, which ResNets share, crops below 384 pixels and squashes from there on.
        crop = (resize, resize)
        resize = int(resize / processor.crop_pct) if resize < 384 else crop
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else ((0, 0, 0), (1, 1, 1))
    interpolation = "bicubic" if processor.resample == PILLOW_BICUBIC else "bilinear"
    return Preprocessing(resize, crop, size.get("longest_edge"), interpolation, tuple(mean), tuple(std), True)


class _Head(nn.Module):
    def __init__(self, model: Any, detects: bool) -> None:
        super().__init__()
        self.model, self.detects = model, detects

    def forward(self, images: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        outputs = self.model(pixel_values=images)
        logits = outputs.logits.float()
        if not self.detects:
            return logits
        # DETR has a last class for "no object". Its successors score each class alone.
        has_void = logits.shape[-1] > self.model.config.num_labels
        return outputs.pred_boxes, logits.softmax(-1)[..., :-1] if has_void else logits.sigmoid()


def _victim(
    name: str, network: Any, preprocessing: Preprocessing, labels: Any, detects: bool, device: torch.device
) -> ImageVictim:
    network = network.eval().requires_grad_(False).to(device, memory_format=torch.channels_last)
    return ImageVictim(name, network, preprocessing, tuple(labels), detects, device, halves=True)
