"""The engine process: finding it, installing it and talking to it. Only `session` imports bpy."""
