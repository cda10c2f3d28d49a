"""MeshAdv: change a mesh, through the renderer, until an image model is fooled."""
