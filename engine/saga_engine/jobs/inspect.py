"""What a mesh file holds, and what is unusual about it."""

import numpy as np

from saga_engine.files.meshes import read_mesh
from saga_engine.geometry.topology import component_labels, edge_keys, polygon_sides, weld
from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.requests.look_up import InspectRequest


def run(request: InspectRequest, caller: Caller) -> Summary:
    """Positions are those of the first shape, if the file holds several."""
    mesh = read_mesh(request.file)
    vertices, sides = mesh.poses[0].astype(np.float64), polygon_sides(mesh)
    used = np.unique(mesh.corners)
    uses = np.unique(edge_keys(*sides[sides[:, 0] != sides[:, 1]].T), return_counts=True)[1]
    first, second, third = (vertices[corner] for corner in mesh.faces.T)
    return {
        "vertices": mesh.vertex_count,
        "triangles": len(mesh.faces),
        "polygons": len(mesh.sizes),
        "shapes": len(mesh.poses),
        "components": len(np.unique(component_labels(sides, mesh.vertex_count)[used])),
        "boundary_edges": int((uses == 1).sum()),
        "non_manifold_edges": int((uses > 2).sum()),
        "zero_area_triangles": int((~np.cross(second - first, third - first).any(1)).sum()),
        "unreferenced_vertices": mesh.vertex_count - len(used),
        "duplicate_vertices": mesh.vertex_count - len(weld(vertices)[0]),
        **{f"size_{axis}": float(size) for axis, size in zip("xyz", np.ptp(vertices, axis=0), strict=True)},
        "has_uvs": mesh.uvs is not None,
        "has_colours": mesh.colours is not None,
    }
