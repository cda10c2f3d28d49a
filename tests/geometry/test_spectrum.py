import igl
import numpy as np
import pytest
import scipy.linalg
import torch

from saga_engine.cache import cache_folder
from saga_engine.errors import InputError
from saga_engine.geometry import spectrum
from saga_engine.geometry.cleaning import clean_mesh
from saga_engine.geometry.laplacian import cotangent_laplacian
from saga_engine.geometry.shared_basis import mixed_basis


def basis_of(vertices, faces, count):
    shape = torch.from_numpy(vertices).float()
    mesh = clean_mesh(shape[None], faces)
    return spectrum.eigenbasis(shape, mesh, count).double().numpy(), *cotangent_laplacian(shape, mesh.surface)


@pytest.mark.parametrize("count", [40, 300], ids=["iterative", "dense"])
@pytest.mark.parametrize("scale", [1, 1000])
def test_the_basis_is_the_lowest_mass_orthonormal_eigenvectors(blobs, count, scale):
    basis, stiffness, mass = basis_of(scale * blobs.mesh.poses[0], blobs.mesh.faces, count)
    exact = scipy.linalg.eigvalsh(stiffness.toarray(), np.diag(mass))[:count]
    np.testing.assert_allclose(basis.T @ (mass[:, None] * basis), np.eye(count), atol=1e-5)
    np.testing.assert_allclose(basis.T @ stiffness @ basis, np.diag(exact), atol=1e-5 * exact[-1])


def test_repeated_eigenvalues_of_two_spheres_are_all_found():
    points, faces = igl.upsample(*igl.icosahedron(), 3)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    basis, stiffness, _ = basis_of(np.r_[points, points + 3], np.r_[faces, faces + len(points)], 18)
    np.testing.assert_allclose(np.diag(basis.T @ stiffness @ basis), np.repeat([0, 2, 6], [2, 6, 10]), atol=0.06)


def test_the_cache_goes_by_content_and_survives_damage(blobs, monkeypatch, tmp_path):
    monkeypatch.setenv("SAGA_CACHE", str(tmp_path))
    first = basis_of(blobs.mesh.poses[0], blobs.mesh.faces, 12)[0]
    with monkeypatch.context() as patch:
        patch.delattr(spectrum, "_lowest_eigenvectors")
        np.testing.assert_array_equal(basis_of(blobs.mesh.poses[0].copy(), blobs.mesh.faces, 12)[0], first)
    (entry,) = cache_folder().iterdir()
    whole = entry.read_bytes()
    for damaged in (b"", whole[:900], whole[:900] + b"\xff" * 9 + whole[909:]):
        entry.write_bytes(damaged)
        np.testing.assert_allclose(basis_of(blobs.mesh.poses[0], blobs.mesh.faces, 12)[0], first, atol=1e-5)
    assert not np.allclose(basis_of(blobs.mesh.poses[50], blobs.mesh.faces, 12)[0], first)


def test_a_basis_past_the_limit_is_refused(blobs, monkeypatch):
    monkeypatch.setattr(spectrum, "MAX_BASIS_ENTRIES", 1000)
    with pytest.raises(InputError, match="stealth"):
        basis_of(blobs.mesh.poses[0], blobs.mesh.faces, 12)


def test_the_learned_mixture_represents_its_shapes_better_than_the_first_basis(blobs):
    shapes = torch.from_numpy(blobs.mesh.poses[::40]).double() * 100
    mesh = clean_mesh(shapes, blobs.mesh.faces)

    def error(basis):
        return (shapes - basis @ spectrum.coefficients(basis, shapes)).square().mean()

    assert error(mixed_basis(shapes, mesh, 60)) < error(spectrum.eigenbasis(shapes[0], mesh, 60))
