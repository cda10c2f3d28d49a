"""What a material roughly looks like, and copies of it that show changed colours."""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ..errors import InputError
from ..scene.shapes import Array, read_array, write_array

COLOUR, OFFSET = "meshadv_colour", "meshadv_offset"
DEFAULT_GREY = (0.8, 0.8, 0.8)


@dataclass(frozen=True)
class Look:
    """`finish` is the reflectance head-on, the roughness, and how metallic it is. `source` feeds the colour."""

    colour: tuple[float, ...] = DEFAULT_GREY
    finish: tuple[float, float, float] = (0.04, 0.5, 0.0)
    opaque: bool = True
    source: Any = None


def look_of(material: Any) -> Look:
    """Of the first shader that has a colour. Whatever this misses, the pictures from Cycles make up for."""
    if material is None:
        return Look()
    if not _has_nodes(material):
        return Look(
            tuple(material.diffuse_color[:3]),
            (0.08 * material.specular_intensity, material.roughness, material.metallic),
        )
    sockets = colour_sockets(material.node_tree)
    if not sockets:
        return Look(opaque=bool(_upstream(_surface(material.node_tree))))
    node = sockets[0].node

    def value(name: str, default: float) -> float:
        return float(node.inputs[name].default_value) if name in node.inputs else default

    finish = (0.08 * value("Specular IOR Level", 0), value("Roughness", 1), value("Metallic", "GLOSSY" in node.type))
    clear = node.type in ("BSDF_GLASS", "BSDF_TRANSPARENT", "BSDF_REFRACTION") or value("Transmission Weight", 0) > 0.5
    feeds = (
        other for other in _upstream(sockets[0]) if other.type in ("TEX_IMAGE", "VERTEX_COLOR", "ATTRIBUTE", "RGB")
    )
    return Look(tuple(sockets[0].default_value[:3]), finish, not clear and value("Alpha", 1) > 0.5, next(feeds, None))


def corner_colours(mesh: Any, look: Look) -> Array:
    """The material's linear colour at each polygon corner: (corners, 3)."""
    node, plain = look.source, look.colour
    if node is not None and node.type == "RGB":
        plain = tuple(node.outputs[0].default_value[:3])
    elif node is not None and node.type == "TEX_IMAGE":
        if node.image and node.image.size[0] and mesh.uv_layers:
            return _sampled(node.image, read_array(mesh.uv_layers.active.uv, "vector", np.float32, 2))
    elif node is not None:
        name = node.layer_name if node.type == "VERTEX_COLOR" else node.attribute_name
        if attribute := mesh.color_attributes.get(name or mesh.color_attributes.default_color_name or ""):
            colours = read_array(attribute.data, "color", np.float32, 4)[:, :3]
            return colours[read_array(mesh.loops, "vertex_index", np.int32)] if attribute.domain == "POINT" else colours
    return np.tile(np.array(plain, np.float32), (len(mesh.loops), 1))


def colour_sockets(tree: Any) -> list[Any]:
    """The colour inputs of the shaders that make the surface of a material or a world."""
    shaders = (node for node in _upstream(_surface(tree)) if any(out.type == "SHADER" for out in node.outputs))
    sockets = (node.inputs.get("Base Color") or node.inputs.get("Color") for node in shaders)
    return [socket for socket in sockets if socket is not None and socket.type == "RGBA"]


def check_colourable(obj: Any) -> None:
    for slot in obj.material_slots:
        if slot.material and _has_nodes(slot.material) and not colour_sockets(slot.material.node_tree):
            raise InputError(f"{obj.name}: the material {slot.material.name} has no colour input that could be changed")


def recolour(obj: Any, colours: Array, clean: Array) -> list[Any]:
    """Give the object, whose mesh must be its own, these corner colours. Returns the new materials."""
    mesh = obj.data
    # A second attack on a result keeps the attributes that the first one's materials read.
    attribute = mesh.attributes.new(COLOUR, "FLOAT_COLOR", "CORNER")
    colour_name = attribute.name
    write_array(attribute.data, "color", np.pad(colours, ((0, 0), (0, 1)), constant_values=1))
    attribute = mesh.attributes.new(OFFSET, "FLOAT_VECTOR", "CORNER")
    offset_name = attribute.name
    write_array(attribute.data, "vector", colours - clean)
    mesh.color_attributes.active_color_name = colour_name
    if not obj.material_slots:
        mesh.materials.append(None)
    for slot in obj.material_slots:
        slot.material = _with_nodes(slot.material)
        tree = slot.material.node_tree
        sockets = colour_sockets(tree)
        for socket in sockets:
            reader = tree.nodes.new("ShaderNodeAttribute")
            reader.location = socket.node.location.x - 420, socket.node.location.y + 220
            if len(sockets) == 1 and not socket.is_linked:
                reader.attribute_name = colour_name
                tree.links.new(reader.outputs["Color"], socket)
            else:
                reader.attribute_name = offset_name
                _add_to(tree, socket, reader)
    return [slot.material for slot in obj.material_slots]


def _add_to(tree: Any, socket: Any, reader: Any) -> None:
    """Adding to a texture keeps all its detail."""
    mix = tree.nodes.new("ShaderNodeMix")
    mix.data_type, mix.blend_type, mix.clamp_result = "RGBA", "ADD", True
    mix.location = reader.location.x + 200, reader.location.y
    first, second = (entry for entry in mix.inputs if entry.type == "RGBA")
    mix.inputs[0].default_value, first.default_value = 1, socket.default_value
    if socket.is_linked:
        tree.links.new(socket.links[0].from_socket, first)
    tree.links.new(reader.outputs["Vector"], second)
    tree.links.new(next(entry for entry in mix.outputs if entry.type == "RGBA"), socket)


def _with_nodes(material: Any) -> Any:
    """A copy, or a node material that looks the same."""
    name = f"{material.name if material else 'Material'} adversarial"
    if material and _has_nodes(material):
        copy = material.copy()
        copy.name = name
        return copy
    made: Any = bpy.data.materials.new(name)
    if made.node_tree is None:
        made.use_nodes = True
    inputs, (reflectance, roughness, metallic) = colour_sockets(made.node_tree)[0].node.inputs, look_of(material).finish
    for key, value in (("Specular IOR Level", reflectance / 0.08), ("Roughness", roughness), ("Metallic", metallic)):
        inputs[key].default_value = value
    return made


def _has_nodes(owner: Any) -> bool:
    return owner.node_tree is not None and (bpy.app.version >= (5, 0) or owner.use_nodes)


def world_colour(world: Any) -> Array:
    """The world's light as one colour; for an image, its mean."""
    if world is None or not _has_nodes(world):
        return np.array(world.color[:] if world else (0, 0, 0), np.float32)
    for socket in colour_sockets(world.node_tree):
        images = [node.image for node in _upstream(socket) if node.type == "TEX_ENVIRONMENT" and node.image]
        colour = np.array(socket.default_value[:3])
        if images and images[0].size[0]:
            colour = _sampled(images[0], np.mgrid[0:1:64j, 0.1:0.9:32j].reshape(2, -1).T).mean(0)
        strength = socket.node.inputs.get("Strength")
        return (colour * (strength.default_value if strength else 1)).astype(np.float32)
    return np.zeros(3, np.float32)


def _surface(tree: Any) -> Any:
    output = tree.get_output_node("CYCLES")
    return output.inputs["Surface"] if output else None


def _upstream(socket: Any) -> list[Any]:
    """The nodes that feed a socket, nearest first."""
    nodes: list[Any] = []
    sockets = [] if socket is None else [socket]
    for entry in sockets:
        for link in entry.links:
            if link.from_node not in nodes:
                nodes.append(link.from_node)
                sockets.extend(link.from_node.inputs)
    return nodes


def _sampled(image: Any, uvs: Array) -> Array:
    width, height = image.size
    pixels = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    columns, rows = (np.floor(uvs * (width, height)).astype(int) % (width, height)).T
    colours = np.broadcast_to(pixels[rows, columns, :3], (len(uvs), 3))
    if image.is_float or image.colorspace_settings.is_data:
        return colours
    return np.where(colours <= 0.04045, colours / 12.92, ((colours + 0.055) / 1.055) ** 2.4)
