from dataclasses import dataclass, replace

import pytest
import torch

from saga_engine.solvers.adam import adam_steps
from saga_engine.solvers.continuation import walk_back
from saga_engine.solvers.jacobian import Jacobian
from saga_engine.solvers.lbfgs import Lbfgs
from saga_engine.solvers.penalised import Penalised


@dataclass(frozen=True)
class LinearFit:
    rows: torch.Tensor
    wanted: torch.Tensor
    steps_per_jacobian = 5

    def evaluate(self, point):
        residual = (self.rows @ point[..., None])[..., 0] - self.wanted
        return residual.square().sum(1), (residual[:, None] @ self.rows)[:, 0]

    def linearise(self, point):
        return Jacobian.of(self.rows)

    def take(self, indices):
        return replace(self, rows=self.rows[indices], wanted=self.wanted[indices])

    def minimum(self, stiffness, weight):
        hessian = torch.diag_embed(stiffness) + weight[:, None, None] * self.rows.mT @ self.rows
        return torch.linalg.solve(hessian, weight[:, None] * (self.wanted[:, None] @ self.rows)[:, 0])


@pytest.fixture
def fit():
    torch.manual_seed(0)
    return LinearFit(torch.randn(3, 4, 20).double() * torch.logspace(-2, 1, 4)[:, None], torch.randn(3, 4).double())


WEIGHT = torch.tensor([0.1, 10, 1e4], dtype=torch.float64)


def test_lbfgs_reaches_each_problems_own_minimum(fit):
    stiffness = torch.logspace(-1, 0.5, 20).double() * torch.tensor([[1], [30], [0.1]])
    solver = Lbfgs(torch.zeros_like(stiffness))
    solver.run(Penalised(lambda x: ((stiffness * x * x).sum(1) / 2, stiffness * x), fit, WEIGHT), 60, lambda _: None)
    torch.testing.assert_close(solver.point, fit.minimum(stiffness, WEIGHT), atol=1e-4, rtol=1e-4)


def test_lbfgs_steps_back_from_where_the_cost_is_not_finite(fit):
    def cost(point):
        outside = torch.where(point.norm(dim=1) > 0.05, torch.nan, 0)
        return point.square().sum(1) / 2 + outside, point + outside[:, None]

    solver = Lbfgs(torch.zeros(3, 20).double())
    solver.run(Penalised(cost, fit, WEIGHT), 30, lambda _: None)
    assert (solver.value < WEIGHT / 2 * fit.wanted.square().sum(1)).all()


def test_walking_back_ends_at_the_minimum_and_a_weight_meets_its_residual(fit):
    start, ones = 50 * torch.randn(3, 20).double(), torch.ones(3).double()
    walk = walk_back(fit, start, lambda active, *_: WEIGHT[active], ones, 10)
    torch.testing.assert_close(walk.point, fit.minimum(torch.ones_like(start), WEIGHT))
    wanted = 0.01 * fit.wanted.square().sum(1)
    walk = walk_back(fit, start, lambda active, jacobian, _, left: jacobian.weight_for(left, wanted[active]), ones, 10)
    torch.testing.assert_close(fit.evaluate(walk.point)[0], wanted)


def test_adam_is_torchs_adam(fit):
    point = torch.zeros(3, 20, dtype=torch.float64, requires_grad=True)
    reference = torch.optim.Adam([point], 0.01)
    for ours in adam_steps(fit.evaluate, point.detach().clone(), 20, 0.01):
        point.grad = fit.evaluate(point.detach())[1]
        reference.step()
        torch.testing.assert_close(ours, point.detach())
