"""The older spellings, and tensors that stand for Python numbers."""

import pickle

import numpy as np
import pandas as pd
import pytest

import rushlight as rl
from support.differential import check, check_error, floats

KINDS = ["Bool", "Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double"]


@pytest.mark.parametrize("kind", KINDS)
def test_constructors(kind):
    new = f"T.{kind}Tensor"
    check(
        f"{new}(), {new}([1.7, 0]), {new}((2, 3)), {new}(range(3)), {new}(np.ones((1, 2))),"
        f"{new}(2, 3).zero_(), {new}(np.int64(2)).zero_(), {new}(x.shape, device='cpu').zero_(),"
        f"{new}(size=(2,)).zero_(), x.type({new}), x.type({new}).type(), x.type({new}.dtype),"
        f"x.type('torch.{kind}Tensor'), x.type({new}).type(T.Tensor), x.type({new}).new([1]),"
        f"isinstance(x, {new}), isinstance(x, T.cuda.{kind}Tensor), isinstance(1, {new}),"
        f"isinstance({new}(), {new}), {new}.is_cuda, T.cuda.{kind}Tensor.is_cuda",
        x=np.abs(floats(2, 3)),
    )


def test_tensors_and_arrays_are_shared():
    check(
        "T.FloatTensor(x).add_(1), x.new(x).mul_(2), T.Tensor(x.long()), x.type(x.type()) is x,"
        "(a := np.zeros(2, 'f'), T.Tensor(a).add_(1), a.tolist())[1:]",
        grad=False,
        x=floats(2),
    )


def test_new_follows_the_tensor(engine):
    check(
        "x.new(), x.new(2, 1).zero_(), x.new([[1, 2]]), x.new_tensor([1, 2]),"
        "x.new_empty(2).zero_(), x.new_tensor(3, dtype=T.int32), x.type(T.int64)",
        x=floats(2, dtype="float64"),
    )


def test_a_type_of_the_cpu_fetches_a_tensor_from_a_device(device):
    there = rl.ones(2, device=device)
    assert there.type() == f"torch.{there.device.type}.FloatTensor"
    assert not isinstance(there, rl.FloatTensor)
    assert isinstance(there.type(rl.LongTensor), rl.LongTensor)
    assert rl.ones(2).long().type(there.type()).equal(there)


def test_types_pickle_and_annotate():
    for kind in (rl.HalfTensor, rl.cuda.LongTensor):
        assert pickle.loads(pickle.dumps(kind)) is kind
        assert kind in (kind | None).__args__


def test_the_default_tensor_type():
    with rl.settings.override(default_dtype=rl.float32, default_device="cpu"):
        rl.set_default_tensor_type("torch.DoubleTensor")
        assert rl.Tensor(2).dtype is rl.ones(2).dtype is rl.float64
        rl.set_default_tensor_type(rl.FloatTensor)
        assert rl.get_default_dtype() is rl.float32


def test_tensors_as_numbers():
    check(
        "[0, 1, 2][n], list(range(n)), hex(n), f'{n:03d} {x[0]:.2f} {x[0]}', complex(n), float(n),"
        "int(x[:1]), complex(x[:1]), T.tensor([n, n]), T.tensor([[x[0], 1], [n, x[1:]]]),"
        "T.ones(n)",
        grad=False,
        x=floats(2),
        n=np.array(2),
    )


def test_complex_tensors_as_numbers():
    check("complex(T.tensor([1 - 2j])), float(T.tensor(3 + 0j)), f'{T.tensor(1j):.1f}'")
    check_error("float(T.tensor(1j))")


@pytest.mark.parametrize(
    "expression",
    [
        "T.LongTensor(x)",
        "T.FloatTensor(2.0)",
        "T.Tensor(True)",
        "T.FloatTensor([1], [2])",
        "T.FloatTensor(-1)",
        "T.FloatTensor(2, device='cuda')",
        "T.ByteTensor([300])",
        "x.new(x.long())",
        "x.type('float')",
        "x.type(int)",
        "x.type(3)",
        "T.set_default_tensor_type(T.LongTensor)",
        "T.set_default_tensor_type(T.float64)",
        "T.tensor([x, x])",
        "complex(x)",
        "range(x[0])",
        "f'{x:.2f}'",
    ],
)
def test_errors(expression):
    check_error(expression, x=floats(2))


def test_questions_about_a_tensor():
    check(
        "x.nbytes, x.T[0].nbytes, x.itemsize, x.ndimension(), T.is_floating_point(x),"
        "T.is_floating_point(x.long()), x.is_signed(), T.is_signed(x.byte()), x.bool().is_signed(),"
        "T.is_nonzero(x[0, 0]),"
        "(0 * x[0, 0]).is_nonzero()",
        x=floats(2, 3),
    )


def test_functions_of_nn_at_the_top_level():
    check(
        "T.cosine_similarity(x, x + 1), T.pairwise_distance(x, 2 * x), T.pdist(x),"
        "T.conv2d(x[None], x[None, None], padding=1)",
        x=floats(2, 3),
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "expression",
    [
        "T.range(1, 4), T.range(0, 1, 0.3), T.range(5, 0, -2, dtype=T.int64), T.range(2, 2)",
        "(x @ x.T).addmm_(1, -2, x, x.T), (x @ x.T).addmm(0.5, 3, x, x.T)",
        "x.detach().resize(3, 2), x.detach().clone().T.apply_(lambda each: each * 2 + 1)",
        "T.zeros(1).set_(x.detach().T), T.ones(2).set_(), x.is_pinned()",
        "x.detach() @ np.ones(3, 'float32')",
        "T.typename(x), T.typename(len), T.typename(3), T.typename(np.ndarray)",
        "T.sparse.FloatTensor(T.tensor([[0, 1, 1], [2, 0, 0]]), x[0], T.Size([2, 4])).to_dense()",
        "T.sparse.LongTensor(T.tensor([[0, 3]]), T.tensor([5, 6])).to_dense()",
        "T.sparse.DoubleTensor(2, 3).to_dense()",
        "[isinstance(each, T.sparse.FloatTensor) for each in (x, x.detach().to_sparse())]",
    ],
)
def test_calls_that_older_scripts_make(expression):
    check(expression, x=floats(2, 3))


def test_set_shares_elements_and_has_no_gradient():
    source, weight = rl.zeros(2), rl.ones(3, requires_grad=True)
    with pytest.raises(RuntimeError, match="no_grad"):
        weight.set_(source)
    with rl.no_grad():
        weight.set_(source)
    source += 4
    assert (weight.tolist(), weight.requires_grad) == ([4, 4], True)


def test_a_column_of_a_table_is_data():
    column = pd.Series([1.5, 2.5], index=[7, 3])
    assert (rl.tensor(column).dtype, rl.tensor([column]).tolist()) == (rl.float64, [[1.5, 2.5]])
    assert rl.LongTensor(column).tolist() == [1, 2]
