import io
import json
import tracemalloc
import zipfile

import numpy as np
import pytest

from saga_engine.errors import InputError
from saga_engine.files.limits import MAX_MESH_FILE_BYTES
from saga_engine.files.meshes import MESH_SUFFIXES, read_mesh, write_mesh
from saga_engine.geometry.mesh import Mesh

pytestmark = pytest.mark.filterwarnings("error")
KINDS = [*MESH_SUFFIXES, "text.ply", "text.stl"]


def sample(folder, kind):
    random, path = np.random.default_rng(0), folder / f"a{kind}"
    corners, sizes = np.array([3, 2, 1, 0, 0, 1, 4, 1, 2, 4, 2, 3, 4, 3, 0, 4]), np.array([4, 3, 3, 3, 3])
    vertices, uvs, colours = (random.random(shape, np.float32) for shape in ((5, 3), (16, 2), (5, 3)))
    mesh = Mesh(vertices, corners, sizes, uvs, colours)
    write_mesh(path, mesh)
    if kind == "text.ply":
        import plyfile

        plyfile.PlyData(plyfile.PlyData.read(path, mmap=False).elements, text=True).write(path)
    if kind == "text.stl":
        import trimesh

        trimesh.Trimesh(vertices, mesh.faces, process=False).export(path, "stl_ascii")
    return path


def attempt(path, data):
    path.write_bytes(data)
    try:
        mesh = read_mesh(path)
    except InputError as error:
        assert str(error).startswith(str(path)) and str(error).isprintable()
        return None
    assert np.isfinite(mesh.vertices).all() and 0 <= mesh.faces.min() <= mesh.faces.max() < mesh.vertex_count
    return mesh


@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_file_is_never_a_smaller_mesh(tmp_path, kind):
    path = sample(tmp_path, kind)
    whole, data = read_mesh(path), path.read_bytes()
    for size in range(0, len(data), 1 + len(data) // 400):
        # OBJ declares no counts.
        if (mesh := attempt(path, data[:size])) and kind != ".obj":
            assert np.array_equal(mesh.vertices, whole.vertices) and np.array_equal(mesh.faces, whole.faces)


@pytest.mark.parametrize("kind", KINDS)
def test_a_garbled_file_gives_a_sound_mesh_or_a_message(tmp_path, capfd, kind):
    path, random = sample(tmp_path, kind), np.random.default_rng(1)
    data = path.read_bytes()
    junk = [b"", b"-", b"9" * 11, b"9" * 30, b"\xff" * 4, b"\n", b" ", b"/", b"0", b"nan", b"1e99", b"\x1b", b"\x1c"]
    refused = 0
    for _ in range(400):
        garbled = bytearray(data)
        for place in random.integers(len(data) - 20, size=random.integers(1, 4)) + random.integers(20):
            piece = junk[random.integers(len(junk))] if random.random() < 0.6 else random.bytes(1)
            garbled[place : place + (len(piece) if random.random() < 0.6 else random.integers(6))] = piece
        refused += attempt(path, garbled) is None
    assert refused > 100 and capfd.readouterr() == ("", "")


def lying_npz(shape):
    header, data = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("vertices.npy", header.getvalue() + bytes(36))
    return data.getvalue()


def ply(encoding, vertices, faces, body):
    header = f"ply\nformat {encoding} 1.0\nelement vertex {vertices}\n" + "".join(
        f"property float {x}\n" for x in "xyz"
    )
    return f"{header}element face {faces}\nproperty list uint int vertex_indices\nend_header\n".encode() + body


LIES = [
    (".ply", ply("ascii", 10**12, 1, b"0 0 0\n"), "limit"),
    (".ply", ply("ascii", 4_000_000, 1, b"0 0 0\n"), "cut short"),
    (".ply", ply("ascii", 1, 1, b"0 0 0\n4000000000 0 0 0\n"), "cut short"),
    (".ply", ply("binary_big_endian", 3, 9_000_000, bytes(60)), "cut short"),
    (".ply", ply("binary_big_endian", 3, 1, bytes(36) + b"\xff" * 16), "cut short"),
    (".ply", ply("binary_big_endian", 3, 1, bytes(39) + b"\3" + b"\1" * 28), "more than"),
    (".off", b"OFF\n99999999999 1 0\n", "limit"),
    (".off", b"OFF\n4000000 1 0\n0 0 0\n", "cut short"),
    (".stl", bytes(80) + (9_000_000).to_bytes(4, "little") + bytes(50), "cut short"),
    (".npz", lying_npz((1000, 1_000_000, 3)), "does not hold"),
]


@pytest.mark.parametrize(("suffix", "data", "cause"), LIES, ids=range(len(LIES)))
def test_lies_cost_no_memory(tmp_path, suffix, data, cause):
    (path := tmp_path / f"a{suffix}").write_bytes(data)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            read_mesh(path)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "a.obj").open("wb") as file:
        file.truncate(MAX_MESH_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit is 1 GiB"):
        read_mesh(tmp_path / "a.obj")
    (tmp_path / "a.obj").unlink()


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("buffers", {"uri": "../outside.bin"}, "outside its folder"),
        ("buffers", {"uri": "%2e%2e/outside.bin"}, "outside its folder"),
        ("buffers", {"uri": "{outside}"}, "outside its folder"),
        ("buffers", {"uri": "file://{outside}"}, "outside its folder"),
        ("buffers", {"uri": "gone.bin"}, "missing"),
        ("accessors", {"count": 4_000_000}, "does not hold"),
        ("accessors", {"count": 10**12}, "limit"),
        ("nodes", {"children": [0]}, "tree"),
    ],
)
def test_gltf_guards(tmp_path, kind, change, cause):
    (tmp_path / "outside.bin").write_bytes(bytes(1000))
    (tmp_path / "model").mkdir()
    path = sample(tmp_path / "model", ".gltf")
    tree = json.loads(path.read_text())
    for item in tree[kind]:
        item.update(change)
    path.write_text(json.dumps(tree).replace("{outside}", (tmp_path / "outside.bin").as_posix()))
    with pytest.raises(InputError, match=cause):
        read_mesh(path)
