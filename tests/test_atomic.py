from pathlib import Path

import numpy as np
import pytest

from saga_engine import InputError, Mesh, read_mesh, write_mesh
from saga_engine.atomic import atomic_file, atomic_folder

NAMES = ("a", "b", "c")


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


@pytest.mark.parametrize("failure", [KeyboardInterrupt, PermissionError])
@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("at", range(4))
def test_a_result_is_never_half_replaced(tmp_path, monkeypatch, failure, after, at):
    earlier = {"a": "old", "b": "old", "mine": "kept"}
    for name, text in earlier.items():
        (tmp_path / name).write_text(text)
    rename, moves = Path.rename, []

    def unreliable(source, target):
        moves.append(source)
        if after or len(moves) != at + 1:
            rename(source, target)
        if len(moves) == at + 1:
            raise failure(13, "In use")

    monkeypatch.setattr(Path, "rename", unreliable)
    with pytest.raises(failure), atomic_folder(tmp_path, NAMES, overwrite=True) as folder:
        for name in ("a", "c"):
            (folder / name).write_text("new")
    assert contents(tmp_path) == earlier


def test_what_another_run_has_written_meanwhile_stays(tmp_path):
    with pytest.raises(InputError, match="holds a already"), atomic_folder(tmp_path, NAMES, overwrite=False) as folder:
        (folder / "a").write_text("ours")
        (tmp_path / "a").write_text("theirs")
    with pytest.raises(InputError, match="exists already"), atomic_file(tmp_path / "b", overwrite=False) as draft:
        draft.write_text("ours")
        (tmp_path / "b").write_text("theirs")
    assert contents(tmp_path) == {"a": "theirs", "b": "theirs"}


def test_a_new_folder_has_the_usual_permissions(tmp_path):
    (tmp_path / "plain").mkdir()
    with atomic_folder(tmp_path / "deep" / "er", NAMES, overwrite=False) as folder:
        (folder / "a").write_text("new")
    assert (tmp_path / "deep" / "er").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_python_replaces_a_mesh_file_only_when_asked(tmp_path):
    first, second = (Mesh.from_faces(size * np.eye(3), [[0, 1, 2]]) for size in (1, 2))
    write_mesh(tmp_path / "a.obj", first)
    with pytest.raises(InputError, match="exists already"):
        write_mesh(tmp_path / "a.obj", second)
    assert read_mesh(tmp_path / "a.obj").vertices.max() == 1
    write_mesh(tmp_path / "a.obj", second, overwrite=True)
    assert read_mesh(tmp_path / "a.obj").vertices.max() == 2 and len(list(tmp_path.iterdir())) == 1
