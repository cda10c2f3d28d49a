"""A data set kept as one mesh file per shape."""

import os
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from saga_engine.arrays import Array
from saga_engine.errors import InputError
from saga_engine.files.datasets.assembly import ONE_CLASS, SPLIT_WORDS, assemble, fitted
from saga_engine.files.limits import MAX_SHAPES, BadContent, check_positions_shape
from saga_engine.files.meshes import MESH_SUFFIXES, read_mesh
from saga_engine.files.meshes.counts import glance
from saga_engine.files.meshes.memo import Memo
from saga_engine.geometry.mesh import Dataset, Mesh
from saga_engine.geometry.topology import conform
from saga_engine.progress import Progress

MOST_NAMED = 10
_REPORT_EVERY = 64
# Less than the inches in a metre, and more than one animal is larger than another.
MAX_SIZE_RATIO = 30


def list_files(folder: Path) -> list[Path]:
    """The visible files at any depth, in the same order on every system. Links to folders are followed once."""
    files: list[Path] = []
    seen = set()
    for place, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        if (real := Path(place).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(_is_visible, folders))
        files += [Path(place, name) for name in sorted(filter(_is_visible, names))]
        if len(files) > 4 * MAX_SHAPES:
            raise BadContent(f"holds more than {4 * MAX_SHAPES:,} files")
    return files


def _raise(error: OSError) -> None:
    raise error


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name != "__MACOSX"


def mesh_files(folder: Path, files: list[Path]) -> list[Path]:
    """Those that are shapes, which a `template` file or folder at the top is not."""
    depth = len(folder.parts)
    return [
        file
        for file in files
        if file.suffix.lower() in MESH_SUFFIXES and file.parts[depth].lower().partition(".")[0] != "template"
    ]


def read_mesh_folder(folder: Path, files: list[Path], template: Mesh | None, progress: Progress) -> Dataset:
    """The first folder on a file's path that does not name a split is its class. A folder in that is a sequence."""
    if not (files := mesh_files(folder, files)):
        raise BadContent(f"holds no mesh files ({' '.join(MESH_SUFFIXES)})")
    places = [file.parts[len(folder.parts) : -1] for file in files]
    classes = [next((name for name in place if name.lower() not in SPLIT_WORDS), "") for place in places]
    splits = [
        next((SPLIT_WORDS[name.lower()] for name in place if name.lower() in SPLIT_WORDS), "") for place in places
    ]
    for found, kind in ((classes, "class"), (splits, "train, val or test")):
        if any(found) and not all(found):
            raise InputError(f"{files[found.index('')]}: lies in no {kind} folder, though other meshes do; move it")
    return assemble(
        read_shapes(folder, files, template, progress),
        # macOS may store an umlaut as two characters, which no one types.
        np.array([unicodedata.normalize("NFC", name) or ONE_CLASS for name in classes]),
        split=np.array(splits) if any(splits) else None,
        sequences=np.unique(["/".join(place) for place in places], return_inverse=True)[1],
    )


def read_shapes(folder: Path, files: list[Path], template: Mesh | None, progress: Progress) -> Mesh:
    """All the files as poses of one mesh. Those whose counts are unusual are read, and named, before the rest."""
    hints = []
    for index, file in enumerate(files):
        if index % _REPORT_EVERY == 0:
            progress("Checking the meshes", index / len(files))
        hints.append(glance(file))
    usual = Counter(hints).most_common(1)[0][0]
    memo = Memo()
    reference = template or read_mesh(files[hints.index(usual)], memo)
    shape = (len(files), reference.vertex_count, 3)
    check_positions_shape(shape)
    vertices, problems, done = np.empty(shape, np.float32), [], 0
    for is_usual in (False, True):
        for index in (index for index, hint in enumerate(hints) if (hint == usual) == is_usual):
            if done % _REPORT_EVERY == 0:
                progress("Reading the meshes", done / len(files))
            done += 1
            try:
                vertices[index] = _one_shape(files[index], reference, memo, template is not None)
            except InputError as error:
                problems.append(str(error))
            if len(problems) == MOST_NAMED:
                raise BadContent(
                    f"at least {MOST_NAMED} of its {len(files):,} meshes cannot be used:{_listed(problems)}"
                )
        if problems:
            raise BadContent(f"{len(problems)} of its {len(files):,} meshes cannot be used:{_listed(problems)}")
    _check_one_unit(files, vertices)
    progress("Reading the meshes", 1.0)
    return replace(reference, vertices=vertices, name=str(folder))


def _one_shape(file: Path, reference: Mesh, memo: Memo, may_have_extras: bool) -> Array:
    mesh = read_mesh(file, memo)
    if len(mesh.poses) > 1:
        raise InputError(f"{file}: holds {len(mesh.poses):,} shapes, not one; name the file itself as the data set")
    return (fitted(mesh, reference) if may_have_extras else conform(mesh, reference)).poses[0]


def _check_one_unit(files: list[Path], vertices: Array) -> None:
    sizes = np.ptp(vertices[:, :: max(1, vertices.shape[1] // 32)], axis=1).max(1).astype(np.float64)
    usual = np.median(sizes)
    odd = np.flatnonzero((sizes > MAX_SIZE_RATIO * usual) | (sizes < usual / MAX_SIZE_RATIO))
    if len(odd) and usual:
        named = [f"{files[index]}: is {sizes[index] / usual:.3g} times the usual size" for index in odd[:MOST_NAMED]]
        raise BadContent(f"{len(odd):,} of its {len(files):,} meshes are in other units:{_listed(named)}")


def _listed(problems: list[str]) -> str:
    return "".join(f"\n  {problem}" for problem in problems)
