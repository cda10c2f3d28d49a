from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import coo_array, csgraph

from saga_engine.errors import InputError
from saga_engine.files.meshes import read_mesh
from saga_engine.geometry.mesh import Mesh
from saga_engine.geometry.topology import component_labels, conform


def torus(name="reference"):
    grid = np.arange(56).reshape(7, 8)
    quads = np.stack([np.roll(grid, shift, (0, 1)) for shift in ((0, 0), (1, 0), (1, 1), (0, 1))], -1).reshape(-1, 4)
    return Mesh.from_faces(np.random.default_rng(0).random((2, 56, 3)), quads, name)


def restarted(mesh, random, shuffle=True):
    """Other starting corners, and so other diagonals."""
    polygons = [np.roll(polygon, random.integers(5)) for polygon in np.split(mesh.corners, np.cumsum(mesh.sizes)[:-1])]
    order = random.permutation(len(polygons)) if shuffle else np.arange(len(polygons))
    return replace(mesh, corners=np.concatenate([polygons[i] for i in order]), sizes=mesh.sizes[order], uvs=None)


def triangulated(mesh):
    return Mesh.from_faces(mesh.vertices, mesh.faces, mesh.name)


def assert_all_forms_agree(mesh, random):
    forms = [mesh, restarted(mesh, random), triangulated(mesh), triangulated(restarted(mesh, random))]
    forms.append(Mesh.from_faces(mesh.vertices, random.permutation(forms[-1].faces)[:, ::-1]))
    assert all(conform(form, reference) is form for form in forms for reference in forms)


@pytest.mark.parametrize("seed", range(5))
def test_splitting_order_and_winding_do_not_matter(seed):
    assert_all_forms_agree(torus(), np.random.default_rng(seed))
    prism = [*range(7), *range(7, 14), *(v for i in range(7) for v in (i, (i + 1) % 7, 7 + (i + 1) % 7, 7 + i))]
    mesh = Mesh(torus().poses[0, :14], np.array(prism), np.array([7, 7] + [4] * 7))
    assert_all_forms_agree(mesh, np.random.default_rng(seed))


@pytest.mark.parametrize("name", ["fish_control_mesh.obj", "spot_quadrangulated.obj", "ict_neutral.obj"])
def test_real_meshes_split_another_way(test_data, name):
    mesh = read_mesh(test_data / "meshes" / name)
    other = triangulated(restarted(mesh, np.random.default_rng(0)))
    assert conform(other, mesh) is other and conform(other, triangulated(mesh)) is other


@pytest.mark.parametrize("form", [triangulated, lambda mesh: mesh])
def test_any_two_swapped_vertices_are_noticed(form):
    for other in range(1, 56):
        order = np.arange(56)
        order[[0, other]] = other, 0
        swapped = replace(torus("mine"), corners=order[torus().corners])
        with pytest.raises(InputError, match=r"mine does not correspond to reference.*vertex order"):
            conform(form(swapped), form(torus()))


def test_other_counts_are_stated():
    longer = torus().moved(np.zeros((57, 3)))
    with pytest.raises(InputError, match="57 vertices, not 56"):
        conform(longer, torus())
    with pytest.raises(InputError, match="111 triangles, not 112"):
        conform(Mesh.from_faces(torus().vertices, torus().faces[1:]), torus())


@pytest.mark.parametrize("form", [triangulated, lambda mesh: mesh])
@pytest.mark.parametrize("other_diagonals", [False, True])
def test_loose_triangles_are_renumbered(form, other_diagonals):
    faces = (restarted(torus(), np.random.default_rng(0), False) if other_diagonals else torus()).faces
    loose = loosened(torus().vertices, faces)
    found = conform(loose, form(torus()))
    assert np.array_equal(found.vertices, torus().vertices) and np.array_equal(found.faces, faces)
    loose.vertices[1, 5] += 1
    with pytest.raises(InputError, match="welding does not recover"):
        conform(loose, form(torus()))


@pytest.mark.parametrize("seed", range(5))
def test_components_match_scipy(seed):
    links = np.random.default_rng(seed).integers(300, size=(200, 2))
    expected = csgraph.connected_components(coo_array((np.ones(200), tuple(links.T)), (300, 300)), directed=False)[1]
    assert np.array_equal(np.unique(component_labels(links, 300), return_inverse=True)[1], expected)


def loosened(vertices, faces):
    return Mesh.from_faces(vertices[:, faces.ravel()], np.arange(faces.size).reshape(-1, 3))


def test_coincident_vertices_and_one_other_diagonal():
    mesh = torus()
    mesh.vertices[:, 30] = mesh.vertices[:, 2]
    faces = replace(mesh, corners=np.append(np.roll(mesh.corners[:4], 1), mesh.corners[4:])).faces
    assert np.array_equal(conform(loosened(mesh.vertices, faces), mesh).vertices, mesh.vertices)


def test_triangles_in_blenders_order():
    faces = restarted(torus(), np.random.default_rng(0), False).faces
    loose = loosened(torus().vertices, np.vstack([faces[0::2], faces[1::2]]))
    assert np.array_equal(conform(loose, torus()).vertices, torus().vertices)
