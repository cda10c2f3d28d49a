"""The base colours and images that the materials of an OBJ or glTF file give a mesh."""

import base64
import re
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.errors import InputError
from saga_engine.files.limits import MAX_MESH_FILE_BYTES, parsing, reading
from saga_engine.files.meshes.gltf_document import Document
from saga_engine.files.meshes.text import plain_text
from saga_engine.geometry.mesh import Mesh
from saga_engine.jobs.meshadv.picture_files import read_picture
from saga_engine.meshadv.studio import CLAY
from saga_engine.render.colour import to_linear, to_srgb

REMEDY = "attack it in Blender, or pass --texture IMAGE or --materials ignore"


@dataclass(frozen=True)
class Material:
    """`colour` is linear, and multiplies the `image`, which is a file or a file's content."""

    colour: tuple[float, ...] = CLAY
    image: Path | bytes | None = None


def with_materials(mesh: Mesh, path: Path) -> tuple[Mesh, Tensor | None]:
    """The mesh with its materials' image (1, 3, H, W), else its own vertex colours, else its materials' colours."""
    if (reader := {".obj": _of_obj, ".gltf": _of_gltf, ".glb": _of_gltf}.get(path.suffix.lower())) is None:
        return mesh, None
    with reading(path, MAX_MESH_FILE_BYTES), parsing("valid in its materials"):
        per_polygon = reader(path)
    places = {material: place for place, material in enumerate(dict.fromkeys(per_polygon))}
    if any(material.image for material in places):
        if len(places) > 1:
            raise InputError(f"{path}: has several materials, and an image among them; {REMEDY}")
        return mesh, _picture(per_polygon[0], path)
    if mesh.colours is not None or places.keys() <= {Material()}:
        return mesh, None
    colours = to_srgb(torch.tensor([material.colour for material in places], device="cpu").float()).numpy()
    slots = np.broadcast_to([places[material] for material in per_polygon], len(mesh.sizes))
    return _painted(mesh, slots.repeat(mesh.sizes), colours), None


def _picture(material: Material, path: Path) -> Tensor:
    image = material.image
    picture = read_picture(image) if isinstance(image, Path) else read_picture(path, embedded=image)
    return to_srgb(to_linear(picture) * picture.new_tensor(material.colour)[:, None, None])


def _painted(mesh: Mesh, slots: Array, colours: Array) -> Mesh:
    """`slots` pick each corner's colour. A vertex between two colours gets copies, which follow the mesh's own."""
    own = np.zeros(mesh.vertex_count, np.int64)
    own[mesh.corners] = slots
    border, corners = own[mesh.corners] != slots, mesh.corners.copy()
    copies, places = np.unique(corners[border] * len(colours) + slots[border], return_inverse=True)
    corners[border] = mesh.vertex_count + places
    vertices = np.concatenate([mesh.vertices, mesh.vertices[copies // len(colours)]])
    return replace(mesh, vertices=vertices, corners=corners, colours=colours[np.append(own, copies % len(colours))])


def _of_obj(path: Path) -> list[Material]:
    """One for each polygon. Where a library is missing, the mesh is clay, as in any viewer."""
    text = _text(path)
    entries: dict[str, tuple[str, Path]] = {}
    for names in re.findall(r"(?m)^ *mtllib +(.*\S)", text):
        for library in filter(None, (_beside(path, name) for name in (names, *names.split()))):
            parts = re.split(r"(?m)^ *newmtl +(.*\S)", _text(library))
            entries |= {name: (lines, library) for name, lines in zip(parts[1::2], parts[2::2], strict=True)}
    parts, materials = ["", *re.split(r"(?m)^ *usemtl +(.*\S)", text)], []
    for name, lines in zip(parts[::2], parts[1::2], strict=True):
        if count := len(re.findall(r"(?m)^ *f ", lines)):
            materials += [_of_mtl(*entries[name]) if name in entries else Material()] * count
    return materials


def _of_mtl(lines: str, library: Path) -> Material:
    """As Blender reads it: an image replaces the colour."""
    if image := re.search(r"(?mi)^ *map_Kd +(.*\S)", lines):
        if image[1].startswith("-"):
            raise InputError(f"{library}: places its image by options ({image[1][:80]!r}); {REMEDY}")
        return Material((1, 1, 1), _image_beside(library, image[1]))
    colour = re.search(r"(?m)^ *Kd +([^#\n]*)", lines)
    return Material(tuple(np.broadcast_to(np.array(colour[1].split(), float), 3).tolist())) if colour else Material()


def _of_gltf(path: Path) -> list[Material]:
    """One for all polygons."""
    document = _DocumentWithImages(path)
    used = {part.get("material") for mesh in document.tree["meshes"] for part in mesh["primitives"]}
    materials = {Material() if index is None else document.material(index, path) for index in used}
    if len(materials) > 1:
        raise InputError(f"{path}: has several materials; {REMEDY}")
    return list(materials)


class _DocumentWithImages(Document):
    def material(self, index: int, path: Path) -> Material:
        surface = self.item("materials", index).get("pbrMetallicRoughness", {})
        red, green, blue = map(float, surface.get("baseColorFactor", (1, 1, 1))[:3])
        if (texture := surface.get("baseColorTexture")) is None:
            return Material((red, green, blue))
        if texture.get("texCoord") or texture.get("extensions"):
            raise InputError(f"{path}: places its image by a transform or by further UVs; {REMEDY}")
        image = self.item("images", self.item("textures", texture["index"])["source"])
        return Material((red, green, blue), self._image(image, path))

    def _image(self, image: dict[str, Any], path: Path) -> Path | bytes:
        if "uri" not in image:
            view = self.item("bufferViews", image["bufferView"])
            return self._buffer(view["buffer"])[view.get("byteOffset", 0) :][: view["byteLength"]]
        if image["uri"].startswith("data:"):
            return base64.b64decode(image["uri"].partition(",")[2])
        return _image_beside(path, unquote(image["uri"]))


def _text(path: Path) -> str:
    return plain_text(path.read_bytes()).decode(errors="surrogateescape")


def _image_beside(path: Path, name: str) -> Path:
    if (file := _beside(path, name)) is None:
        raise InputError(f"{path}: its image {name[:200]!r} is not in its folder; {REMEDY}")
    return file


def _beside(path: Path, name: str) -> Path | None:
    """The file that `path` names, or one of that name next to it. Nothing outside its folder is read."""
    written, folder = PureWindowsPath(name), path.parent.resolve()
    places = [] if written.anchor else [folder.joinpath(*written.parts)]
    places.append(folder / written.name)
    return next((file for file in places if file.resolve().is_relative_to(folder) and file.is_file()), None)
