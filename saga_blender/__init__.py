"""SAGA's add-on. It is imported under another name once installed, so all imports within it are relative."""

VERSION = "0.1.0"
ADDON = __name__


def register() -> None:
    # Imported late, so that the engine client can be used without Blender.
    from . import ui

    ui.register()


def unregister() -> None:
    from . import ui

    ui.unregister()
