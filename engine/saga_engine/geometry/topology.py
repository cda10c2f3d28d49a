"""Whether two meshes are the same surface with the same vertex numbers, in numpy."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from saga_engine.arrays import Array
from saga_engine.errors import InputError
from saga_engine.geometry.mesh import Mesh

_WITHOUT_VERTEX_NUMBERS = (".stl", ".glb", ".gltf")


def conform(mesh: Mesh, reference: Mesh) -> Mesh:
    """`mesh`, with its own polygons and UVs, such that its vertex i is the reference's vertex i.

    How polygons are split, ordered or wound does not matter. A mesh whose format lost the vertex numbers is
    renumbered if its faces are still in the reference's order.
    """
    fits = mesh.vertex_count == reference.vertex_count and same_surface(mesh, reference)
    # On a small symmetric mesh, the numbers that welding made up can fit by chance.
    if fits and (not mesh.name.lower().endswith(".stl") or np.array_equal(mesh.faces, reference.faces)):
        return mesh
    if _lost_numbers(mesh, reference) and len(mesh.faces) == len(reference.faces):
        for corners in _numberings(mesh, reference):
            renumbered = _renumbered(mesh, corners, reference.vertex_count)
            if renumbered and same_surface(renumbered, reference):
                return renumbered
    if fits:
        return mesh
    raise InputError(f"{mesh.name} does not correspond to {reference.name}: {_difference(mesh, reference)}")


def same_surface(first: Mesh, second: Mesh) -> bool:
    """Whether the faces differ only in order, winding, and the diagonals that split polygons."""
    if np.array_equal(first.corners, second.corners) and np.array_equal(first.sizes, second.sizes):
        return True
    if len(first.faces) != len(second.faces):
        return False
    if np.array_equal(first.faces, second.faces):
        return True
    return not (_unmatched(first, second).any() or _unmatched(second, first).any())


def first_coincident(vertices: Array) -> Array:
    """For each vertex, the lowest index of a vertex at exactly its position."""
    order = np.lexsort(vertices.T)
    starts = np.append(True, (vertices[order[1:]] != vertices[order[:-1]]).any(1))
    first = np.empty(len(order), np.int64)
    first[order] = order[starts][np.cumsum(starts) - 1]
    return first


def weld(points: Array) -> tuple[Array, Array]:
    """The first of each group of equal rows, in their order, and each row's place among those."""
    owner = first_coincident(points)
    first = owner == np.arange(len(owner))
    return np.flatnonzero(first), (np.cumsum(first) - 1)[owner]


def polygon_sides(mesh: Mesh) -> Array:
    """The side that starts at each corner: (corners, 2)."""
    following = np.arange(1, len(mesh.corners) + 1)
    following[np.cumsum(mesh.sizes) - 1] -= mesh.sizes
    return np.stack([mesh.corners, mesh.corners[following]], axis=1)


def edge_keys(start: Array, end: Array) -> Array:
    """One integer per edge, the same in both directions."""
    return np.minimum(start, end).astype(np.int64) << 32 | np.maximum(start, end)


def component_labels(links: Array, count: int) -> Array:
    """For each of `count` nodes, the lowest node that `links` (k, 2) connect it to."""
    labels = np.arange(count)
    while len(links := links[labels[links[:, 0]] != labels[links[:, 1]]]):
        np.minimum.at(labels, labels[links].max(1), labels[links].min(1))
        while not np.array_equal(labels, roots := labels[labels]):
            labels = roots
    return labels


def _scrambled(keys: Array) -> Array:
    """SplitMix64's mixing, so that the XOR of a set's members stands for the set."""
    bits = keys.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return bits ^ bits >> np.uint64(31)


def _triangle_edges(mesh: Mesh) -> Array:
    return edge_keys(mesh.faces, np.roll(mesh.faces, -1, axis=1))


def _polygon_of_triangle(mesh: Mesh) -> Array:
    return np.arange(len(mesh.sizes)).repeat(mesh.sizes - 2)


def _unmatched(mesh: Mesh, other: Mesh) -> Array:
    """Which of the mesh's triangles lie in no patch whose outline the other mesh fills too."""
    triangles, outlines = _patches(mesh, other)
    unmatched = np.ones(len(mesh.faces), bool)
    unmatched[triangles[np.isin(outlines, _patches(other, mesh)[1])]] = False
    # Only an edge between triangles can have been a diagonal.
    sides = edge_keys(*polygon_sides(mesh).T)
    lost = (mesh.sizes.repeat(mesh.sizes) > 3) & ~np.isin(sides, _triangle_edges(other))
    return unmatched | lost[mesh.triangle_corners].any(1)


def _patches(mesh: Mesh, other: Mesh) -> tuple[Array, Array]:
    """Groups of triangles that may have been one polygon, as members and, for each member, its group's outline.

    An outline is the XOR of the members' edges, in which inner edges cancel. The groups are single triangles,
    neighbouring pairs, the mesh's own polygons, and discs without inner vertices whose inner edges `other` lacks.
    """
    edges = _triangle_edges(mesh)
    own = np.bitwise_xor.reduce(_scrambled(edges), axis=1)
    order = edges.ravel().argsort()
    keys, owners, count = edges.ravel()[order], order // 3, len(own)
    # Two quads that share two sides may share a diagonal too, which four triangles then meet at.
    pairs = np.concatenate([np.stack([owners[:-k], owners[k:]], axis=1)[keys[:-k] == keys[k:]] for k in (1, 2, 3)])
    diagonals = np.flatnonzero((keys[:-1] == keys[1:]) & ~np.isin(keys[1:], _triangle_edges(other)))
    regions = component_labels(np.stack([owners[diagonals], owners[diagonals + 1]], axis=1), count)
    inner = regions[pairs[regions[pairs[:, 0]] == regions[pairs[:, 1]], 0]]
    is_disc = np.bincount(inner, minlength=count) == np.bincount(regions, minlength=count) - 1
    in_disc, everyone = np.flatnonzero(is_disc[regions]), np.arange(count)

    def outlines(groups: Array) -> Array:
        total = np.zeros(count, np.uint64)
        np.bitwise_xor.at(total, groups, own)
        return total[groups]

    of_pairs = (own[pairs[:, 0]] ^ own[pairs[:, 1]]).repeat(2)
    return (
        np.concatenate([everyone, pairs.ravel(), everyone, in_disc]),
        np.concatenate([own, of_pairs, outlines(_polygon_of_triangle(mesh)), outlines(regions)[in_disc]]),
    )


def _lost_numbers(mesh: Mesh, reference: Mesh) -> bool:
    """Whether the mesh looks split or welded by a file format, and not reordered by its author."""
    used, first_use = np.unique(mesh.corners, return_index=True)
    return len(used) == mesh.vertex_count and (
        mesh.vertex_count != reference.vertex_count
        or mesh.name.lower().endswith(_WITHOUT_VERTEX_NUMBERS)
        or bool((np.diff(first_use) > 0).all())
    )


def _numberings(mesh: Mesh, reference: Mesh) -> Iterator[Array]:
    """Guesses at the reference's vertex for each of the mesh's corners."""
    in_step = np.empty(len(mesh.corners), np.int64)
    in_step[mesh.triangle_corners] = reference.faces
    yield in_step
    kept, welded = weld(mesh.poses[0])
    yield _voted(welded[mesh.corners], in_step, mesh, reference)
    if len(kept) != reference.vertex_count:
        return
    yield welded[mesh.corners]
    # With other diagonals or starting corners, a vertex is still known by the polygons around it.
    for our_polygons, their_polygons in _polygon_guesses(mesh, reference):
        ours = _neighbourhoods(welded[mesh.faces], our_polygons, len(kept))
        theirs = _neighbourhoods(reference.faces, their_polygons, len(kept))
        if np.array_equal(np.unique(ours), np.sort(theirs)):
            yield theirs.argsort()[ours.argsort().argsort()][welded[mesh.corners]]


def _voted(places: Array, in_step: Array, mesh: Mesh, reference: Mesh) -> Array:
    """Where few polygons are split another way, a vertex is at the place that most of its corners give it.

    Each corner then takes the vertex of its polygon that is at its place, which keeps coincident vertices apart.
    """
    votes, counts = np.unique(in_step << 32 | places, return_counts=True)
    votes = votes[np.lexsort((-counts, votes >> 32))]
    voters, winners = np.unique(votes >> 32, return_index=True)
    place_of = np.zeros(reference.vertex_count, np.int64)
    place_of[voters] = votes[winners] & 0xFFFFFFFF
    polygons = _polygon_of_triangle(reference)[:, None].astype(np.int64) << 32
    offered = (polygons | place_of[reference.faces]).ravel()
    order = offered.argsort()
    found = offered[order].searchsorted(polygons | places[mesh.triangle_corners])
    corners = np.empty_like(in_step)
    corners[mesh.triangle_corners] = reference.faces.ravel()[order].take(found, mode="clip")
    return corners


def _polygon_guesses(mesh: Mesh, reference: Mesh) -> Iterator[tuple[Array, Array]]:
    """The polygon that each triangle of the mesh, and of the reference, may have come from."""
    count = len(mesh.faces)
    for sizes in (reference.sizes, mesh.sizes, np.full(count // 2, 4)):
        if (sizes - 2).sum() == count:
            polygons = np.arange(len(sizes))
            in_place = polygons.repeat(sizes - 2)
            yield in_place, in_place
            # Blender's triangulation leaves one triangle in the polygon's place and appends the others.
            yield np.append(polygons, polygons.repeat(sizes - 3)), in_place


def _neighbourhoods(faces: Array, groups: Array, vertex_count: int) -> Array:
    """For each vertex, a number that stands for the set of groups whose faces use it."""
    uses = np.unique(groups[:, None].astype(np.int64) << 32 | faces)
    total = np.zeros(vertex_count, np.uint64)
    np.bitwise_xor.at(total, uses & 0xFFFFFFFF, _scrambled(uses >> 32))
    return total


def _renumbered(mesh: Mesh, corners: Array, vertex_count: int) -> Mesh | None:
    """The mesh with these corners, unless they leave a vertex without a position or give it two."""
    source = np.full(vertex_count, -1)
    source[corners] = mesh.corners
    moved = source[corners] != mesh.corners
    if source.min() < 0 or not np.array_equal(
        mesh.poses[:, source[corners[moved]]], mesh.poses[:, mesh.corners[moved]]
    ):
        return None
    colours = None if mesh.colours is None else mesh.colours[source]
    return replace(mesh, vertices=mesh.vertices.take(source, axis=-2), corners=corners, colours=colours)


def _difference(mesh: Mesh, reference: Mesh) -> str:
    ours, theirs = len(mesh.faces), len(reference.faces)
    keep = "export it as OBJ or PLY with the vertex order kept, and without modifiers, merging or splitting"
    register = "the shapes must be registered to one template"
    if mesh.vertex_count != reference.vertex_count:
        counts = f"it has {mesh.vertex_count:,} vertices, not {reference.vertex_count:,}"
        if ours == theirs:
            return f"{counts}, though as many triangles, and welding does not recover the order; {keep}"
        return f"{counts}, and {ours:,} triangles, not {theirs:,}; {register}"
    both = f"both have {mesh.vertex_count:,} vertices, but"
    if ours != theirs:
        return f"{both} it has {ours:,} triangles, not {theirs:,}; {register}"
    differing = max(_unmatched(mesh, reference).sum(), _unmatched(reference, mesh).sum())
    return (
        f"{both} {differing:,} of {ours:,} triangles connect other vertices, so the vertex order or the "
        f"connectivity differs; {keep}, or register it to the same template"
    )
