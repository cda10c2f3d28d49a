"""Truncated and garbled copies of every format that is not a mesh. Where there is a checksum, nothing is misread."""

import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import torch

from saga_engine import InputError, cache
from saga_engine.files.checkpoints import read_classifier
from saga_engine.files.datasets import read_dataset
from saga_engine.files.masks import read_mask
from saga_engine.files.meshes import read_mesh, write_mesh
from saga_engine.files.results import read_shift
from saga_engine.files.victim_file import StoredVictim, write_victim
from saga_engine.jobs.inputs import load_victim
from saga_engine.models.mlp import AUTHORS_LAYERS
from saga_engine.models.pointnet import PointNet

FROZEN, CPU = Path(__file__).parents[1] / "frozen", torch.device("cpu")
MESH = read_mesh(FROZEN / "source.ply")
COUNT = MESH.vertex_count
POSES = MESH.vertices + np.random.default_rng(0).normal(0, 0.01, (40, COUNT, 3)).astype(np.float32)
WIDTHS = zip(AUTHORS_LAYERS, (3 * COUNT, 6, 6, 6, 6), (6, 6, 6, 6, 3 * COUNT), strict=True)
STATE = {
    f"{layer}.{part}": torch.from_numpy(np.random.default_rng(0).normal(0, 0.2, shape)).float()
    for layer, inputs, outputs in WIDTHS
    for part, shape in (("weight", (outputs, inputs)), ("bias", outputs))
}


def damaged(whole, trials):
    """Cuts and garbled bytes; half of those are near the ends, where formats keep their structure."""
    random = np.random.default_rng(0)
    yield b""
    for trial in range(trials):
        place = int(random.integers(-400, 400) if trial % 2 else random.integers(len(whole))) % len(whole)
        junk = random.bytes(int(random.integers(1, 4))) if trial % 3 else b"1"
        yield whole[:place] + (b"" if trial % 4 == 0 else junk + whole[place + len(junk) :])


def survey(path, read, trials, exact):
    """Each copy is refused by name, or is read: as the original was if `exact`, and else as finite numbers."""
    whole, expected, refused = path.read_bytes(), read(path), 0
    for data in damaged(whole, trials):
        path.write_bytes(data)
        try:
            found = read(path)
        except InputError as error:
            assert path.name in str(error) and str(error).replace("\n", "").isprintable()
            refused += 1
        else:
            assert np.array_equal(found, expected) if exact else np.isfinite(found).all()
    assert refused >= trials // 4


def answer(path):
    # A copy under a new name, since a victim is kept by its file's size and time.
    copy = shutil.copy(path, path.with_name(f"{len(list(path.parent.iterdir()))}-{path.name}"))
    return load_victim(copy, CPU).model(torch.from_numpy(POSES[:1])).numpy()


def save_victim(path):
    state = {name: values.numpy() for name, values in STATE.items()}
    write_victim(path, StoredVictim("mlp", state, MESH, None, ("a",), (), POSES[:1], np.zeros(1, int), {"steps": 1}))


def save_export(path):
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * COUNT, 6), torch.nn.Linear(6, 3 * COUNT))
    torch.export.save(torch.export.export(module, (torch.zeros(1, COUNT, 3),)), path)


@pytest.mark.parametrize(
    ("name", "save", "trials"),
    [
        ("a.safetensors", save_victim, 200),
        ("a.h5", lambda path: torch.save(STATE, path), 200),
        ("a.pt2", save_export, 24),
    ],
)
def test_victims(tmp_path, name, save, trials):
    save(tmp_path / name)
    survey(tmp_path / name, answer, trials, exact=True)


def test_state_dicts_from_before_torch_had_checksums(tmp_path):
    torch.save(STATE, tmp_path / "a.h5", _use_new_zipfile_serialization=False)
    survey(tmp_path / "a.h5", lambda path: answer(path).shape, 200, exact=True)


def test_classifiers(tmp_path):
    torch.save(PointNet(3).state_dict(), tmp_path / "a.h5")
    survey(tmp_path / "a.h5", lambda path: read_classifier(path, CPU)(torch.from_numpy(POSES[:1])), 24, exact=True)


def test_a_state_dict_with_more_than_the_authors_layout_is_not_cut_down_to_it(tmp_path):
    torch.save(STATE | {"std": torch.ones(3)}, tmp_path / "a.pt")
    with pytest.raises(InputError, match=r"has std, .*path\.py:function"):
        load_victim(tmp_path / "a.pt", CPU)


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.txt", np.savetxt)])
def test_masks(tmp_path, name, save):
    save(tmp_path / name, np.linspace(0, 1, COUNT))
    survey(tmp_path / name, lambda path: read_mask(path, COUNT), 200, exact=False)


def test_a_mask_as_a_spreadsheet_saves_it(tmp_path):
    (tmp_path / "MASK.CSV").write_bytes("\ufeff0\r\n0.5\r\n1\r\n\r\n".encode())
    assert read_mask(tmp_path / "MASK.CSV", 3).tolist() == [0, 0.5, 1]
    (tmp_path / "MASK.CSV").write_text("0\n0,5\n1\n")
    with pytest.raises(InputError, match="0,5"):
        read_mask(tmp_path / "MASK.CSV", 3)


@pytest.mark.parametrize("name", ["result.json", "result.npz", "details.npz"])
def test_results(tmp_path, name):
    folder = shutil.copytree(FROZEN / "result-1", tmp_path / "result")
    survey(folder / name, lambda path: read_shift(path.parent, COUNT), 200, exact=True)


def test_a_result_from_a_newer_version_says_so(tmp_path):
    (tmp_path / "result.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer version"):
        read_shift(tmp_path, COUNT)


def save_dataset(path):
    arrays = {"vertices": POSES, "faces": MESH.faces, "labels": np.arange(40) % 2, "class_names": ["a", "b"]}
    if path.suffix == ".npz":
        (np.savez_compressed if path.stem == "deflated" else np.savez)(path, **arrays)
    elif path.suffix == ".npy":
        np.save(path, POSES)
    elif path.suffix == ".mat":
        scipy.io.savemat(path, {"meshes_noeye": POSES, "f_noeye": MESH.faces + 1})
    else:
        with h5py.File(path, "w") as file:
            file["faces"], file["50002_hips"] = MESH.faces, POSES.transpose(1, 2, 0)


@pytest.mark.parametrize(
    ("name", "trials"), [("a.npz", 200), ("deflated.npz", 200), ("a.npy", 200), ("a.mat", 4), ("a.hdf5", 4)]
)
def test_data_sets(tmp_path, capfd, name, trials):
    def read(path):
        data = read_dataset(path)
        return np.append(data.mesh.vertices, data.labels)

    write_mesh(tmp_path / "template.ply", replace(MESH, colours=None))
    save_dataset(tmp_path / name)
    survey(tmp_path / name, read, trials, exact=name.endswith(".npz"))
    assert capfd.readouterr() == ("", "")


def test_a_damaged_cache_entry_is_computed_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SAGA_CACHE", str(tmp_path))
    arrays = {"first": np.arange(3000.0), "second": np.arange(9000.0).reshape(-1, 3)}
    cache.cached_arrays("test", (), lambda: arrays)
    [path] = tmp_path.iterdir()
    whole = path.read_bytes()
    shorter = whole.replace(b"(3000, 3)", b"(1000, 3)")
    # A comment that swallows the rest of the archive's directory.
    place = whole.index(b"PK\1\2") + 32
    for data in (shorter, whole[:place] + b"\xff" + whole[place + 1 :], *damaged(whole, 300)):
        path.write_bytes(data)
        np.testing.assert_equal(cache.cached_arrays("test", (), lambda: arrays), arrays)
        assert cache.read_entry(path) is not None
