"""The panel's settings, which are saved with the scene. Their meaning for the engine is in `attack_inputs`."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, PointerProperty, StringProperty

from ..errors import InputError
from ..scene import results
from ..scene.colours import MAPS, show_colours_in_viewports
from ..scene.shapes import Shape, read_shape
from . import victims

SAMPLE_CLASS = "saga_class"
# Besides the target, what `attack_inputs` reads.
ATTACK_SETTINGS = (
    "victim",
    "victim_file",
    "use_modifiers",
    "target_class",
    "strength",
    "preset",
    "mode",
    "protect",
    "max_shift",
    "max_distortion",
)


def target_class(settings: Any, source: Any) -> str:
    """The chosen class, or else the victim's first that the source is not known to be of."""
    facts = victims.facts(settings)
    if facts is None or settings.target_class:
        return settings.target_class
    avoided = {source.get(SAMPLE_CLASS) if source else None, *facts["unseen_classes"]}
    return min(facts["classes"], key=lambda name: name in avoided, default="")


def attack_inputs(scene: Any, source: Any) -> tuple[Shape, Shape | None, dict[str, Any]]:
    """The source, the target and the engine's options."""
    settings, target = scene.saga, None
    options = {"victim": victims.chosen(settings), "preset": settings.preset}
    stealth = settings.preset == "stealth"
    if stealth:
        options |= {"mode": settings.mode, "strength": settings.strength}
        options |= {"max_shift": settings.max_shift or None, "max_distortion": settings.max_distortion or None}
    if options.get("mode") != "untargeted":
        if settings.target is None:
            options["target_class"] = target_class(settings, source)
            if not options["target_class"]:
                raise InputError(f"{options['victim']}: has no classes; choose an object as the target")
        elif settings.target == source:
            raise InputError(f"{source.name}: is both the source and the target; select the mesh to bend")
        elif not settings.target.users_scene:
            raise InputError(f"{settings.target.name}: the target was deleted; choose another")
        else:
            target = read_shape(settings.target, settings.use_modifiers)
    return read_shape(source, settings.use_modifiers, settings.protect if stealth else ""), target, options


def _on_new_victim(settings: Any, context: Any) -> None:
    settings.target_class = ""


def _get_class(settings: Any) -> int:
    names = victims.classes(settings)
    chosen = target_class(settings, bpy.context.view_layer.objects.active)
    return names.index(chosen) if chosen in names else 0


def _set_class(settings: Any, index: int) -> None:
    settings.target_class = victims.classes(settings)[index]


def _get_map(settings: Any) -> int:
    result = results.current_result(bpy.context)
    return list(MAPS).index(result[results.MAP]) if result else 0


def _set_map(settings: Any, index: int) -> None:
    if result := results.current_result(bpy.context):
        results.show_map(result, list(MAPS)[index])
        show_colours_in_viewports()


class Settings(bpy.types.PropertyGroup):
    victim: EnumProperty(
        name="Victim",
        description="The autoencoder to fool",
        items=[
            ("heads", "Heads", "Embedded: twelve people, with expressions"),
            ("bodies", "Bodies", "Embedded: five builds, in many poses"),
            ("primitives", "Primitives", "Embedded: spheres, cubes and their kin"),
            ("FILE", "File", "A victim that you have trained or picked"),
        ],
        update=_on_new_victim,
    )
    victim_file: StringProperty(name="Victim File", description="A file, or path.py:function", update=_on_new_victim)
    use_modifiers: BoolProperty(name="Use Modifiers", description="Read meshes with their modifiers", default=True)
    target: PointerProperty(
        name="Target",
        description="The mesh that the victim should return. Leave it empty to aim at a class",
        type=bpy.types.Object,
        poll=lambda settings, obj: obj.type == "MESH",
    )
    # Saved by name, because the list of classes is only known while an engine runs.
    target_class: StringProperty(name="Target Class")
    target_class_menu: EnumProperty(
        name="Class",
        description="Aim at the victim's nearest shape of this class",
        items=lambda settings, context: victims.class_items(settings),
        get=_get_class,
        set=_set_class,
        options=set(),
    )
    strength: FloatProperty(
        name="Strength", description="How far to go towards the target", default=1, min=0, max=1, subtype="FACTOR"
    )
    preset: EnumProperty(
        name="Preset",
        items=[
            ("stealth", "Stealth", "The least visible change; needs no tuning"),
            ("paper-faces", "Paper: Faces", "The paper's settings for faces, in metres"),
            ("paper-animals", "Paper: Animals", "The paper's settings for animals, in metres"),
        ],
    )
    mode: EnumProperty(
        name="Mode",
        items=[
            ("targeted", "Targeted", "Make the reconstruction look like the target"),
            ("untargeted", "Untargeted", "Drive the reconstruction away from the source"),
            ("latent", "Latent", "Aim at the target's code, using only the encoder"),
        ],
    )
    protect: StringProperty(name="Protect", description="A vertex group of the source: weight 1 pins, 0 is free")
    max_shift: FloatProperty(
        name="Max Shift", description="No vertex moves farther, in the mesh's units; 0 is no limit", min=0, precision=4
    )
    max_distortion: FloatProperty(
        name="Max Distortion", description="The source distortion stays below this; 0 is no limit", min=0, precision=3
    )
    two_rows: BoolProperty(
        name="Two-Row Figure", description="Also add the source, the target, labels and a legend", default=True
    )
    evolution: BoolProperty(name="Evolution", description="Add copies that play the attack's steps on the timeline")
    shown_map: EnumProperty(
        name="Map",
        description="What the result's colours show",
        items=[(name, label, "") for name, label in MAPS.items()],
        get=_get_map,
        set=_set_map,
        options=set(),
    )
    train_from: EnumProperty(
        name="From",
        items=[
            ("SELECTED", "Selected Objects", "Names are classes: Smile and Smile.001 are one"),
            ("COLLECTION", "Collection", "Child collections are classes"),
            ("SHAPE_KEYS", "Shape Keys", "Each shape key of the active object is a shape; names are classes"),
        ],
    )
    train_collection: PointerProperty(name="Collection", type=bpy.types.Collection)
    train_arch: EnumProperty(
        name="Network",
        items=[("mlp", "MLP", "The paper's autoencoder"), ("coma", "CoMA", "A convolutional mesh autoencoder")],
    )
    train_steps: IntProperty(name="Steps", description="Training steps; 0 leaves it to the engine", min=0)
    train_augment: IntProperty(
        name="Variations", description="Smoothly deformed copies to add for each shape", default=20, min=0, max=1000
    )
