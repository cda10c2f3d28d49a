"""Shapes that the engine reads: a victim's samples, and mesh files."""

from pathlib import Path

from ..engine.runner import Call, Task
from ..engine.scratch import scratch_folder
from ..scene.shapes import Shape


def sample(victim: str, class_name: str | None, index: int) -> Task[tuple[Shape, str]]:
    """The shape and its class."""
    with scratch_folder() as folder:
        out = folder / "sample.npz"
        summary = yield Call("sample", {"victim": victim, "class_name": class_name, "index": index, "out": out})
        return Shape.load(out, summary["class_name"]), summary["class_name"]


def read_file(path: Path) -> Task[Shape]:
    """Unlike Blender's importers, the engine keeps every vertex, in the file's order. The shape's name is the path."""
    with scratch_folder() as folder:
        out = folder / "mesh.npz"
        yield Call("convert", {"source": path, "out": out})
        return Shape.load(out, str(path))
