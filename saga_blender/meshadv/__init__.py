"""MeshAdv in the open scene: the engine attacks, and asks Cycles for the pictures that count."""
