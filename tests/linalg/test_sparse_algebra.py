import numpy as np
import pytest
import scipy.sparse as sp
import torch

from saga_engine.geometry.surface import Surface
from saga_engine.linalg.cholesky import SparseCholesky
from saga_engine.linalg.dense_map import BlockMap
from saga_engine.linalg.sparse_map import SparseMap

CPU = torch.device("cpu")


@pytest.mark.parametrize("shape", [(9, 1), (9, 4), (3, 9, 1), (3, 9, 5)])
def test_a_sparse_map_and_its_gradient_equal_the_dense_product(shape):
    matrix = sp.random(7, 9, 0.2, random_state=0)
    dense = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(SparseMap(matrix)(dense), torch.from_numpy(matrix.toarray()) @ dense)
    assert torch.autograd.gradcheck(SparseMap(matrix), dense)


@pytest.mark.parametrize("planes", [1, 3])
@pytest.mark.parametrize("columns", [1, 3, 20])
@pytest.mark.parametrize("layout", ["mesh", "two parts", "one point"])
def test_the_factor_solves_the_system(blobs, planes, columns, layout):
    points = blobs.mesh.poses[0]
    graph = Surface(blobs.mesh.faces, len(points)).adjacency
    if layout == "two parts":
        points, graph = np.concatenate([points, points + 5]), sp.block_diag([graph, graph])
    points = points * (layout != "one point")
    rng = np.random.default_rng(planes)
    rows = sp.kron(np.ones((planes, planes)), graph, format="csr")
    rows.data = rng.standard_normal(rows.nnz)
    matrix = rows.T @ rows + sp.identity(rows.shape[0])
    right = rng.standard_normal((rows.shape[0], columns))
    factor = SparseCholesky(matrix, points, torch.float64, CPU)
    np.testing.assert_allclose(matrix @ factor.solve(torch.from_numpy(right)).numpy(), right, atol=1e-9)


@pytest.mark.parametrize("count", [1, 4, 8, 13, 64])
@pytest.mark.parametrize("shape", [(1, 5, 3), (7, 33, 18), (3, 1, 1)])
def test_blocks_multiply_as_their_block_diagonal_matrix(count, shape):
    generator = torch.Generator().manual_seed(count)
    blocks = BlockMap(torch.randn(shape, generator=generator))
    for product in (blocks, blocks.transposed):
        matrix = torch.block_diag(*product.blocks)
        rows = torch.randn(count, matrix.shape[1] + 2, generator=generator)[:, 2:]
        torch.testing.assert_close(product(rows), rows @ matrix.T, atol=1e-4, rtol=1e-4)
