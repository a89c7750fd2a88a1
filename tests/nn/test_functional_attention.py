"""Scaled dot-product attention."""

import pytest

import rushlight as rl
from support.differential import check, check_error, floats, mask

INPUTS = {
    "q": floats(2, 4, 5, 8),
    "k": floats(2, 4, 7, 8),
    "v": floats(2, 4, 7, 3),
    "allowed": mask(2, 1, 5, 7),
    "bias": floats(5, 7),
}


@pytest.mark.parametrize(
    "arguments",
    [
        "q, k, v",
        "q, k, v, is_causal=True",
        "k, q, q, is_causal=True, scale=0.9",
        "q, k, v, allowed",
        "q, k, v, bias",
        "q[0, 0], k[0, 0], v[0, 0]",
        "q, k[:1], v[:1]",
        "q, k[:, :2], v[:, :2], enable_gqa=True",
        "q, k, v, dropout_p=1.0",
    ],
)
def test_values_and_gradients(engine, arguments):
    check(f"F.scaled_dot_product_attention({arguments})", **INPUTS)


@pytest.mark.parametrize(
    "arguments",
    [
        "q, v, v",
        "q, k, q[..., :3]",
        "q, k, v.double()",
        "q, k, v, bias.t()",
        "q, k, v, bias.long()",
    ],
)
def test_errors(arguments):
    check_error(f"F.scaled_dot_product_attention({arguments})", **INPUTS)


@pytest.mark.usefixtures("engine")
def test_a_lone_key_gets_no_gradient():
    q, k = (rl.randn(2, rows, 8, requires_grad=True) for rows in (300, 1))
    output = rl.nn.functional.scaled_dot_product_attention(q, k, rl.randn(2, 1, 33))
    output.backward(rl.randn(output.shape))
    assert k.grad.count_nonzero() == q.grad.count_nonzero() == 0
