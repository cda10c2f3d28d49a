import sys

import numpy as np
import pytest
import torch
from PIL import Image

from saga_engine.errors import InputError
from saga_engine.models.vision import load_image_victim
from saga_engine.models.vision.labels import find_label

CPU = torch.device("cpu")
LABELS = ("tabby, tabby cat", "Siamese cat, Siamese", "crane", "crane", "teapot", "cardigan", "Cardigan, Welsh corgi")


@pytest.mark.parametrize(
    ("text", "index"), [("teapot", 4), (" siamese_CAT", 1), ("tabby cat", 0), ("3", 3), ("cardigan", 5)]
)
def test_labels_by_name(text, index):
    assert find_label(LABELS, text, "--target") == index


@pytest.mark.parametrize(
    ("text", "hint"),
    [("teapto", "did you mean teapot"), ("cat", "siamese cat"), ("crane", "2 .crane.; 3"), ("7", "it has 7")],
)
def test_unclear_labels_get_a_hint(text, hint):
    with pytest.raises(InputError, match=hint):
        find_label(LABELS, text, "--target")


@pytest.fixture
def photograph():
    coarse = np.random.default_rng(0).integers(0, 256, (15, 20, 3), np.uint8)
    image = Image.fromarray(coarse).resize((403, 300), Image.Resampling.BICUBIC)
    return image, torch.tensor(np.asarray(image)).permute(2, 0, 1)[None] / 255


@pytest.mark.parametrize("name", ["timm/densenet121.tv_in1k", "timm/inception_v3.tv_in1k", "timm/resnet50.a1_in1k"])
def test_timm_models_judge_as_with_their_own_preprocessing(name, photograph):
    timm = pytest.importorskip("timm")
    victim, (image, pixels) = load_image_victim(name, CPU), photograph
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(victim.network))
    assert torch.allclose(victim.judge(pixels), victim.network(transform(image)[None]), atol=0.1)
    assert torch.allclose(victim.preprocessing(pixels.requires_grad_()), transform(image), atol=0.05)
    assert victim.labels[849] == "teapot"


@pytest.mark.parametrize("name", ["microsoft/resnet-50", "facebook/detr-resnet-50"])
def test_transformers_models_get_their_own_preprocessing_and_pass_gradients(name, photograph):
    transformers = pytest.importorskip("transformers")
    victim, (image, pixels) = load_image_victim(name, CPU), photograph
    expected = transformers.AutoImageProcessor.from_pretrained(name)(image, return_tensors="pt").pixel_values
    assert torch.allclose(victim.preprocessing(pixels), expected, atol=0.04)
    if victim.is_detector:
        victim = load_image_victim(name, CPU, input_size=128)
    outputs = victim.probe(pixels.requires_grad_())
    scores = outputs.scores if victim.is_detector else outputs
    assert scores.shape[-1] == len(victim.labels)
    assert torch.autograd.grad(scores.max(), pixels)[0].abs().sum() > 0


def test_a_folder_loads_as_its_name_does(resnet, photograph, tmp_path):
    import timm

    named = load_image_victim(resnet, CPU)
    timm.models.save_for_hf(timm.create_model(f"hf-hub:{resnet}", pretrained=True), tmp_path, safe_serialization=True)
    assert torch.equal(load_image_victim(str(tmp_path), CPU).judge(photograph[1]), named.judge(photograph[1]))


@pytest.mark.usefixtures("resnet")
def test_what_is_no_model_is_refused(tmp_path):
    for name in (str(tmp_path), "resnet5O", str(tmp_path / "missing")):
        with pytest.raises(InputError, match="--model"):
            load_image_victim(name, CPU)


def test_a_missing_extra_gets_its_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(InputError, match=r"pip install .*\[vision\]"):
        load_image_victim("timm/resnet18.a1_in1k", CPU)


def test_a_model_without_gradients_is_refused(small):
    with pytest.raises(InputError, match="no gradient"):
        load_image_victim(small("Frozen"), CPU)
