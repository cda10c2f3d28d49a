"""The child of `sequences`. It prints a line of JSON and then every frame as float32 (n, 3)."""

import json
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from saga_engine.arrays import Array
from saga_engine.files.limits import MAX_CORNERS, BadContent, check_count, check_positions_shape, parsing
from saga_engine.files.meshes.checks import whole_numbers
from saga_engine.files.meshes.stored_arrays import MAX_COMPRESSION

_FRAMES_AT_ONCE = 256


@dataclass(frozen=True)
class Sequence:
    """`axes` says which of the stored array's axes are the frames, the vertices and xyz."""

    name: str
    stored: Any
    axes: tuple[int, int, int]

    @property
    def shape(self) -> tuple[int, ...]:
        if len(self.stored.shape) != 3:
            raise BadContent(f"{self.name!a} has the shape {self.stored.shape}, but three axes are needed")
        return tuple(self.stored.shape[axis] for axis in self.axes)

    def frames(self) -> Iterator[Array]:
        # Whole chunks, so that none is inflated twice.
        chunk = (getattr(self.stored, "chunks", None) or (1, 1, 1))[self.axes[0]]
        step = chunk * math.ceil(_FRAMES_AT_ONCE / chunk)
        source = self.stored if isinstance(self.stored, np.ndarray) else self.stored.astype(np.float32)
        for start in range(0, self.shape[0], step):
            yield from source[(slice(None),) * self.axes[0] + (slice(start, start + step),)].transpose(self.axes)


def _open_coma_fem(path: Path) -> tuple[list[Sequence], Array]:
    import h5py
    import scipy.io

    if h5py.is_hdf5(path):
        file = h5py.File(path, "r")
        shapes = Sequence("meshes_noeye", _stored(file, "meshes_noeye", path), (2, 1, 0))
        return [shapes], _faces(_stored(file, "f_noeye", path)).T - 1
    declared = {name: shape for name, shape, _ in scipy.io.whosmat(path)}
    if "meshes_noeye" not in declared or "f_noeye" not in declared:
        raise BadContent("lacks `meshes_noeye` or `f_noeye`, which coma_FEM.mat has")
    check_positions_shape(declared["meshes_noeye"])
    check_count(math.prod(declared["f_noeye"]), MAX_CORNERS, "polygon corners")
    arrays = scipy.io.loadmat(path, variable_names=["meshes_noeye", "f_noeye"])
    return [Sequence("meshes_noeye", arrays["meshes_noeye"], (0, 1, 2))], _faces(arrays["f_noeye"]) - 1


def _open_dfaust(path: Path) -> tuple[list[Sequence], Array]:
    import h5py

    file = h5py.File(path, "r")
    faces = _faces(_stored(file, "faces", path))
    return [Sequence(name, _stored(file, name, path), (2, 0, 1)) for name in sorted(file) if name != "faces"], faces


def _stored(file: Any, name: str, path: Path) -> Any:
    import h5py

    link = file.get(name, getlink=True)
    if link is None:
        raise BadContent(f"has no array {name!a}")
    if not isinstance(link, h5py.HardLink) or file[name].external or file[name].is_virtual:
        raise BadContent(f"{name!a} points to other data, which is never followed")
    stored = file[name]
    held = min(stored.id.get_storage_size(), path.stat().st_size)
    if stored.nbytes > held * (MAX_COMPRESSION if stored.compression else 1):
        raise BadContent(f"{name!a} declares the shape {stored.shape} but does not hold it")
    return stored


def _faces(stored: Any) -> Array:
    check_count(stored.size, MAX_CORNERS, "polygon corners")
    return whole_numbers(np.asarray(stored), "vertex indices")


def _open(paths: list[Path]) -> tuple[list[Sequence], dict[str, Any]]:
    opened = [(_open_coma_fem if path.suffix.lower() == ".mat" else _open_dfaust)(path) for path in paths]
    sequences, faces = [sequence for found, _ in opened for sequence in found], opened[0][1]
    if not sequences:
        raise BadContent("holds no sequences")
    if not all(np.array_equal(faces, others) for _, others in opened):
        raise BadContent("its files have different faces")
    first = sequences[0]
    for sequence in sequences:
        check_positions_shape(sequence.shape)
        if sequence.shape[1] != first.shape[1]:
            raise BadContent(
                f"{sequence.name!a} has {sequence.shape[1]:,} vertices, but {first.name!a} has {first.shape[1]:,}"
            )
    lengths = [(sequence.name, sequence.shape[0]) for sequence in sequences]
    return sequences, {"vertices": first.shape[1], "faces": faces.tolist(), "sequences": lengths}


def main() -> None:
    try:
        with parsing("a MATLAB or HDF5 file"):
            sequences, header = _open([Path(argument) for argument in sys.argv[1:]])
    except BadContent as error:
        sequences, header = [], {"error": str(error)}
    except MemoryError:
        sequences, header = [], {"error": "is damaged or does not fit in this computer's memory"}
    sys.stdout.buffer.write(json.dumps(header).encode("ascii") + b"\n")
    for sequence in sequences:
        for frame in sequence.frames():
            sys.stdout.buffer.write(frame.astype(np.float32).tobytes())


if __name__ == "__main__":
    main()
