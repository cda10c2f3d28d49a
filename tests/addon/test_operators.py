"""The buttons, pressed from a script, against the real engine."""

from pathlib import Path

import numpy as np
import pytest

from saga_blender.errors import InputError


def ending(bpy, word):
    [obj] = [obj for obj in bpy.data.objects if obj.name.endswith(word)]
    return obj


def points(obj):
    from saga_blender.scene.shapes import read_shape

    return read_shape(obj).vertices


def floats(obj, name):
    return np.array([item.value for item in obj.data.attributes[name].data])


def census(bpy):
    return [sorted(items.keys()) for items in (bpy.data.objects, bpy.data.meshes, bpy.data.collections)]


def select(bpy, obj):
    from saga_blender.scene.placement import make_only_selected

    make_only_selected(obj)


def test_an_attack_adds_coloured_results_beside_an_unchanged_source(bpy, head):
    head.rotation_euler, head.scale = (0.3, 0.2, 1), (-2, 2, 3)
    before = points(head)
    assert bpy.ops.saga.attack() == {"FINISHED"}
    bpy.context.view_layer.update()
    np.testing.assert_array_equal(points(head), before)
    assert not head.data.color_attributes
    for obj in (ending(bpy, "adversarial"), ending(bpy, "reconstruction")):
        assert [face.vertices[:] for face in obj.data.polygons] == [face.vertices[:] for face in head.data.polygons]
        assert [uv.vector for uv in obj.data.uv_layers[0].uv] == [uv.vector for uv in head.data.uv_layers[0].uv]
        np.testing.assert_allclose(obj.matrix_world.to_3x3(), head.matrix_world.to_3x3(), atol=1e-5)
        assert obj.matrix_world.translation.x > head.matrix_world.translation.x
        assert obj.data.color_attributes.active_color_name == "curvature_distortion"
        assert obj["saga_reached"]
        assert obj["saga_verdict"]
    adversarial, target = ending(bpy, "adversarial"), points(ending(bpy, " target"))
    shift = np.linalg.norm(points(adversarial) - before, axis=1)
    np.testing.assert_allclose(floats(adversarial, "shift_value"), shift, atol=1e-6)
    decoded = points(ending(bpy, "reconstruction"))
    assert np.linalg.norm(decoded - target) < np.linalg.norm(decoded - before) / 2

    bpy.context.scene.saga.shown_map = "shift"
    assert adversarial.data.color_attributes.default_color_name == "shift"
    assert ending(bpy, "legend title").data.body == "Shift"

    bpy.ops.saga.perturbation_key()
    np.testing.assert_allclose(points(bpy.context.object), points(adversarial), atol=1e-6)
    bpy.context.object.data.shape_keys.key_blocks["Perturbation"].value = 0
    np.testing.assert_allclose(points(bpy.context.object), before, atol=1e-6)


def test_results_keep_their_endings_and_do_not_overlap(bpy, head):
    from saga_blender.scene.placement import object_box

    head.name = "é" * 31
    bpy.context.scene.saga.two_rows = False
    for preset in ("paper-faces", "stealth"):
        bpy.context.scene.saga.preset = preset
        bpy.ops.saga.attack()
    assert sum(obj.name.endswith((" adversarial", " reconstruction")) for obj in bpy.data.objects) == 4
    bpy.context.view_layer.update()
    spans = np.array(sorted(tuple(object_box(obj)[:, 0]) for obj in bpy.data.objects))
    assert (spans[1:, 0] > spans[:-1, 1]).all()


def test_a_protected_group_stays_and_the_evolution_plays(bpy, head):
    before, scene = points(head), bpy.context.scene
    pinned = np.flatnonzero(before[:, 2] < np.quantile(before[:, 2], 0.02))
    head.vertex_groups.new(name="Neck").add(pinned.tolist(), 1, "REPLACE")
    scene.saga.protect, scene.saga.evolution = "Neck", True
    bpy.ops.saga.attack()
    bent, steps = points(ending(bpy, "adversarial")), ending(bpy, "adversarial steps")
    np.testing.assert_allclose(bent[pinned], before[pinned], atol=1e-7)
    distances = []
    for frame in (1, 100):
        scene.frame_set(frame)
        distances.append(np.abs(points(steps) - bent).max())
    assert distances[1] < 1e-6 < 1e-4 < distances[0]


def test_a_linked_source_and_a_target_object(bpy, head, tmp_path):
    name = head.name
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {head})
    bpy.ops.saga.add_sample()
    bpy.context.scene.saga.target = target = bpy.context.object
    bpy.data.objects.remove(head)
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, wanted):
        wanted.objects = [name]
    bpy.context.scene.collection.objects.link(wanted.objects[0])
    select(bpy, wanted.objects[0])
    bpy.ops.saga.attack()
    np.testing.assert_array_equal(points(ending(bpy, " target")), points(target))
    assert ending(bpy, "adversarial").data.is_editable


@pytest.mark.parametrize("kind", ["obj", "ply"])
def test_a_mesh_from_blenders_importer_fits(bpy, head, tmp_path, kind):
    from saga_blender.engine import session
    from saga_blender.engine.runner import Call

    def write():
        yield Call("sample", {"victim": "heads", "out": tmp_path / f"head.{kind}"})

    session.run(write())
    bpy.ops.saga.reconstruct()
    getattr(bpy.ops.wm, f"{kind}_import")(filepath=str(tmp_path / f"head.{kind}"))
    bpy.ops.saga.reconstruct()
    expected = points(bpy.data.objects[f"{head.name} decoded"])
    np.testing.assert_allclose(points(bpy.data.objects["head decoded"]), expected, atol=1e-5)


def test_a_mesh_that_was_split_at_its_seams_keeps_its_own_numbering(bpy, head):
    from saga_blender.scene.placement import add_shape
    from saga_blender.scene.shapes import Shape, read_shape

    whole = read_shape(head)
    bpy.ops.saga.attack()
    bpy.ops.saga.reconstruct()
    select(bpy, add_shape(Shape("Split", whole.vertices[whole.corners], np.arange(len(whole.corners)), whole.sizes)))
    bpy.context.scene.saga.target_class = "person-02"
    bpy.ops.saga.attack()
    bpy.ops.saga.reconstruct()
    for end in ("adversarial", "decoded"):
        expected = points(bpy.data.objects[f"{head.name} {end}"])[whole.corners]
        np.testing.assert_allclose(points(bpy.data.objects[f"Split {end}"]), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["obj", "ply", "stl"])
def test_a_file_from_blenders_exporter_gives_the_same_result_or_names_its_axes(bpy, head, tmp_path, kind):
    from saga_blender.engine import session
    from saga_blender.scene.shapes import read_shape
    from saga_blender.tasks import attacking, meshes

    def exported(name, **axes):
        getattr(bpy.ops.wm, f"{kind}_export")(filepath=str(tmp_path / f"{name}.{kind}"), **axes)
        return session.run(meshes.read_file(tmp_path / f"{name}.{kind}"))

    def decoded(shape):
        options = {"victim": "heads", "target_class": "person-02", "strength": 0.5}
        return session.run(attacking.attack(shape, None, options)).summary["mean"]["target_error"]

    upright = exported("upright", forward_axis="Y", up_axis="Z")
    assert decoded(upright) == pytest.approx(decoded(read_shape(head)), rel=0.02)
    with pytest.raises(InputError, match=rf"turned\.{kind}: .*turned by about .*Y up"):
        decoded(exported("turned", forward_axis="NEGATIVE_Z", up_axis="Y"))


def test_a_result_of_format_one_opens_and_one_of_another_is_left_alone(bpy):
    from saga_blender.scene import results

    bpy.ops.wm.open_mainfile(filepath=str(Path(__file__).parents[1] / "frozen" / "result-1.blend"))
    settings, result = bpy.context.scene.saga, results.current_result(bpy.context)
    assert (settings.victim, settings.target_class, settings.strength) == ("primitives", "cube", 0.75)
    adversarial, source = results.parts(result)["adversarial"], bpy.data.objects[result[results.SOURCE]]
    assert results.summary_of(result)["verdict"] == adversarial["saga_verdict"]
    settings.shown_map = "shift"
    assert adversarial.data.color_attributes.active_color_name == "shift"
    bpy.ops.saga.perturbation_key()
    bpy.context.object.data.shape_keys.key_blocks["Perturbation"].value = 0
    np.testing.assert_allclose(points(bpy.context.object), points(source), atol=1e-6)
    result[results.FORMAT_KEY] += 1
    assert results.current_result(bpy.context) is None


def test_a_mistyped_class_is_not_replaced_by_another(bpy, head):
    settings = bpy.context.scene.saga
    settings.target_class = "nobody"
    with pytest.raises(RuntimeError, match="nobody"):
        bpy.ops.saga.attack()
    settings.victim = "primitives"
    bpy.ops.saga.add_sample()
    assert bpy.ops.saga.attack() == {"FINISHED"}


def with_nan(bpy, head):
    head.data.vertices[5].co.x = float("nan")


def subdivided(bpy, head):
    head.modifiers.new("Finer", "SUBSURF")


def reordered(bpy, head):
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.mesh.sort_elements(type="RANDOMIZE", elements={"VERT"})


def own_target(bpy, head):
    bpy.context.scene.saga.target = head


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(with_nan, "finite|NaN"), (subdivided, "vertices"), (reordered, "connect|faces"), (own_target, "both")],
)
def test_bad_input_is_named_in_the_panel_and_adds_nothing(bpy, head, spoil, cause):
    from saga_blender.ui.status import status

    spoil(bpy, head)
    before = census(bpy)
    with pytest.raises(RuntimeError, match=cause):
        bpy.ops.saga.attack()
    assert isinstance(status.error, InputError)
    assert str(status.error).startswith(head.name)
    assert census(bpy) == before


@pytest.mark.parametrize("deleted", [True, False])
def test_the_source_may_go_or_be_renamed_mid_run(bpy, head, deleted):
    from saga_blender.engine import session
    from saga_blender.ui.attack_operators import attack_active

    runner = session.start(attack_active(bpy.context, evolution=False))
    assert not runner.step()
    if deleted:
        bpy.data.objects.remove(head)
        with pytest.raises(InputError, match="left the scene"):
            runner.finish()
        assert not bpy.data.objects
    else:
        head.name = "Renamed"
        assert runner.finish()[0] == head


def test_a_stored_victim_runs_only_once_the_user_trusts_it(bpy, head, tmp_path):
    from saga_blender.ui import victims

    ran, blend = tmp_path / "ran", str(tmp_path / "theirs.blend")
    code = f"import pathlib, torch\npathlib.Path({str(ran)!r}).touch()\ndef load():\n    return torch.nn.Identity()"
    (tmp_path / "model.py").write_text(code)
    bpy.ops.saga.pick_victim(filepath=str(tmp_path / "model.py"))
    bpy.ops.wm.save_as_mainfile(filepath=blend)
    bpy.ops.wm.open_mainfile(filepath=blend)
    settings = bpy.context.scene.saga
    for stored in ("//model.py:load.safetensors", "//exported.pt2", settings.victim_file, "//model.py:load"):
        settings.victim_file = stored
        victims.look_up_soon(settings)
        for button in ("add_sample", "attack", "live", "reconstruct"):
            with pytest.raises(RuntimeError, match="can run code"):
                getattr(bpy.ops.saga, button)()
    assert not ran.exists()
    bpy.ops.saga.trust_victim()
    bpy.ops.saga.reconstruct()
    assert ran.exists()


def test_live_mode_follows_in_place_and_drops_stale_requests(bpy, head, wait_until):
    from saga_blender.ui import live
    from saga_blender.ui.status import status

    def settle():
        bpy.context.view_layer.update()
        wait_until(lambda: live.tick() and not live.running.busy)
        assert status.error is None
        return np.linalg.norm(points(adversarial) - points(head))

    bpy.ops.saga.live()
    adversarial, objects = ending(bpy, "adversarial"), census(bpy)
    full = settle()
    updates = live.running.updates
    for strength in np.linspace(0.9, 0.3, 30):
        bpy.context.scene.saga.strength = strength
        live.tick()
    assert settle() < 0.8 * full
    assert 0 < live.running.updates - updates < 10

    head.data.vertices[100].co.x += 0.002
    settle()
    np.testing.assert_array_equal(points(ending(bpy, " source")), points(head))
    updates = live.running.updates
    head.location.z += 1
    settle()
    assert (live.running.updates, census(bpy)) == (updates, objects)

    bpy.data.objects.remove(head)
    assert live.tick() is None
    assert live.running is None


def test_a_victim_trained_on_a_collection_can_be_attacked(bpy, tmp_path):
    from saga_blender.ui import victims

    settings = bpy.context.scene.saga
    settings.train_from, settings.train_collection = "COLLECTION", bpy.data.collections.new("Eggs")
    bpy.context.scene.collection.children.link(settings.train_collection)
    for name, axis in (("tall", 2), ("wide", 0)):
        settings.train_collection.children.link(child := bpy.data.collections.new(name))
        for stretch in (1.4, 1.5, 1.6):
            bpy.ops.mesh.primitive_uv_sphere_add(segments=12, ring_count=8)
            for vertex in bpy.context.object.data.vertices:
                vertex.co[axis] *= stretch
            child.objects.link(bpy.context.object)
    bpy.context.object.data.flip_normals()
    settings.train_steps = 200
    bpy.ops.saga.train(filepath=str(tmp_path / "eggs.safetensors"))
    settings.target_class = "tall"
    bpy.ops.saga.attack()
    assert victims.classes(settings) == ["tall", "wide"]
    width, _, height = np.ptp(points(ending(bpy, "reconstruction")), axis=0)
    assert height > width

    bpy.ops.mesh.primitive_cube_add()
    child.objects.link(bpy.context.object)
    with pytest.raises(RuntimeError, match=r"Cube.* 8 vertices"):
        bpy.ops.saga.train(filepath=str(tmp_path / "other.safetensors"))


def test_two_shape_keys_are_enough_to_train_on_and_no_victim_is_overwritten(bpy, tmp_path):
    bpy.ops.mesh.primitive_monkey_add()
    bpy.context.object.shape_key_add(name="Basis")
    for point in bpy.context.object.shape_key_add(name="Wide").data:
        point.co.x *= 1.3
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    settings = bpy.context.scene.saga
    settings.train_from, settings.train_steps = "SHAPE_KEYS", 50
    for name in ("Suzanne", "Suzanne-2"):
        bpy.ops.saga.train()
        assert settings.victim_file == str(tmp_path / f"{name}.safetensors")
    assert bpy.ops.saga.reconstruct() == {"FINISHED"}


def test_the_saved_figure_has_the_palettes_colours_and_leaves_the_scene_alone(bpy, head, tmp_path):
    from saga_blender.scene import results

    bpy.ops.saga.attack()
    before = census(bpy)
    bpy.ops.saga.save_figure(filepath=str(tmp_path / "figure.png"))
    assert (census(bpy), len(bpy.data.scenes)) == (before, 1)
    assert bpy.context.scene.view_settings.view_transform == "AgX"
    image = bpy.data.images.load(str(tmp_path / "figure.png"))
    pixels = np.array(image.pixels[:]).reshape(image.size[1], image.size[0], 4)
    legend_band = pixels[: image.size[1] // 8, :, :3]
    for stop in results.summary_of(results.current_result(bpy.context))["palette"]:
        assert np.abs(legend_band - stop).max(axis=-1).min() < 0.03


def test_check_engine_shows_the_device_or_the_real_error(bpy, tmp_path, is_alive):
    from saga_blender.engine import session
    from saga_blender.ui import preferences

    bpy.ops.saga.check_engine()
    assert preferences.report["device"]
    pid = session.engine().pid
    session.preferences().interpreter = str(tmp_path / "python")
    try:
        assert not is_alive(pid)
        with pytest.raises(RuntimeError, match=r"python: cannot start.*No such file"):
            bpy.ops.saga.check_engine()
    finally:
        session.preferences().interpreter = ""
