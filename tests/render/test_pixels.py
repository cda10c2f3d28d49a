import pytest
import torch

from saga_engine.render.colour import to_linear, to_srgb
from saga_engine.render.pixel_filter import filtered


@pytest.mark.parametrize("shape", [(2, 2), (2, 6), (8, 4)])
def test_the_filter_is_a_convolution_with_its_gradient(shape):
    samples = torch.rand(2, 1, *shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    taps = samples.new_tensor([0.1, 0.4, 0.4, 0.1])
    padded = torch.nn.functional.pad(samples, (1, 1, 1, 1), mode="replicate")
    assert torch.allclose(filtered(samples), torch.conv2d(padded, taps.outer(taps)[None, None], stride=2))
    assert torch.autograd.gradcheck(filtered, samples.requires_grad_())


def test_srgb_and_its_slope():
    shown = torch.tensor([0.01, 0.2, 0.5, 0.99], dtype=torch.float64)
    assert torch.allclose(to_srgb(to_linear(shown)), shown, atol=1e-6)
    linear = torch.cat([to_linear(shown), shown.new_tensor([-0.5, 1.5])])
    assert torch.autograd.gradcheck(to_srgb, linear.requires_grad_(), rtol=0.02)
