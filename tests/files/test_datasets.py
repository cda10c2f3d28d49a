import tracemalloc
from collections import Counter
from dataclasses import replace

import h5py
import numpy as np
import pytest
import scipy.io

from saga_engine.errors import InputError
from saga_engine.files.datasets import published, read_dataset
from saga_engine.files.meshes import write_mesh
from saga_engine.geometry.mesh import Mesh

FACES = np.array([[i, i + 1, i + 2] for i in range(8)])


def shapes(count, vertices=10):
    return np.random.default_rng(0).random((count, vertices, 3), np.float32)


def save(folder, names, poses=None, faces=FACES):
    poses = shapes(len(names)) if poses is None else poses
    for name, pose in zip(names, poses, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_mesh(folder / name, Mesh.from_faces(pose, faces))
    return poses


def test_class_folders_in_mixed_formats_among_clutter(tmp_path):
    poses = save(tmp_path, ["a/smile/1.obj", "a/wink/1.PLY", "bär/1.stl", "bär/2.glb", "bär/3.off"])
    for name in ("a/._1.obj", "a/1.mtl", ".git/1.obj", "__MACOSX/a/1.obj", "README.txt", "template.obj"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("no mesh")
    data = read_dataset(tmp_path)
    assert np.array_equal(data.mesh.vertices, poses) and np.array_equal(data.mesh.faces, FACES)
    assert (data.class_names, data.labels.tolist(), set(data.split)) == (("a", "bär"), [0, 0, 1, 1, 1], {"train"})


def test_flat_and_split_folders(tmp_path):
    save(tmp_path / "flat", [f"{i:02}.obj" for i in range(20)])
    data = read_dataset(tmp_path / "flat")
    assert len(data.class_names) == 1 and Counter(data.split) == {"train": 16, "val": 2, "test": 2}
    save(tmp_path / "split", ["test/a/1.obj", "train/a/1.obj", "train/b/1.obj"])
    data = read_dataset(tmp_path / "split")
    assert (data.labels.tolist(), data.split.tolist()) == ([0, 0, 1], ["test", "train", "train"])


def test_sequences_are_held_out_whole(tmp_path):
    save(
        tmp_path,
        [f"{person}/take {take:02}/{frame}.off" for person in "ab" for take in range(12) for frame in range(3)],
    )
    takes = read_dataset(tmp_path).split.reshape(24, 3)
    assert (takes == takes[:, :1]).all() and Counter(takes[:, 0]) == {"train": 20, "val": 2, "test": 2}


def test_a_file_in_other_units_is_named(tmp_path):
    save(tmp_path, ["1.obj", "2.obj", "3.obj"], shapes(3) * [[[1]], [[100]], [[2]]])
    with pytest.raises(InputError, match=r"(?s)1 of its 3 meshes are in other units.*2\.obj"):
        read_dataset(tmp_path)


def test_a_class_is_called_as_it_is_typed_however_macos_stores_it(tmp_path):
    save(tmp_path, ["ba\u0308r/1.obj"])
    assert read_dataset(tmp_path).class_names == ("b\xe4r",)


def test_odd_files_are_named_before_the_others_are_read(tmp_path):
    save(tmp_path, [f"{i}.ply" for i in range(1, 200)])
    save(tmp_path, ["0.ply", "z.obj"], shapes(2, 9), FACES[:-1])
    read = []
    with pytest.raises(InputError, match=r"(?s)2 of its 201.*0\.ply does not .*9 vertices, not 10.*z\.obj does not"):
        read_dataset(tmp_path, progress=lambda stage, fraction: read.append(fraction * stage.startswith("Reading")))
    assert max(read) == 0


def test_a_reordered_file_is_named(tmp_path):
    save(tmp_path, ["1.obj", "2.obj"])
    save(tmp_path, ["3.obj"], faces=np.random.default_rng(0).permutation(10)[FACES])
    with pytest.raises(InputError, match=r"3\.obj does not correspond.*vertex order"):
        read_dataset(tmp_path)


def test_a_template_drops_the_eyeballs_of_raw_coma(tmp_path):
    poses = save(tmp_path / "raw", ["s/e/1.ply", "s/e/2.ply"], shapes(2, 13), np.vstack([[[10, 11, 12]], FACES]))
    save(tmp_path, ["head.obj"])
    assert np.array_equal(read_dataset(tmp_path / "raw", tmp_path / "head.obj").mesh.vertices, poses[:, :10])


@pytest.mark.parametrize(
    ("extra", "names", "labels"),
    [
        ({}, ("shapes",), [0, 0, 0]),
        ({"labels": [10, -2, 10]}, ("-2", "10"), [1, 0, 1]),
        ({"labels": [b"b", b"a", b"b"]}, ("a", "b"), [1, 0, 1]),
        ({"labels": ["b", "a", "b"], "class_names": ["b", "a"]}, ("b", "a"), [0, 1, 0]),
        ({"labels": [[2.0], [1.0], [2.0]], "class_names": ["x", "y"]}, ("x", "y"), [1, 0, 1]),
    ],
)
def test_npz_labels(tmp_path, extra, names, labels):
    np.savez(tmp_path / "a.npz", vertices=shapes(3), faces=FACES, split=["train", "Validation", "test"], **extra)
    data = read_dataset(tmp_path / "a.npz")
    assert (data.class_names, data.labels.tolist(), data.split.tolist()) == (names, labels, ["train", "val", "test"])


@pytest.mark.parametrize(
    ("extra", "cause"),
    [({"labels": [0, 1]}, "3 shapes but 2"), ({"labels": [0.5] * 3}, "whole"), ({"split": [0, 1, 2]}, "only train")],
)
def test_bad_npz_labels(tmp_path, extra, cause):
    np.savez(tmp_path / "a.npz", vertices=shapes(3), faces=FACES, **extra)
    with pytest.raises(InputError, match=cause):
        read_dataset(tmp_path / "a.npz")


def test_every_class_keeps_training_shapes(tmp_path):
    labels = np.random.default_rng(0).permutation(np.arange(30).repeat(np.arange(1, 31)))
    np.savez(tmp_path / "a.npz", vertices=shapes(len(labels)), faces=FACES, labels=labels)
    data = read_dataset(tmp_path / "a.npz")
    assert (np.bincount(labels[data.split == "train"]) >= 0.6 * np.bincount(labels)).all()
    assert set(labels[data.split == "val"]) == set(labels[data.split == "test"]) == set(range(4, 30))


def test_npy_files(tmp_path):
    np.save(tmp_path / "train.npy", shapes(25)[:20].astype(float))
    np.save(tmp_path / "test.npy", shapes(25)[20:])
    with pytest.raises(InputError, match="--template"):
        read_dataset(tmp_path / "test.npy")
    save(tmp_path, ["template.obj"])
    data = read_dataset(tmp_path)
    assert np.array_equal(data.mesh.vertices, shapes(25))
    assert data.split.tolist() == ["train"] * 18 + ["val"] * 2 + ["test"] * 5
    save(tmp_path, ["other.obj"], shapes(1, 11))
    with pytest.raises(InputError, match=r"10 vertices, but .*other\.obj has 11"):
        read_dataset(tmp_path / "test.npy", tmp_path / "other.obj")


@pytest.mark.parametrize("layout", ["folder", "a.npz", "a.npy"])
def test_peak_memory_is_under_twice_the_float32_size(tmp_path, layout):
    poses = shapes(200, 2000)
    save(tmp_path, ["template.ply"], poses[:1])
    save(tmp_path / "folder", [f"{i}.ply" for i in range(200)], poses)
    np.savez(tmp_path / "a.npz", vertices=poses.astype(float), faces=FACES)
    np.save(tmp_path / "a.npy", poses.astype(float))
    tracemalloc.start()
    try:
        assert read_dataset(tmp_path / layout).mesh.vertices.shape == poses.shape
        assert tracemalloc.get_traced_memory()[1] < 1.5 * poses.nbytes
    finally:
        tracemalloc.stop()


def save_mat(path, poses, hdf5):
    arrays = {"meshes_noeye": poses.astype(float), "f_noeye": FACES + 1.0}
    if not hdf5:
        return scipy.io.savemat(path, arrays)
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array.T, compression="gzip", compression_opts=1)
    return None


@pytest.mark.parametrize("hdf5", [False, True])
def test_coma_fem_has_the_authors_identities_and_split(tmp_path, hdf5):
    poses = shapes(published.COMA_SHAPES)
    save_mat(tmp_path / "coma_FEM.mat", poses, hdf5)
    data = read_dataset(tmp_path / "coma_FEM.mat")
    assert np.array_equal(data.mesh.faces, FACES)
    assert np.array_equal(data.mesh.vertices, np.delete(poses, published.COMA_OUTLIERS + published.COMA_SINGULAR, 0))
    assert Counter(data.split) == {"train": 8325, "val": 926, "test": 11178}
    starts = np.searchsorted(data.labels[data.split == "test"][::8], range(12))
    assert starts.tolist() == [0, 74, 174, 265, 404, 540, 620, 735, 838, 953, 1049, 1156]


@pytest.mark.parametrize("hdf5", [False, True])
def test_damaged_mat_files(tmp_path, capfd, hdf5):
    save_mat(path := tmp_path / "a.mat", shapes(20), hdf5)
    data = path.read_bytes()
    for damaged in (data[: len(data) // 2], data[:130] + np.random.default_rng(0).bytes(900) + data[1030:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"a\.mat: "):
            read_dataset(path)
    assert capfd.readouterr() == ("", "")


def test_dfaust(tmp_path):
    poses = shapes(5)
    for sex, name, part in (("f", "50004_hips", poses[:2]), ("m", "50002_one_leg_jump", poses[2:])):
        with h5py.File(tmp_path / f"registrations_{sex}.hdf5", "w") as file:
            file["faces"], file[name] = FACES, part.transpose(1, 2, 0)
    data = read_dataset(tmp_path)
    assert np.array_equal(data.mesh.vertices, poses)
    assert (data.class_names, data.labels.tolist()) == (("50002", "50004"), [1, 1, 0, 0, 0])
    with h5py.File(tmp_path / "registrations_m.hdf5", "a") as file:
        file.create_dataset("50007_lie", (10, 3, 900_000), "f4")
    with pytest.raises(InputError, match="does not hold it"):
        read_dataset(tmp_path)


def test_faust(tmp_path):
    poses = save(tmp_path, [f"training/registrations/tr_reg_{i:03}.ply" for i in range(100)])
    save(tmp_path, ["training/scans/tr_scan_000.ply"], shapes(1, 30))
    data = read_dataset(tmp_path)
    assert np.array_equal(data.mesh.vertices, poses) and data.labels.tolist() == [i // 10 for i in range(100)]
    assert data.split.tolist() == ["train"] * 80 + ["test"] * 20


def test_smal(tmp_path):
    poses = save(tmp_path, ["x_test_horse_1.ply", "x_train_cat_10.ply", "x_train_cat_2.ply", "x_val_dog_1.ply"])
    data = read_dataset(tmp_path)
    x, y, z = (poses - poses.mean(1, keepdims=True)).transpose(2, 0, 1)
    assert np.allclose(data.mesh.vertices, np.stack([x, z, -y], -1), atol=1e-6)
    assert (data.labels.tolist(), data.split.tolist()) == ([4, 0, 0, 2], ["test", "train", "train", "val"])


def test_polygons_and_uvs_are_kept(tmp_path):
    mesh = replace(Mesh.from_faces(shapes(3, 4), np.array([[0, 1, 2, 3]])), uvs=shapes(1)[0, :4, :2])
    write_mesh(tmp_path / "a.npz", mesh)
    data = read_dataset(tmp_path / "a.npz")
    assert data.mesh.sizes.tolist() == [4] and np.array_equal(data.mesh.uvs, mesh.uvs)
