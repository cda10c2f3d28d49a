"""The buttons that work on a result."""

from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

from ..errors import InputError, SagaError
from ..outputs import absolute, staged
from ..scene import animation, colours, picture, placement, results


class NeedsResult(bpy.types.Operator):
    @classmethod
    def poll(cls, context: Any) -> bool:
        result = results.current_result(context)
        return result is not None and "adversarial" in results.parts(result)


class PerturbationKey(NeedsResult):
    """Add a copy of the source with the perturbation as a shape key"""

    bl_idname, bl_label = "saga.perturbation_key", "As Shape Key"
    bl_options = {"UNDO"}  # noqa: RUF012

    def execute(self, context: Any) -> set[Any]:
        result = results.current_result(context)
        try:
            obj = animation.add_perturbation_key(results.parts(result)["adversarial"])
        except InputError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        placement.make_only_selected(obj)
        placement.look_at([obj, *result.objects])
        return {"FINISHED"}


class SaveFigure(NeedsResult):
    """Render the result from the front, with true colours, as a PNG file"""

    bl_idname, bl_label = "saga.save_figure", "Save Figure"

    filepath: StringProperty(subtype="FILE_PATH", default="comparison.png")
    filter_glob: StringProperty(default="*.png", options={"HIDDEN"})
    check_existing: BoolProperty(default=True, options={"HIDDEN"})

    def invoke(self, context: Any, event: Any) -> set[Any]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, context: Any) -> bool:
        """Completes the name in the file browser, which can then warn of a file that exists."""
        typed, self.filepath = self.filepath, bpy.path.ensure_ext(self.filepath, ".png")
        return typed != self.filepath

    def execute(self, context: Any) -> set[Any]:
        path = absolute(self.filepath)
        try:
            with staged(path) as draft:
                picture.render_result(results.current_result(context), draft)
        except SagaError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        self.report({"INFO"}, f"Saved {path}")
        return {"FINISHED"}


class TrueColours(bpy.types.Operator):
    """Set the scene's view transform to Standard. Others, such as AgX, bend a colour map in your own renders"""

    bl_idname, bl_label = "saga.true_colours", "True Colours in Renders"
    bl_options = {"UNDO"}  # noqa: RUF012

    def execute(self, context: Any) -> set[Any]:
        colours.keep_render_colours(context.scene)
        return {"FINISHED"}
