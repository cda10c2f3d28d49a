import numpy as np
import pytest
import trimesh
from PIL import Image

from saga_engine.errors import InputError
from saga_engine.files.meshes import read_mesh
from saga_engine.jobs.meshadv.case_files import CaseFiles
from saga_engine.jobs.requests.meshadv import MeshAdvRequest

SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nmtllib my paints.mtl\n"
FACES = "usemtl first\nf 1/1 2/1 3/1\nusemtl second one\nf 1/1 3/1 4/1\n"


def read(path, **options):
    return CaseFiles.read(MeshAdvRequest(mesh=path, out=path.parent, **options))


@pytest.fixture
def square(tmp_path):
    def written(first, second=None):
        library = f"newmtl unused\nmap_Kd gone.png\nnewmtl first\n{first}\nnewmtl second one\n\t{second or first}\n"
        (tmp_path / "my paints.mtl").write_text(library, newline="\r\n")
        (tmp_path / "square.obj").write_text(SQUARE + FACES, newline="\r\n")
        return tmp_path / "square.obj"

    (tmp_path / "maps").mkdir()
    for name in ("blue paint.png", "maps/blue.png"):
        Image.new("RGB", (4, 2), (0, 51, 255)).save(tmp_path / name)
    return written


def test_each_face_gets_the_colour_of_its_material(square):
    mesh = read(path := square("Kd 1 0 0", "Kd 0 0.21404 0")).mesh
    assert np.array_equal(mesh.vertices[mesh.faces], read_mesh(path).vertices[read_mesh(path).faces])
    assert mesh.colours[mesh.faces] == pytest.approx(np.array([[[1, 0, 0]] * 3, [[0, 0.5, 0]] * 3]), abs=1e-4)
    with pytest.raises(InputError, match="several colours but no image"):
        read(path, perturb="texture", colours="image")
    assert read(path, materials="ignore").mesh.colours is None
    path.with_name("my paints.mtl").unlink()
    assert read(path).mesh.colours is None


@pytest.mark.parametrize("name", ["blue paint.png", r"maps\blue.png", r"C:\Users\someone\blue paint.png"])
def test_an_image_is_found_as_exporters_name_it(square, name):
    texture = read(square(f"Kd 0.8 0.8 0.8\nmap_Kd {name}")).texture
    assert texture[0, :, 0, 0].tolist() == pytest.approx([0, 0.2, 1], abs=1e-4)


def test_materials_that_cannot_be_shown_are_refused(square, tmp_path):
    for materials, cause in (
        (("map_Kd gone.png",), "is not in its folder"),
        (("map_Kd maps/blue.png", "Kd 1 0 0"), "several materials"),
        (("map_Kd -s 2 2 1 maps/blue.png",), "by options"),
        (("Kd red",), "its materials"),
    ):
        with pytest.raises(InputError, match=cause):
            read(square(*materials))
        assert read(square(*materials), texture=tmp_path / "blue paint.png").texture is not None


def test_a_glb_file_is_attacked_with_its_embedded_image(attack, pebble, tmp_path):
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.new("RGB", (8, 8), (255, 0, 0)))
    pebble.visual = trimesh.visual.TextureVisuals(pebble.vertices[:, :2] / 100, material)
    pebble.export(tmp_path / "red.glb")
    result = attack(mesh=tmp_path / "red.glb", steps=1)
    assert result["before"][0]["label"] == "red"
    assert read(tmp_path / "out" / "adversarial.obj").texture[0, :, 0, 0].tolist() == pytest.approx([1, 0, 0], abs=1e-4)
