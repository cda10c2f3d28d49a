"""Reading a mesh as the viewport shows it."""

import numpy as np
import pytest

from saga_blender.errors import InputError


@pytest.fixture
def shapes(bpy):
    from saga_blender.scene import shapes

    return shapes


@pytest.fixture
def can(bpy):
    """Quads, two n-gons and UVs."""
    bpy.ops.mesh.primitive_cylinder_add(vertices=9)
    return bpy.context.object


def coordinates(obj):
    return np.array([vertex.co for vertex in obj.data.vertices])


def lift_by_key(obj, value):
    obj.shape_key_add(name="Basis")
    key = obj.shape_key_add(name="Up")
    for point in key.data:
        point.co.z += 1
    key.value = value


def test_a_mesh_comes_back_with_its_polygons_uvs_and_shading(can, shapes):
    can.data.uv_layers.new(name="Second").uv[3].vector = 0.25, 0.75
    can.data.polygons[2].use_smooth = True
    copy = shapes.new_mesh("copy", shapes.read_shape(can))
    assert not copy.validate()
    for made, original in zip(copy.polygons, can.data.polygons, strict=True):
        assert (made.vertices[:], made.use_smooth) == (original.vertices[:], original.use_smooth)
    for layer in can.data.uv_layers:
        assert [uv.vector[:] for uv in copy.uv_layers[layer.name].uv] == [uv.vector[:] for uv in layer.uv]


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("use_modifiers", [False, True])
def test_shape_keys_always_count_and_modifiers_if_asked(bpy, can, shapes, use_modifiers, hidden):
    lift_by_key(can, 0.5)
    push = can.modifiers.new("Push", "DISPLACE")
    push.direction, push.mid_level, push.strength = "X", 0, 2
    can.location.y, can.hide_viewport = 3, hidden
    can.vertex_groups.new(name="Pin").add([1], 1, "REPLACE")
    shape = shapes.read_shape(can, use_modifiers, "Pin")
    assert (shape.mask[:3].tolist(), list(shape.uv_maps)) == ([0, 1, 0], ["UVMap"])
    np.testing.assert_allclose(shape.vertices, coordinates(can) + [2 * use_modifiers, 0, 0.5], atol=1e-6)
    assert shape.matrix[1, 3] == 3
    assert (len(bpy.data.objects), len(can.modifiers)) == (1, 1)


@pytest.mark.parametrize("extra", ["nothing", "shape keys", "unused modifier"])
def test_edit_mode_is_read_with_its_edits_and_weights(bpy, can, shapes, extra):
    before = coordinates(can)
    can.vertex_groups.new(name="Other").add([0], 1, "REPLACE")
    can.vertex_groups.new(name="Pin").add([1, 2], 0.5, "REPLACE")
    if extra == "shape keys":
        lift_by_key(can, 0)
    if extra == "unused modifier":
        can.modifiers.new("Finer", "SUBSURF")
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.transform.translate(value=(0, 1, 0))
    shape = shapes.read_shape(can, use_modifiers=False, mask_group="Pin")
    np.testing.assert_allclose(shape.vertices, before + [0, 1, 0], atol=1e-6)
    assert shape.mask[:4].tolist() == [0, 0.5, 0.5, 0]
    assert (list(shape.uv_maps), can.mode) == (["UVMap"], "EDIT")


@pytest.mark.parametrize("seed", range(5))
def test_a_copy_takes_any_world_matrix(bpy, can, shapes, seed):
    from saga_blender.scene import placement

    random = np.random.default_rng(seed)
    can.parent = bpy.data.objects.new("Parent", None)
    bpy.context.scene.collection.objects.link(can.parent)
    for obj in (can, can.parent)[: 1 + seed % 2]:
        obj.location, obj.rotation_euler, obj.scale = random.normal(size=(3, 3))
    shape = shapes.read_shape(can)
    copy = placement.add_shape(shape)
    np.testing.assert_allclose(placement.world_matrix(copy)[:3, :3], np.array(can.matrix_world)[:3, :3], atol=1e-5)
    assert placement.object_box(copy)[0, 0] > placement.box_of(shape.vertices, shape.matrix)[1, 0] - 2


def test_what_is_no_surface_is_refused_by_name(bpy, can, shapes):
    with pytest.raises(InputError, match="Cylinder: has no vertex group Gone"):
        shapes.read_shape(can, mask_group="Gone")
    bpy.ops.mesh.primitive_circle_add()
    with pytest.raises(InputError, match="Circle: has no faces"):
        shapes.read_shape(bpy.context.object)
    bpy.ops.object.camera_add()
    with pytest.raises(InputError, match="Camera: is a camera object"):
        shapes.read_shape(bpy.context.object)


def test_shape_keys_become_training_shapes(can, shapes):
    from saga_blender.scene import datasets

    lift_by_key(can, 0.3)
    can.vertex_groups.new(name="Half").add([0], 0.5, "REPLACE")
    can.data.shape_keys.key_blocks["Up"].vertex_group = "Half"
    (basis, first), (up, second) = datasets.shapes_of_keys(can)
    assert (first, second) == ("Basis", "Up")
    np.testing.assert_allclose(basis.vertices, coordinates(can))
    np.testing.assert_allclose((up.vertices - basis.vertices)[:2, 2], [0.5, 0])


def test_colours_are_the_palettes_in_srgb(bpy, can, shapes):
    from saga_blender.scene.colours import map_colours

    values = np.resize([0, 1, 2, 9, np.nan], len(can.data.vertices))
    shapes.set_attribute(can.data, "map", "FLOAT_COLOR", map_colours(values, 2, [[1, 0.5, 0], [0, 0.1, 1]]))
    shown = [item.color_srgb[:3] for item in can.data.color_attributes["map"].data[:4]]
    np.testing.assert_allclose(shown, [[1, 0.5, 0], [0.5, 0.3, 0.5], [0, 0.1, 1], [0, 0.1, 1]], atol=2e-3)
