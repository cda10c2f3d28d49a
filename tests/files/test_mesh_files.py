import csv
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from saga_engine import jobs
from saga_engine.errors import InputError
from saga_engine.files.meshes import MESH_SUFFIXES, read_mesh, write_mesh
from saga_engine.geometry.mesh import Mesh
from saga_engine.geometry.topology import conform
from saga_engine.jobs.requests.look_up import InspectRequest

PYRAMID = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 0.5 0.5 1\nf 4 3 2 1\nf 1 2 5\nf 2 3 5\nf 3 4 5\nf 4 1 5\n"
CORNERS = [3, 2, 1, 0, 0, 1, 4, 1, 2, 4, 2, 3, 4, 3, 0, 4]


def pyramid(seed=0):
    random = np.random.default_rng(seed)
    vertices = (random.normal(size=(5, 3)) * 10.0 ** random.integers(-9, 9)).astype(np.float32)
    uvs, colours = random.random((16, 2), np.float32), random.random((5, 3), np.float32)
    return Mesh(vertices, np.array(CORNERS), np.array([4, 3, 3, 3, 3]), uvs, colours)


def read_bytes(path, data):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_mesh(path)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("suffix", MESH_SUFFIXES)
def test_round_trip(tmp_path, suffix, seed):
    mesh, path = pyramid(seed), tmp_path / f"größe 形{suffix.upper()}"
    write_mesh(path, mesh)
    back = conform(read_mesh(path), mesh)
    assert back.name == str(path) and back.vertices.dtype == np.float32
    assert np.array_equal(back.vertices, mesh.vertices) and np.array_equal(back.faces, mesh.faces)
    if suffix != ".stl":
        assert np.allclose(back.colours, mesh.colours, atol=0.002)
    if suffix not in (".stl", ".off"):
        assert np.allclose(back.uvs[back.triangle_corners], mesh.uvs[mesh.triangle_corners], atol=1e-7)
    if suffix in (".obj", ".ply", ".off", ".npz"):
        assert read_mesh(path).vertex_count == 5 and np.array_equal(back.sizes, mesh.sizes)


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".off", ".stl", ".glb", ".gltf"])
def test_trimesh_reads_ours_and_we_read_trimeshs(tmp_path, suffix):
    import trimesh

    mesh, path = (
        Mesh.from_faces(pyramid(1).vertices / pyramid(1).vertices.max(), pyramid().faces),
        tmp_path / f"a{suffix}",
    )
    write_mesh(path, mesh)
    theirs = trimesh.load(path, process=False, force="mesh")
    assert np.allclose(theirs.triangles, mesh.vertices[mesh.faces])
    theirs.export(path)
    assert np.allclose(conform(read_mesh(path), mesh).vertices, mesh.vertices, atol=1e-6)


@pytest.mark.parametrize(("text", "order"), [(True, "="), (False, "<"), (False, ">")])
def test_plyfile_reads_ours_and_we_read_plyfiles(tmp_path, text, order):
    import plyfile

    mesh = pyramid()
    write_mesh(tmp_path / "a.ply", mesh)
    theirs = plyfile.PlyData.read(tmp_path / "a.ply")
    plyfile.PlyData(theirs.elements[::-1], text=text, byte_order=order).write(tmp_path / "b.ply")
    back = read_mesh(tmp_path / "b.ply")
    assert np.array_equal(back.vertices, mesh.vertices) and back.corners.tolist() == CORNERS
    assert np.array_equal(back.uvs, mesh.uvs) and np.allclose(back.colours, mesh.colours, atol=0.002)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PYRAMID.replace("\n", "\r\n"),
        PYRAMID.replace("\n", "\r").replace(" ", "\t"),
        PYRAMID.replace("\n", " # größe\n\n  ").replace(" ", "  ").rstrip(),
        "# from C:\\meshes\\\n" + PYRAMID.replace("f 4 3 2 1", "usemtl a\nf 4 3 \\\n2 1\ng b"),
        PYRAMID.replace("f 4 3 2 1", "f -2 -3 -4 -5"),
        PYRAMID.replace("v 0.5 0.5 1\nf 4 3 2 1", "f -1 -2 -3 -4\nv 5e-1 +.5 1. 1"),
        PYRAMID.replace("f 1 2 5", "vn 0 0 1\nf 1//1 2//1 5//1").replace("f 2 3 5", "f 2/2 3/3 5/5"),
    ],
)
def test_obj_as_people_save_it(tmp_path, text):
    mesh = read_bytes(tmp_path / "a.obj", text)
    assert mesh.vertices.tolist() == [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0.5, 0.5, 1]]
    assert mesh.corners.tolist() == CORNERS and mesh.sizes.tolist() == [4, 3, 3, 3, 3]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.obj", PYRAMID.replace("0.5 1", "nan 1"), "vertex 4 .* not finite"),
        ("a.obj", PYRAMID.replace("0.5 1", "1e39 1"), "not finite"),
        ("a.obj", PYRAMID.replace("0.5", "0,5"), "0,5"),
        ("a.obj", PYRAMID + "f 1 2 6\n", "out of range"),
        ("a.obj", PYRAMID + "f 1 2 -6\n", "out of range"),
        ("a.obj", PYRAMID + "f 0 1 2\n", "counts from 1"),
        ("a.obj", PYRAMID + "f 1 2", "2 corners"),
        ("a.obj", PYRAMID + "f 1//1 2//1 3", "cut short"),
        ("a.obj", PYRAMID.encode("utf-16"), "UTF-16"),
        ("a.obj", "v 0 0 0\n", "no faces"),
        ("a.obj", "", "empty"),
        ("a.ply", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        ("a.fbx", "x", "no mesh format"),
    ],
)
def test_bad_files_are_named_with_the_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_bytes(tmp_path / name, text)


def test_missing_files_folders_and_pickles(tmp_path):
    np.savez(tmp_path / "a.npz", vertices=np.zeros((3, 3), object), faces=[[0, 1, 2]])
    for path, cause in ((tmp_path / "b.obj", "no such file"), (tmp_path, "folder"), (tmp_path / "a.npz", "pickled")):
        with pytest.raises(InputError, match=cause):
            read_mesh(path)


@pytest.mark.parametrize("stored", [np.asfortranarray, lambda array: array.astype(">f8")])
def test_npz_poses_in_any_layout(tmp_path, stored):
    poses = np.random.default_rng(0).random((5000, 5, 3), np.float32)
    np.savez_compressed(tmp_path / "a.npz", vertices=stored(poses), faces=pyramid().faces.astype(float))
    mesh = read_mesh(tmp_path / "a.npz")
    assert np.array_equal(mesh.vertices, poses) and np.array_equal(mesh.faces, pyramid().faces)
    with pytest.raises(InputError, match="one shape"):
        write_mesh(tmp_path / "a.obj", mesh)


def test_gltf_nodes_are_applied(tmp_path):
    mesh, path = (
        replace(pyramid(), vertices=read_bytes(tmp_path / "a.obj", PYRAMID).vertices, uvs=None),
        tmp_path / "a.gltf",
    )
    write_mesh(path, mesh)
    quarter_turn = [0, 0, 0.5**0.5, 0.5**0.5]
    nodes = [{"translation": [0, 0, 5], "rotation": quarter_turn, "children": [1]}, {"mesh": 0, "scale": [2, 1, 1]}]
    back = read_bytes(path, json.dumps(json.loads(path.read_text()) | {"nodes": nodes}))
    x, y, z = mesh.vertices.T
    assert np.allclose(back.vertices, np.stack([-y, 2 * x, z + 5], axis=1), atol=1e-6)


def test_public_files_have_their_own_counts(test_data):
    with (test_data / "meshes/SOURCES.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["declared_polygons"]]
    assert len(rows) > 30
    for row in rows:
        request = InspectRequest(file=test_data / "meshes" / row["file"])
        if row["file"] == "fairing_cross_binary.off":
            with pytest.raises(InputError, match="binary OFF"):
                jobs.run(request)
            continue
        found = jobs.run(request)
        facts = dict(fact.split("=", 1) for fact in row["measured"].split("; "))
        assert found["vertices"] == int(row["declared_vertices"] or facts["vertices_after_exact_weld"]), row
        assert found["polygons"] == int(row["declared_polygons"]), row
        if "components" in facts:
            assert found["components"] == int(facts["components"]), row
            assert found["boundary_edges"] == int(facts.get("boundary_edges", 0)), row
            assert found["non_manifold_edges"] == int(facts.get("nonmanifold_edges", 0)), row
            assert found["unreferenced_vertices"] == int(facts.get("unreferenced", 0)), row
            assert found["duplicate_vertices"] == int(facts.get("duplicate_positions", 0)), row
            assert found["zero_area_triangles"] == int(facts.get("zero_area_tris", 0)), row


def test_inspect_counts_without_torch(tmp_path):
    (tmp_path / "a.obj").write_text(PYRAMID.replace("f 4 3 2 1", "v 0 0 0"))
    code = (
        "import json, sys, pathlib, saga_engine.files.datasets, saga_engine.jobs.inspect as job;"
        "found = job.run(job.InspectRequest(file=pathlib.Path(sys.argv[1])), None);"
        "assert not {'torch', 'scipy', 'h5py'} & set(sys.modules); print(json.dumps(found))"
    )
    found = json.loads(subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.obj"]))
    assert (found["vertices"], found["triangles"], found["components"], found["boundary_edges"]) == (6, 4, 1, 4)
    assert (found["unreferenced_vertices"], found["duplicate_vertices"], found["size_z"]) == (1, 1, 1)
