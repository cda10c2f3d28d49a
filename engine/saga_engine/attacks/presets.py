"""The named attacks."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from saga_engine.attacks.paper import PaperSettings
from saga_engine.attacks.stealth import StealthSettings
from saga_engine.errors import InputError

Settings = StealthSettings | PaperSettings

PRESETS: dict[str, Settings] = {
    "stealth": StealthSettings(),
    "paper-faces": PaperSettings(
        "additive", 500, laplacian_weight=100, edge_weight=2, area_weight=500, normal_weight=0,
        steps=500, learning_rate=1e-4,
    ),
    "paper-animals": PaperSettings(
        "multiplicative", 2000, laplacian_weight=50, edge_weight=5, area_weight=0, normal_weight=0.5,
        steps=3000, learning_rate=1e-2,
    ),
}  # fmt: skip


def settings_for(preset: str, changes: Mapping[str, Any]) -> Settings:
    """A preset with some of its settings changed. A change that would have no effect is refused."""
    known = {field.name for field in fields(PRESETS[preset])}
    for name in changes:
        if name not in known:
            other = "the paper presets" if preset == "stealth" else "the stealth preset"
            raise InputError(f"--{name.replace('_', '-')} belongs to {other}, not to --preset {preset}")
    if changes.keys() & {"steps", "learning_rate"} and changes.get("solver") != "adam":
        raise InputError("--steps and --learning-rate belong to --solver adam")
    if changes.get("perturbation") == "euclidean" and changes.keys() & {"frequencies", "first_frequency", "basis"}:
        raise InputError("--perturbation euclidean has no frequencies and no basis")
    return replace(PRESETS[preset], **changes)
