"""The layouts, classes and splits of published data sets."""

import re
from pathlib import Path

import numpy as np

from saga_engine.arrays import Array
from saga_engine.files.datasets.assembly import assemble, fitted
from saga_engine.files.datasets.folders import mesh_files, read_shapes
from saga_engine.files.datasets.sequences import read_sequences
from saga_engine.geometry.mesh import Dataset, Mesh
from saga_engine.progress import Progress

# coma_FEM.mat has no labels: the SAGA authors' code tells identities and bad shapes by position, here from 0.
COMA_SHAPES = 20465
COMA_IDENTITY_STARTS = (0, 1183, 2776, 4234, 6475, 8647, 9934, 11785, 13426, 15275, 16822, 18530)
COMA_HELD_OUT = slice(18530, 20464)
COMA_OUTLIERS = (6709, 6791, 6979)
COMA_SINGULAR = (
    *(1354, 1804, 2029, 4283, 4306, 4377, 4433, 5543, 5925, 6464, 9365, 9575, 9641, 9862, 10210, 10561, 11434),
    *(11778, 11783, 13963, 14097, 14762, 15830, 15947, 15948, 15952, 16515, 16624, 16630, 16632, 16635, 19971, 20358),
)
COMA_REMESHED = (819, 1199, 7189, 11699, 12499, 14269, 14999, 16299, 19179, 19999)

SMAL_FILES = 9928
SMAL_DROPPED = (1929, 2083, 2115, 2120, 2696, 2894, 3524, 5824, 7310, 9135)
SMAL_SPECIES = ("cat", "cow", "dog", "hippo", "horse")
_SMAL_NAME = re.compile(rf"(?:.*_)?([^_]+)_({'|'.join(SMAL_SPECIES)})_\d+")

FAUST_POSES = 10
FAUST_TRAINING_SHAPES = 80


def read_coma_fem(path: Path, template: Mesh | None, progress: Progress) -> Dataset:
    mesh = fitted(read_sequences(path, [path], progress)[0], template)
    if len(mesh.poses) != COMA_SHAPES:
        return assemble(mesh)
    dropped = list(COMA_OUTLIERS + COMA_SINGULAR)
    in_pool = np.arange(COMA_SHAPES) % 2 == 0
    in_pool[dropped + list(COMA_REMESHED)] = in_pool[COMA_HELD_OUT] = False
    split = np.where(in_pool, "train", "test")
    split[np.flatnonzero(in_pool)[::10]] = "val"
    kept = np.delete(np.arange(COMA_SHAPES), dropped)
    labels = np.searchsorted(COMA_IDENTITY_STARTS, kept, side="right") - 1
    names = [f"identity {index}" for index in range(len(COMA_IDENTITY_STARTS))]
    return assemble(mesh.moved(_keep_in_place(mesh.vertices, kept)), labels, names, split[kept])


def _keep_in_place(shapes: Array, kept: Array) -> Array:
    for place, index in enumerate(kept):
        shapes[place] = shapes[index]
    return shapes[: len(kept)]


def read_dfaust(path: Path, files: list[Path], template: Mesh | None, progress: Progress) -> Dataset:
    mesh, sequences = read_sequences(path, files, progress)
    numbers = np.arange(len(sequences)).repeat([frames for _, frames in sequences])
    subjects = np.array([name.partition("_")[0] for name, _ in sequences])
    return assemble(fitted(mesh, template), subjects[numbers], sequences=numbers)


def read_faust(folder: Path, files: list[Path], template: Mesh | None, progress: Progress) -> Dataset | None:
    """None unless the folder holds FAUST's registrations, all in one place. Its scans are left out."""
    files = [file for file in files if re.fullmatch(r"tr_reg_0\d\d\.ply", file.name)]
    if len({file.parent for file in files}) != 1:
        return None
    numbers = np.array([int(file.stem[-3:]) for file in files])
    subjects = np.array([f"subject {number // FAUST_POSES}" for number in numbers])
    trains = numbers < FAUST_TRAINING_SHAPES
    split = np.where(trains, "train", "test") if trains.any() and not trains.all() else None
    return assemble(read_shapes(folder, files, template, progress), subjects, split=split)


def read_smal(folder: Path, files: list[Path], template: Mesh | None, progress: Progress) -> Dataset | None:
    """None unless all meshes are PLY files in one place, named as the SAGA authors named theirs."""
    files = mesh_files(folder, files)
    names = [name for file in files if file.suffix == ".ply" and (name := _SMAL_NAME.fullmatch(file.stem))]
    if (
        len(names) < len(files)
        or len({file.parent for file in files}) != 1
        or all(name[1] != "train" for name in names)
    ):
        return None
    kept = np.delete(np.arange(len(files)), list(SMAL_DROPPED) if len(files) == SMAL_FILES else [])
    mesh = read_shapes(folder, [files[index] for index in kept], template, progress)
    # The frame that the authors' weights expect.
    for shape in mesh.vertices:
        shape[:] = (shape - shape.mean(0, dtype=np.float64))[:, [0, 2, 1]] * (1, 1, -1)
    labels = np.array([SMAL_SPECIES.index(name[2]) for name in names])
    split = np.array([name[1] if name[1] in ("train", "val") else "test" for name in names])
    return assemble(mesh, labels[kept], SMAL_SPECIES, split[kept])
