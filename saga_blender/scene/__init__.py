"""Between Blender's data and arrays. Nothing here talks to the engine or needs the add-on to be registered."""
