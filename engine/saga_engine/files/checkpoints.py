"""Networks that were saved by other programs: the SAGA authors' state dicts, and torch.export files."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from saga_engine.archives import open_zip
from saga_engine.errors import InputError
from saga_engine.files.limits import MAX_DATASET_FILE_BYTES, BadContent, parsing, reading
from saga_engine.models.autoencoder import Autoencoder
from saga_engine.models.mlp import AUTHORS_LAYERS, MlpAutoencoder
from saga_engine.models.opaque import OpaqueAutoencoder
from saga_engine.models.pointnet import PointNet
from saga_engine.models.user_code import describe_failure

FOLDER_FLAG = 0x10
OWN_CODE = "Build the network in a Python function and name it as path.py:function"


def read_autoencoder(path: Path, device: torch.device) -> Autoencoder:
    state = _read_state(path)
    names = [f"{layer}.{part}" for layer in AUTHORS_LAYERS for part in ("weight", "bias")]
    if "cla.2.weight" in state:
        raise InputError(f"{path}: is the authors' classifier, not an autoencoder; pass it as --classifier")
    if missing := [name for name in names if name not in state]:
        raise InputError(f"{path}: has no {missing[0]}, so it is not in the SAGA authors' layout. {OWN_CODE}")
    if others := sorted(state.keys() - names):
        # Without a further layer or a normalisation, it would be another network that is attacked.
        raise InputError(f"{path}: has {others[0][:60]}, which the SAGA authors' layout has not. {OWN_CODE}")
    try:
        model = MlpAutoencoder(state).to(device)
        model(torch.zeros(1, model.vertex_count or 0, 3, device=device))
    except (RuntimeError, IndexError) as error:
        raise InputError(f"{path}: its layers do not fit together ({describe_failure(error)})") from error
    return model


def read_classifier(path: Path, device: torch.device) -> PointNet:
    state = _read_state(path)
    try:
        with torch.device("meta"):
            classifier = PointNet(len(state["cla.2.weight"]))
        classifier.load_state_dict(state, assign=True)
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{path}: is not a PointNet classifier in the SAGA authors' layout") from error
    return classifier.to(device).float().eval().requires_grad_(False)


def read_exported(path: Path, device: torch.device) -> Autoencoder:
    from torch.export.passes import move_to_device_pass

    _check_whole(path)
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            program = move_to_device_pass(torch.export.load(file), device)
            module = program.module()
    except Exception as error:
        raise InputError(f"{path}: cannot be read as a torch.export file ({describe_failure(error)})") from error
    inputs = [node.meta["val"] for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
    if len(inputs) != 1 or not isinstance(inputs[0], Tensor) or inputs[0].dim() != 3 or inputs[0].shape[2] != 3:
        raise InputError(f"{path}: must take one tensor of shape B x n x 3")
    batch, count = (size if isinstance(size, int) else None for size in inputs[0].shape[:2])
    return OpaqueAutoencoder(module, str(path), (inputs[0].dtype, batch, count))


def _check_whole(path: Path) -> None:
    """torch writes an archive's checksums, unless it is told not to, but never compares them."""
    with reading(path, MAX_DATASET_FILE_BYTES), path.open("rb") as file:
        if file.read(2) == b"PK":
            with parsing("a file of torch's"), open_zip(file) as archive:
                members = archive.infolist()
                if any(member.CRC for member in members) and archive.testzip():
                    raise BadContent("is damaged (a checksum is wrong)")
                # torch would leave such a tensor unfilled.
                if any(member.file_size and member.external_attr & FOLDER_FLAG for member in members):
                    raise BadContent("is damaged (a tensor is marked as a folder)")


def _read_state(path: Path) -> dict[str, Tensor]:
    """Tensors only: no code in the file is ever run."""
    _check_whole(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            stored = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        message = (
            f"{path}: is not a state dict of plain tensors; it is damaged, or holds pickled code, which is never run"
        )
        raise InputError(f"{message}. A torch.export file must end in .pt2. {OWN_CODE}") from error
    if not isinstance(stored, Mapping):
        raise InputError(f"{path}: holds a {type(stored).__name__}, not a state dict")
    # Training scripts often nest the weights, and DataParallel prefixes their names.
    weights = next(
        (stored[key] for key in ("state_dict", "model_state_dict") if isinstance(stored.get(key), Mapping)), stored
    )
    return {str(name).removeprefix("module."): values for name, values in weights.items() if isinstance(values, Tensor)}
