"""Ops that give another view of a storage."""

import pytest

from support.differential import check, check_error, floats

VIEWS = [
    "x.view(4, -1)",
    "x.view(size=(24,))",
    "x.view_as(x.flatten(1))",
    "T.reshape(x, (3, 8))",
    "x.mT.reshape(shape=(2, 12))",
    "x[:, :, ::2].reshape_as(x[0])",
    "T.flatten(x, 0, 1)",
    "T.unflatten(x, 2, (2, -1))",
    "T.unsqueeze(x, -2)",
    "T.squeeze(x[:1, :, None], (0, 1))",
    "x[:1, :1].squeeze()",
    "x[:1].squeeze(np.int64(0))",
    "T.permute(x, (2, 0, 1))",
    "x.permute(dims=(1, 0, 2))",
    "T.transpose(x, 0, -1)",
    "T.t(x[1])",
    "x[0].T",
    "T.movedim(x, (0, 1), (2, 0))",
    "T.select(x, 1, -1)",
    "T.narrow(x, 2, -3, 2)",
    "T.unbind(x, 1)[2]",
    "T.split(x, 3, 2)[1]",
    "x.split([1, 2], 1)[1]",
    "T.chunk(x, 3, 2)[1]",
]


@pytest.mark.parametrize("expression", VIEWS)
def test_values_and_gradients(engine, expression):
    check(f"(v := {expression}), v.storage_offset(), v.is_contiguous()", x=floats(2, 3, 4))


@pytest.mark.parametrize("expression", [*VIEWS, "T.detach(x)", "x.data", "x.contiguous()"])
def test_a_write_reaches_the_base(expression):
    check(f"{expression}.mul_(2)", x=floats(2, 3, 4), grad=False)


@pytest.mark.parametrize(
    "expression",
    [
        "x[:, :1].expand(5, -1, 3, 4), x[0].expand_as(x)",
        "T.broadcast_to(x[0, 0], (2, 4)), T.broadcast_tensors(x[:, :1], x[0])",
        "list(x), x.chunk(5, 1), x[:0].chunk(2)",
        "x[:0].view(3, 0), x[:0].unflatten(2, (2, -1)), x[0, 0, 0].flatten()",
        "len(x), x.dim(), x.ndim, x.size(-1), x.stride(0), T.numel(x), x.nelement()",
        "x.size() == x.shape, x.shape[1:].numel(), (x.shape * 2).numel(), x.element_size()",
    ],
)
def test_other_forms(engine, expression):
    check(expression, x=floats(2, 3, 4))


@pytest.mark.parametrize(
    "expression",
    [
        "x.view()",
        "x.view(5, -1)",
        "x.view(-1, -1)",
        "x.view(2.0, 12)",
        "x.mT.view(24)",
        "x.view_as((24,))",
        "x[:0].reshape(0, -1)",
        "x.flatten(2, 1)",
        "x.unflatten(2, (3, -1))",
        "x.unsqueeze(4)",
        "x.squeeze(3)",
        "x.permute(0, 1)",
        "x.permute(0, 1, 1)",
        "x.transpose(0, 3)",
        "x.t()",
        "x.movedim((0, 1), (2, 2))",
        "x.expand(3, 3, 4)",
        "x.expand(3, 4)",
        "x.select(0, 2)",
        "x.narrow(1, 2, 2)",
        "x.split([1, 1], 1)",
        "x.split(0)",
        "x.chunk(0)",
        "x.size(3)",
        "len(x[0, 0, 0])",
        "T.broadcast_tensors(x, 1)",
    ],
)
def test_errors(expression):
    check_error(expression, x=floats(2, 3, 4))
