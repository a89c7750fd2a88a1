"""Sparse tensors against PyTorch, whose dense ops stand in where its sparse ones refuse."""

import copy
import inspect
import pickle

import numpy as np
import pytest
import scipy.sparse
import torch

import rushlight as rl
from support.differential import assert_same, check, evaluate, floats, mask

pytestmark = pytest.mark.filterwarnings("ignore:Sparse:UserWarning")

#: Unsorted, with a repeated index, an empty row and an empty column.
INDICES = np.array([[3, 0, 3, 1, 0, 3], [4, 2, 4, 0, 1, 1]])
COO = "T.sparse_coo_tensor(i, v, (4, 5))"
LAYOUTS = ["to_sparse", "to_sparse_csr", "to_sparse_csc"]


def holed(*shape, seed=0):
    return floats(*shape, seed=seed) * mask(*shape, seed=seed)


def check_as_dense(expression, layout="to_sparse", **inputs):
    """`s` is sparse for us and dense for PyTorch. Results and gradients must agree."""
    results, given = [], []
    for library, source in ((rl, f"{COO}.{layout}()"), (torch, f"{COO}.to_dense()")):
        whole = f"(lambda s: [each.to_dense() for each in ({expression},)])({source})"
        own, tensors = evaluate(library, whole, {"i": INDICES, "v": floats(6), **inputs}, grad=True)
        sum((x * library.tensor(floats(*x.shape, seed=9))).sum() for x in own).backward()
        results.append(own)
        given.append(tensors)
    for actual, expected in zip(*results, strict=True):
        assert_same(actual, expected)
    for name, expected in given[1].items():
        assert_same(given[0][name].grad, expected.grad, name)


def test_construction_and_coalescing(engine):
    check(
        "[(s.to_dense(), s._indices(), s._nnz(), s.is_coalesced(), c.indices().contiguous(), "
        f"c.values(), c.is_coalesced(), tuple(s.shape)) for s in [{COO}] for c in [s.coalesce()]]",
        i=INDICES,
        v=floats(6),
    )


@pytest.mark.parametrize("shape", [(), (5,), (0, 3), (4, 5), (2, 3, 4)])
def test_dense_tensors_come_back_from_coo(shape):
    for count in range(min(len(shape), 1), len(shape) + 1):
        check(
            f"[(s.indices().contiguous(), s.values(), s.to_dense(), s.sparse_dim(), s.dense_dim())"
            f" for s in [x.to_sparse({count})]]",
            x=np.asarray(holed(*shape)),
        )


@pytest.mark.parametrize("dtype", ["float64", "int32", "bool"])
def test_every_layout_converts_to_every_other(dtype):
    parts = {
        "to_sparse": "s.coalesce().indices().contiguous(), s.coalesce().values()",
        "to_sparse_csr": "s.crow_indices(), s.col_indices(), s.values()",
        "to_sparse_csc": "s.ccol_indices(), s.row_indices(), s.values()",
    }
    for first in LAYOUTS:
        for second in LAYOUTS:
            source = (
                f"[({parts[second]}, s.to_dense().contiguous()) for s in [x.{first}().{second}()]]"
            )
            check(source, x=(holed(4, 5) * 9).astype(dtype), grad=False)


def test_products_on_either_side(engine):
    check_as_dense(
        "s @ x, y @ s, s @ x[:, 0], y[0] @ s, s.t() @ y.t()", x=floats(5, 3), y=floats(2, 4)
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_spelling_of_a_product(layout):
    check_as_dense(
        "T.mm(s, x), T.mv(s, x[:, 1]), T.sparse.mm(s, x), T.spmm(s, x), s @ b, b.mT @ s.T, "
        "T.addmm(a, s, x), T.addmv(a[0], s, x[:, 0]), "
        "T.sparse.addmm(a, s, x, beta=0.5, alpha=-2), F.linear(s, x.T, a), F.linear(x.T, s)",
        layout,
        x=floats(5, 3),
        b=floats(2, 5, 3),
        a=floats(3),
    )


@pytest.mark.parametrize("shape", [(0, 3, 2), (3, 0, 2), (3, 2, 0), (1, 1, 1), (3, 2, 2)])
def test_products_without_entries(cpu_engine, shape):
    m, k, n = shape
    x = rl.ones(k, n, requires_grad=True)
    product = rl.sparse_coo_tensor(size=(m, k)) @ x
    product.sum().backward()
    assert_same(product, torch.zeros(m, n))
    assert_same(x.grad, torch.zeros(k, n))


def test_an_absent_entry_hides_a_nan_and_a_stored_zero_does_not(cpu_engine):
    s = rl.sparse_coo_tensor([[0, 1], [0, 1]], [2.0, 0.0])
    assert_same(s @ rl.tensor([1, rl.nan]), torch.tensor([2, torch.nan]))


def test_sums_and_scaling(engine):
    check_as_dense(
        "s + x, x - s, s - x, s + s * 2, T.add(s, s.t().t(), alpha=-3), -s / 4, s * x, "
        "x[:, :1] * s, s * x[0, 0], s.sum(), s.sum(0), s.sum(1, keepdim=True)",
        x=floats(4, 5),
    )


def test_sums_keep_pytorchs_layouts():
    x, y = holed(4, 5), holed(4, 5, seed=1)
    check("(x.to_sparse() + y.to_sparse()).values()", x=x, y=y, grad=False)
    check("(x.to_sparse_csr() + y.to_sparse_csr()).col_indices()", x=x, y=y, grad=False)
    for dim in (None, 0, 2, (0, 1), (1, -1), (0, 1, 2)):
        total = f"T.sparse.sum(x.to_sparse(2), {dim})".replace(", None", "")
        check(f"{total}.is_sparse, {total}.to_dense()", x=holed(3, 4, 2))


def test_sampled_product_and_mask(engine):
    check(
        "T.sparse.sampled_addmm(x.detach().to_sparse_csr(), a, b, beta=2, alpha=3).values(), "
        "(a @ b).sparse_mask(x.detach().to_sparse()).values()",
        x=holed(4, 5),
        a=floats(4, 3),
        b=floats(3, 5),
    )


def test_permuting_a_hybrid_tensor():
    check("x.to_sparse(3).permute(2, 0, 1, 4, 3).to_dense()", x=holed(2, 3, 4, 2, 3), grad=False)
    with pytest.raises(RuntimeError, match="exchanges a sparse dimension"):
        rl.ones(2, 2).to_sparse(1).t()


def test_a_leaf_gets_a_sparse_gradient_once_for_each_index():
    grads = []
    for library in (rl, torch):
        s = library.sparse_coo_tensor(INDICES, floats(6), (4, 5), requires_grad=True)
        for seed in (0, 1):
            library.sparse.mm(s, library.tensor(floats(5, 3, seed=seed))).square().sum().backward()
        assert s.is_leaf
        grads.append(s.grad)
    assert_same(*grads)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sparse_parameter_can_be_trained_by_hand(layout):
    dense, x = rl.tensor(holed(4, 5)), rl.tensor(floats(5, 3))
    weight = rl.nn.Parameter(getattr(dense, layout)())
    present = dense != 0
    for step in range(3):
        (weight @ x).square().sum().backward()
        assert weight.grad.layout is weight.layout
        dense = dense - 0.01 * present * (2 * dense @ x @ x.T)
        with rl.no_grad():
            weight -= 0.01 * weight.grad
        weight.grad = None if step else weight.grad.zero_()
    assert weight.is_leaf
    assert weight.requires_grad
    assert rl.allclose(weight.to_dense(), dense, atol=1e-6)
    with pytest.raises(RuntimeError, match="leaf"):
        weight *= 2


def test_values_are_shared_and_indices_are_not():
    i, v = rl.tensor([[0, 2]]), rl.tensor([1.0, 2.0])
    s = rl.sparse_coo_tensor(i, v)
    own, alias = s.clone(), s.detach()
    v *= 2
    s._values().add_(1)
    alias *= 10
    i.fill_(9)
    s._indices().fill_(9)
    assert s.to_dense().tolist() == [30, 0, 50]
    assert own.to_dense().tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("coo([[0, 2]], [1, 2], (2,))", "index 2 is out of bounds for dimension 0 with size 2"),
        ("coo([[0], [-1]], [1])", "index -1 is out of bounds for dimension 1"),
        ("coo([[0, 1]], [1])", r"1 values need indices of shape \(sparse dimensions, 1\)"),
        ("coo([0, 1], [1, 2])", "need indices of shape"),
        ("coo([[0]], [[1, 2]], (2, 3))", "followed by the shape of one value"),
        ("coo([[0]], [1], (-1,))", "negative size"),
        ("coo([[0], [0]], [1], (2**40, 2**40))", "more elements than can be addressed"),
        ("coo([[1, 0]], [1, 2], is_coalesced=True)", "declared sorted and distinct"),
        ("csr([1, 1], [0], [1])", "the first is 1"),
        ("csr([0, 1], [0, 1], [1, 2])", "the last is 1"),
        ("csr([0, 2, 1, 2], [0, 1], [1, 2])", "one step is -1"),
        ("csr([0, 2**62, 2], [0, 1], [1, 2])", f"one is {2**62}"),
        ("csr([0, 1], [3], [1], (1, 3))", "index 3 is out of bounds"),
        ("csr([0, 1], [0], [1], (2, 3))", "needs 3 starts, not 2"),
        ("csr([0.0, 1.0], [0], [1])", "both int32 or both int64"),
        ("csr([0, 2], [1, 0], [1, 2], check_invariants=True)", "declared sorted and distinct"),
        ("coo([[1, 1]], [1, 2]).values()", r"call coalesce\(\) first"),
        ("coo([[1]], [1]).crow_indices()", "needs a sparse_csr tensor"),
        ("coo([[1]], [1]) + 1", "needs another of that shape"),
    ],
)
def test_bad_arguments_are_refused(source, message):
    with pytest.raises(RuntimeError, match=message):
        eval(source, {"coo": rl.sparse_coo_tensor, "csr": rl.sparse_csr_tensor})


def test_a_device_checks_indices_too(device):
    indices = rl.arange(3, device=device).flip(0).unsqueeze(0) ** 2
    with (
        rl.device(device),
        pytest.raises(RuntimeError, match="index 4 is out of bounds"),
    ):
        rl.sparse_coo_tensor(indices, [1, 2, 3], (4,))


def test_moving_to_a_device_and_back(device):
    x = rl.tensor(holed(4, 5), requires_grad=True)
    there = x.to_sparse_csr().to(device)
    assert there.device == there.col_indices().device == rl.device(device)
    there.cpu().to_dense().sum().backward()
    assert x.grad.tolist() == (x != 0).tolist()


def test_no_method_takes_a_sparse_tensor_for_something_else():
    """Each one refuses, or agrees with its dense self."""
    dense, compared, refusals = rl.tensor(holed(3, 3)), 0, {}
    about_layout = {"is_contiguous", "stride", "sparse_dim", "dense_dim", "to_sparse", "coalesce"}
    for name, _ in inspect.getmembers(rl.Tensor, inspect.isfunction):
        if name.startswith("_") or name in about_layout:
            continue
        for rest in ((), (1,), (0, 1), (dense + 5,)):
            try:
                expected = getattr(dense.clone(), name)(*rest)
            except Exception:  # most of these calls make no sense
                continue
            try:
                actual = getattr(dense.to_sparse(), name)(*rest)
            except (RuntimeError, TypeError, BufferError) as error:
                refusals[name] = str(error)
                continue
            compared += 1
            np.testing.assert_allclose(_plain(actual), _plain(expected), 1e-5, 1e-6, err_msg=name)
    assert compared > 30
    assert {name: text for name, text in refusals.items() if "sparse" not in text} == {}
    with pytest.raises(NotImplementedError, match=r"^exp: does not take a sparse tensor"):
        rl.exp(dense.to_sparse_csr())


def _plain(result):
    if isinstance(result, tuple | list):
        return [_plain(each) for each in result]
    if isinstance(result, rl.Tensor):
        return result.detach().to_dense().tolist()
    return result if isinstance(result, int | float | complex) else 0


@pytest.mark.parametrize(
    "source",
    [
        "x.to_sparse()",
        "x.to_sparse(1).double().requires_grad_()",
        "x.to_sparse_csr()",
        "x[:2, :2].long().to_sparse_csr().t()",
        "T.sparse_coo_tensor(size=(2, 3))",
        "T.ones(40, 40).to_sparse()",
    ],
)
def test_printing(source):
    ours, theirs = (evaluate(each, source, {"x": holed(4, 5)})[0] for each in (rl, torch))
    # Our longer name may move a line break among the suffixes.
    assert repr(ours).split() == repr(theirs).replace("torch.", "rushlight.").split()
    assert repr(ours).partition(" size=(")[0] == repr(theirs).partition(" size=(")[0]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_copies_and_pickles(layout, duplicate):
    s = rl.nn.Parameter(getattr(rl.sparse_coo_tensor(INDICES, floats(6)), layout)())
    s.note = "kept"
    other = duplicate(s)
    other = pickle.loads(other) if duplicate is pickle.dumps else other
    assert (type(other), other.note, repr(other)) == (type(s), "kept", repr(s))
    other.to_dense().sum().backward()
    assert other.grad.layout is s.layout
    assert s.grad is None


def test_a_pickle_with_a_bad_index_is_refused():
    version, (layout, parts, _, is_sorted), attributes = rl.ones(3).to_sparse().__getstate__()
    with pytest.raises(RuntimeError, match="out of bounds"):
        object.__new__(rl.Tensor).__setstate__(
            (version, (layout, parts, (2,), is_sorted), attributes)
        )


def test_a_module_converts_and_loads_a_sparse_buffer():
    first, second = rl.nn.Module(), rl.nn.Module()
    first.register_buffer("graph", rl.tensor(holed(4, 5)).to_sparse())
    second.register_buffer("graph", rl.sparse_coo_tensor(size=(4, 5)))
    second.double().load_state_dict(first.state_dict())
    assert_same(second.graph, torch.tensor(holed(4, 5)).double().to_sparse())


@pytest.mark.parametrize("kind", ["coo", "csr", "csc", "lil"])
def test_scipy_both_ways(kind):
    matrix = scipy.sparse.coo_array((floats(6), INDICES), shape=(5, 6)).asformat(kind)
    s = rl.sparse.from_scipy(matrix)
    back = rl.sparse.to_scipy(s)
    assert back.format == s.layout.name.removeprefix("sparse_") == kind.replace("lil", "coo")
    np.testing.assert_array_equal(s.to_dense().numpy(), matrix.toarray(), strict=True)
    np.testing.assert_array_equal(back.toarray(), matrix.toarray(), strict=True)


def test_columns_of_a_csr_row_may_be_unsorted_and_repeated():
    s = rl.sparse_csr_tensor([0, 3], [2, 0, 2], [1.0, 2, 4], requires_grad=True)
    (s @ rl.tensor([1.0, 10, 100])).backward()
    assert s.to_dense().tolist() == [[2, 0, 5]]
    assert s.grad.to_dense().tolist() == [[1, 0, 100]]


def test_a_captured_step_sorts_a_fixed_graph_once(monkeypatch):
    graph = rl.sparse_coo_tensor(INDICES, floats(6), (4, 5))
    weight = rl.tensor(floats(3, 2), requires_grad=True)
    sorts, argsort = [], rl.Tensor.argsort
    monkeypatch.setattr(rl.Tensor, "argsort", lambda x: sorts.append(x) or argsort(x))

    @rl.capture
    def step(x):
        weight.grad = None
        (graph @ (x @ weight)).sum().backward()
        return (graph * 2).t()

    for seed in range(7):
        x = rl.tensor(floats(5, 3, seed=seed))
        if seed == 5:
            graph.mul_(3)
        if seed == 6:
            assert len(sorts) == 2
            graph += rl.sparse_coo_tensor([[2], [3]], [1.0], (4, 5))
        doubled, dense = step(x), graph.to_dense()
        assert rl.allclose(doubled.to_dense(), 2 * dense.T)
        assert rl.allclose(weight.grad, (dense @ x).sum(0)[:, None].expand(3, 2), atol=1e-5)


def test_second_derivatives_of_the_products():
    def both(v, x):
        s = rl.sparse_coo_tensor(INDICES, v, (4, 5))
        return s @ x, rl.sparse.sampled_addmm(s.to_sparse_csr(), s @ x, x.T).values()

    given = [rl.tensor(floats(*x, dtype="float64"), requires_grad=True) for x in ((6,), (5, 2))]
    assert rl.autograd.gradcheck(both, given, check_forward_ad=True)
    assert rl.autograd.gradgradcheck(both, given)


def test_grad_gives_a_sparse_gradient_and_what_cannot_says_so():
    s, x = rl.sparse_coo_tensor([[0, 0], [1, 1]], [1.0, 2], requires_grad=True), rl.tensor([5.0, 7])
    (gradient,) = rl.autograd.grad(s @ x, s)
    assert gradient.to_dense().tolist() == [[0, 7]]
    for refused in (lambda: s.register_hook(print), lambda: (s * 2).backward(rl.ones(1, 2))):
        with pytest.raises(NotImplementedError, match="does not take a sparse tensor"):
            refused()


@pytest.mark.parametrize("dtype", [rl.float16, rl.bfloat16, rl.int8, rl.complex64])
def test_products_in_other_dtypes(cpu_engine, dtype):
    dense, x = (rl.tensor(each * 3).round() for each in (holed(4, 5), floats(5, 3)))
    dense, x = ((each * (1 + 2j) if dtype.is_complex else each).to(dtype) for each in (dense, x))
    assert (dense.to_sparse_csr() @ x).tolist() == (dense @ x).tolist()


def test_the_number_of_threads_changes_no_bit():
    s, x = rl.tensor(holed(300, 200)).to_sparse_csr(), rl.tensor(floats(200, 40))
    results = []
    for threads in (1, 3):
        with rl.settings.override(engine="compiled", threads=threads):
            results.append(
                [(s @ x).tolist(), rl.sparse.sampled_addmm(s, s @ x, x.T).values().tolist()]
            )
    assert results[0] == results[1]
