"""Everything that Blender registers."""

from typing import Any

import bpy

from ..engine.scratch import clear_scratch
from . import (
    attack_operators,
    audit,
    live,
    meshadv,
    panels,
    preferences,
    result_operators,
    settings,
    victim_operators,
    victims,
)
from .status import cancel_task, status

CLASSES: list[Any] = [
    settings.Settings,
    preferences.Preferences,
    preferences.SetUpEngine,
    preferences.CheckEngine,
    preferences.Cancel,
    preferences.CopyError,
    attack_operators.AddSample,
    attack_operators.Attack,
    attack_operators.ToggleLive,
    attack_operators.Reconstruct,
    result_operators.PerturbationKey,
    result_operators.SaveFigure,
    result_operators.TrueColours,
    victim_operators.PickVictim,
    victim_operators.TrustVictim,
    victim_operators.TrainVictim,
    panels.AttackPanel,
    panels.ResultPanel,
    panels.OptionsPanel,
    panels.TrainPanel,
    *audit.CLASSES,
    *meshadv.CLASSES,
    panels.EnginePanel,
]


@bpy.app.handlers.persistent
def _leave_file(*_: object) -> None:
    """Nothing that was begun or allowed in one file carries over to the next."""
    cancel_task()
    live.stop()
    victims.forget(consent=True)
    status.error = None


def register() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    bpy.types.Scene.saga = bpy.props.PointerProperty(type=settings.Settings)
    bpy.types.Scene.saga_meshadv = bpy.props.PointerProperty(type=meshadv.MeshAdvSettings)
    bpy.types.Scene.saga_audit = bpy.props.PointerProperty(type=audit.AuditSettings)
    bpy.app.handlers.load_pre.append(_leave_file)


def unregister() -> None:
    _leave_file()
    preferences.forget_engine()
    clear_scratch()
    bpy.app.handlers.load_pre.remove(_leave_file)
    del bpy.types.Scene.saga, bpy.types.Scene.saga_meshadv, bpy.types.Scene.saga_audit
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
