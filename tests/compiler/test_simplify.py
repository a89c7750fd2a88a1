import pytest

import rushlight as rl
from rushlight.compiler.simplify import simplify
from support.schedules import program_of

F = rl.nn.functional


def gradient(x, g, window, between=lambda y: y):
    x = x.detach().requires_grad_()
    pooled = F.max_pool2d(between(x.relu()), *window)
    return rl.autograd.grad(pooled, x, g[..., : pooled.size(2), : pooled.size(3)])[0]


def masked_shapes(program):
    return [step.shape for step, _ in program.steps if step.op.name == "relu_backward"]


def test_a_relus_gradient_is_taken_on_the_pooled_map():
    x = rl.randn(2, 3, 8, 8)
    program = program_of(lambda: gradient(x, x, (2,)))
    assert masked_shapes(program) == [(2, 3, 8, 8)]
    assert masked_shapes(simplify(program)) == [(2, 3, 4, 4)]


def test_only_if_the_pooling_reads_the_relu():
    x = rl.randn(2, 3, 8, 8)
    program = program_of(lambda: gradient(x, x, (2,), lambda y: y - 1))
    assert masked_shapes(simplify(program)) == [(2, 3, 8, 8)]


@pytest.mark.parametrize("window", [(2,), (3, 2, 1), (3, 1)])
def test_the_bits_stay_as_they_were(window):
    rl.manual_seed(0)
    x, g = (rl.randn(2, 9, 7, 8) * 2).round() - 1, rl.randn(2, 9, 7, 8)
    x[0, 0, 2, 2], g[1, 1, 1, 1], g[1, 2, 0] = rl.nan, rl.inf, rl.nan

    def bits(**options):
        with rl.settings.override(engine="compiled", **options):
            return gradient(x, g, window).nan_to_num(7).numpy().tobytes()

    assert bits() == bits(eager=True)
