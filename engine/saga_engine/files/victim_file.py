"""A victim as one safetensors file. docs/formats.md describes it."""

import json
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch

from saga_engine.arrays import Array
from saga_engine.errors import InputError
from saga_engine.geometry.mesh import Mesh
from saga_engine.models.training import ARCHITECTURES
from saga_engine.models.victim import Victim

FORMAT = 1


@dataclass(frozen=True)
class StoredVictim:
    """`basis` is (k, n). `training` records how the victim was made."""

    architecture: str
    state: Mapping[str, Array]
    template: Mesh
    basis: Array | None
    class_names: tuple[str, ...]
    unseen_classes: tuple[str, ...]
    samples: Array
    sample_labels: Array
    training: Mapping[str, Any]


def write_victim(path: Path, victim: StoredVictim, compact: Collection[str] = ()) -> None:
    """The arrays named in `compact` are stored as 16-bit integers with a scale per row."""
    template = victim.template
    arrays = {
        **{f"model.{name}": values for name, values in victim.state.items()},
        "template.vertices": template.vertices,
        "template.corners": template.corners.astype(np.int32),
        "template.sizes": template.sizes.astype(np.int32),
        "template.uvs": template.uvs,
        "basis": victim.basis,
        "samples": victim.samples,
        "sample_labels": victim.sample_labels,
    }
    present = {name: np.asarray(values, order="C") for name, values in arrays.items() if values is not None}
    for name in compact:
        present[f"{name}.row_scale"] = scale = np.abs(present[name]).max(1, keepdims=True) / 32767
        present[name] = np.round(present[name] / scale).astype(np.int16)
    described = ("architecture", "class_names", "unseen_classes", "training")
    header = {"format": FORMAT, **{name: getattr(victim, name) for name in described}}
    header["crc32"] = _checksum(header, present)
    path.write_bytes(safetensors.numpy.save(present, {"saga": json.dumps(header)}))


def _checksum(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> int:
    """safetensors has none, and a network with a garbled weight still runs."""
    total = zlib.crc32(json.dumps(header).encode())
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].ravel().data, zlib.crc32(name.encode(), total))
    return total


def read_victim(path: Path, name: str, device: torch.device) -> Victim:
    try:
        with safetensors.safe_open(path, "np") as file:
            if "saga" not in (metadata := file.metadata() or {}):
                raise InputError(f"{name}: was not written by `saga train`; load its weights in a path.py:function")
            header = json.loads(metadata["saga"])
            if header["format"] > FORMAT:
                raise InputError(f"{name}: has format {header['format']}, from a newer version; update SAGA")
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        if "crc32" in header and header.pop("crc32") != _checksum(header, arrays):
            raise ValueError("its checksum is wrong")
        return _victim(header, arrays, name, device)
    except InputError:
        raise
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise InputError(f"{name}: is damaged ({error})") from error


def _victim(header: dict[str, Any], arrays: dict[str, Array], name: str, device: torch.device) -> Victim:
    for key in [key for key in arrays if key.endswith(".row_scale")]:
        arrays[key.removesuffix(".row_scale")] = arrays[key.removesuffix(".row_scale")] * arrays.pop(key)
    state = {key.removeprefix("model."): torch.from_numpy(a) for key, a in arrays.items() if key.startswith("model.")}
    model = ARCHITECTURES[header["architecture"]](state).to(device)
    vertices, corners, sizes = (arrays[f"template.{part}"] for part in ("vertices", "corners", "sizes"))
    if sizes.min() < 3 or sizes.sum() != len(corners) or corners.min() < 0 or corners.max() >= len(vertices):
        raise ValueError("its template's polygons do not fit its vertices")
    if not all(np.isfinite(values).all() for values in arrays.values()):
        raise ValueError("it holds values that are not finite")
    model(torch.as_tensor(vertices[None], device=device))
    samples, labels = arrays["samples"], arrays["sample_labels"]
    if len(samples) != len(labels) or (len(samples) and samples.shape[1:] != vertices.shape):
        raise ValueError("its samples do not fit its template")
    return Victim(
        name,
        model,
        Mesh(
            vertices,
            corners.astype(np.int64),
            sizes.astype(np.int64),
            arrays.get("template.uvs"),
            name=f"victim {name}",
        ),
        torch.as_tensor(arrays["basis"], device=device).T if "basis" in arrays else None,
        tuple(header["class_names"]),
        tuple(header["unseen_classes"]),
        lambda label: samples[labels == label],
    )
