"""Every kernel family at awkward sizes, with all its memory pressed against guard pages."""

import dataclasses
import functools
import math
import os

import numpy as np
import pytest
import torch

import rushlight as rl
from rushlight.backends import memory
from rushlight.backends.cpu import backend, plan
from rushlight.backends.cpu.target import host
from rushlight.engine import execute
from rushlight.graph.ordering import FIRST_OCCURRENCE
from rushlight.graph.sparse import SAMPLED_MATMUL, SPARSE_MATMUL
from rushlight.tensor import dispatch
from support import guard_pages

# The last two have the vectors and tiles of AVX-512 and NEON, which LLVM maps to any processor.
TARGETS = {
    "host": host(),
    "without-avx512": host(("avx512",)),
    "64-byte-vectors": dataclasses.replace(host(), vector_bytes=64, vector_registers=32),
    "16-byte-vectors": dataclasses.replace(host(), vector_bytes=16, vector_registers=32),
}
BACKENDS = {target: backend.CpuBackend(target) for target in TARGETS.values()}
LENGTHS = [1, 7, 16, 17, 33]


@pytest.fixture(params=TARGETS)
def check(request, monkeypatch):
    """Compare `function(framework, *tensors)` and its gradients with PyTorch in float64."""
    monkeypatch.setattr(execute, "backend", lambda *_, **__: BACKENDS[TARGETS[request.param]])
    rng = np.random.default_rng(0)

    def run(function, *operands, dtype=np.float32, backward=False):
        arrays = [
            rng.standard_normal(x).astype(dtype) if isinstance(x, tuple) else x for x in operands
        ]
        wide = [torch.tensor(x.astype(np.float64) if x.dtype.kind == "f" else x) for x in arrays]
        expected = function(
            torch, *(x.requires_grad_(backward and x.is_floating_point()) for x in wide)
        )
        seed = rng.standard_normal(tuple(expected.shape)).astype(dtype)
        if backward:
            expected.backward(torch.tensor(seed).double())
        for side in ("start", "end"):
            _guard_allocations(monkeypatch, side)
            ours = [guard_pages.tensor(x, side) for x in arrays]
            result = function(
                rl, *(x.requires_grad_(backward and x.is_floating_point()) for x in ours)
            )
            if backward:
                result.backward(guard_pages.tensor(seed, side))
            pairs = [
                (x.grad, y.grad) for x, y in zip(ours, wide, strict=True) if y.grad is not None
            ]
            for got, want in [(result, expected), *pairs]:
                _assert_close(dispatch.peek(got), want.detach().numpy())

    return run


def _guard_allocations(monkeypatch, side):
    def allocate(of):
        block, address = guard_pages.raw(of.type.numel * of.dtype.itemsize, side)
        return memory.Block(memory.over(block, of), of, address)

    def reserve(arena, nbytes):
        arena.guarded, arena.address = guard_pages.raw(nbytes, side)

    monkeypatch.setattr(memory, "allocate", allocate)
    monkeypatch.setattr(plan.Arena, "reserve", reserve)
    _, shared = backend._shared()
    monkeypatch.setattr(shared, "address", shared.address)  # so that it is put back afterwards


def _assert_close(got, want):
    assert got.shape == want.shape
    if got.dtype.kind != "f":
        np.testing.assert_array_equal(got, want)
    else:
        unit = 30 * np.finfo(got.dtype).eps
        np.testing.assert_allclose(got, want, rtol=0, atol=unit * np.abs(want).max(initial=1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_elementwise_bodies_and_tails(check, dtype):
    for n in [*LENGTHS, 70_001]:
        check(lambda fw, a, b: (a * b).tanh() + a, (n,), (n,), dtype=dtype)
    for n in LENGTHS:
        check(lambda fw, a, b, c: a.T * b + c, (n, 5), (n,), (5, 1), dtype=dtype)


def test_narrow_and_integer_types(check):
    rng = np.random.default_rng(1)
    for n in LENGTHS:
        small, flags = rng.integers(0, 255, n, np.uint8), rng.random(n) < 0.5
        check(lambda fw, a, m: fw.where(m, a + 200, a // 3), small, flags)
        check(lambda fw, a, m: (a.long() * 7 % 5 > 1) ^ m, small, flags)
        check(lambda fw, m: m.view(-1, 1).expand(-1, 3).any(0), flags)


@pytest.mark.parametrize("axis", [0, 1, None])
def test_reductions(check, axis):
    for shape in [(2, 7), (17, 33), (3, 1031), (4099, 9), (2, 40_003)]:
        check(lambda fw, x: (x * x).sum(axis), shape)
        check(lambda fw, x: x.T.amax(() if axis is None else axis), shape)
        check(lambda fw, x: x.argmin(axis), shape)


def test_operands_that_lie_across(check):
    for m, n in [(8, 9), (17, 131), (130, 33), (9, 2100)]:
        check(lambda fw, a, b, c: (a + b.mT * c.mT).exp() + a, (2, m, n), (2, n, m), (n, m))
        check(lambda fw, a: a.permute(2, 1, 0).flatten(), (m, 3, n))


@pytest.mark.usefixtures("check")
def test_a_reduction_has_the_same_bits_in_both_layouts():
    for shape in [(3, 19, 301), (1, 1030, 7), (1, 9, 70_001)]:
        x = rl.randn(shape)
        stored_across = rl.tensor(x.numpy().transpose(0, 2, 1).copy()).mT
        for reduce in (lambda x: x.exp().sum(2), lambda x: (x * 0).amax(2), lambda x: x.argmin(2)):
            assert reduce(x).numpy().tobytes() == reduce(stored_across).numpy().tobytes()


SIZES = [
    (2, 3, 2),
    (5, 1, 7),
    (7, 17, 9),
    (13, 257, 33),
    (100, 173, 301),
    (197, 40, 70),
    (9, 2309, 35),
    (70, 1024, 77),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_in_every_layout(check, dtype):
    for m, k, n in [*SIZES, (1, 70, 64), (33, 64, 64)]:
        check(lambda fw, a, b: a @ b, (m, k), (k, n), dtype=dtype)
        check(lambda fw, a, b: a.T @ b.T, (k, m), (n, k), dtype=dtype)
    check(lambda fw, a, b: a[::2, ::3] @ b[1::2, ::2], (25, 51), (34, 39), dtype=dtype)
    check(lambda fw, a, b: a @ b, (2, 3, 2, 5, 9), (3, 1, 9, 19), dtype=dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_of_random_sizes(check, dtype):
    """Computed operands take routes that given ones do not, since those may stay packed."""
    rng = np.random.default_rng(int(os.environ.get("RANDOM_PROGRAMS_FROM", "0")))
    ranges = [(2, 20), (20, 150), (150, 450), (1024, 1025), (2048, 5300)]
    for _ in range(12 * int(os.environ.get("RANDOM_PROGRAMS", "1"))):
        while math.prod(sizes := [rng.integers(*ranges[i]) for i in rng.choice(5, 3)]) > 2e7:
            pass
        m, k, n = map(int, sizes)
        check(lambda fw, a, b: a @ (b * 2).T, (m, k), (n, k), dtype=dtype)
        check(lambda fw, a, b, c: a.T @ (b * 2) + c, (k, m), (k, n), (m, n), dtype=dtype)
    check(lambda fw, a, b: a @ (b * 2).T, (4, 5184), (10, 5184), dtype=dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_matrix_by_vector(check, dtype):
    for m, k in [(1, 1), (5, 1), (1, 4099), (9, 131), (2051, 17), (300, 333), (3, 9001)]:
        check(lambda fw, a, x: (a @ x).relu(), (m, k), (k,), dtype=dtype)
        check(lambda fw, a, x: x[::2] @ a, (k, m), (2 * k,), dtype=dtype)
    check(lambda fw, a, x: a[..., ::2, ::3] @ x, (2, 3, 9, 51), (3, 17, 1), dtype=dtype)


@pytest.mark.usefixtures("check")
def test_matrix_by_vector_has_the_same_bits_in_both_layouts():
    for m, k in [(37, 301), (3, 9001)]:
        a, x = rl.randn(m, k), rl.randn(k)
        stored_across = rl.tensor(a.numpy().T.copy()).T
        assert (a @ x).numpy().tobytes() == (stored_across @ x).numpy().tobytes()


def test_integer_product(check):
    rng = np.random.default_rng(2)
    check(lambda fw, a, b: a @ b, rng.integers(-99, 99, (7, 19)), rng.integers(-99, 99, (19, 21)))


def test_a_product_of_bytes_whose_tile_is_wider_than_half_a_block(check):
    rng = np.random.default_rng(2)
    a, b = (rng.integers(-2, 3, shape, np.int8) for shape in [(7, 19), (19, 300)])
    check(lambda fw, a, b: a @ b, a, b)


def test_empty_product_on_dirty_memory(check):
    check(lambda fw, a, b: a @ b, (2, 0), (0, 3))


@pytest.mark.parametrize(
    ("image", "weight", "options"),
    [
        ((2, 3, 9, 7), (5, 3, 3, 3), {"padding": 1}),
        ((3, 17, 30, 29), (19, 17, 3, 2), {"stride": (2, 1), "dilation": (1, 2)}),
        ((1, 6, 8, 5), (9, 2, 2, 3), {"groups": 3, "stride": 3, "padding": 2}),
        ((3, 16, 9, 11), (32, 16, 3, 3), {"padding": 1}),
        ((2, 32, 35, 22), (19, 32, 3, 3), {}),
        ((2, 24, 12, 13), (40, 24, 3, 3), {"padding": 1}),
        ((2, 20, 12, 13), (28, 20, 3, 3), {"padding": 1}),
        ((70, 48, 1, 2), (64, 48, 3, 3), {"padding": 1}),
        ((2, 9, 6, 7), (9, 1, 3, 3), {"groups": 9}),
        ((2, 19, 9, 61), (19, 1, 7, 5), {"groups": 19, "padding": 3, "dilation": (1, 2)}),
        ((3, 261, 8, 7), (261, 1, 2, 3), {"groups": 261, "stride": 2, "padding": 1}),
        ((2, 1, 5, 6), (1, 1, 4, 1), {}),
    ],
)
def test_convolution(check, image, weight, options):
    check(lambda fw, x, w: fw.nn.functional.conv2d(x, w, **options), image, weight, backward=True)


def test_pooling(check):
    for window, stride in [(2, 2), (3, 2)]:
        check(
            lambda fw, x, w=window, s=stride: fw.nn.functional.max_pool2d(x, w, s),
            (2, 9, 7, 11),
            backward=True,
        )


def test_gather_and_scatter(check):
    rng = np.random.default_rng(3)
    for n in LENGTHS:
        ids = np.append(rng.integers(0, 5, 30), [0, 4])
        check(lambda fw, t, i: fw.nn.functional.embedding(i, t), (5, n), ids, backward=True)
        check(lambda fw, t, i: t.gather(1, i), (3, 5), rng.integers(0, 5, (3, n)), backward=True)


def test_loop(check):
    def lstm(fw, x, *weights):
        layer = fw.nn.LSTM(5, 9)
        for name, weight in zip(list(layer._parameters), weights, strict=True):
            delattr(layer, name)
            setattr(layer, name, weight)
        return layer(x)[0]

    for rows in (3, 67):
        check(lstm, (4, rows, 5), (36, 5), (36, 9), (36,), (36,), backward=True)


def test_host_step_between_kernels(check):
    check(lambda fw, x: (x * 2).T.sort(1).values.cumsum(0) + 1, (17, 5), backward=True)


def test_first_occurrence(check):
    def first(fw, ids):
        if fw is rl:
            return dispatch.apply(FIRST_OCCURRENCE, (ids,))
        return torch.tensor([ids.tolist().index(each) for each in ids.tolist()])

    for n in [*LENGTHS, 500]:
        check(first, np.random.default_rng(n).integers(-n, n, n) << 40)


def test_causal_attention(check):
    def attend(fw, q, k, v):
        return fw.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)

    for queries, keys in [(7, 7), (33, 18), (18, 33), (301, 301)]:
        check(attend, (2, queries, 9), (2, keys, 9), (2, keys, 19), backward=True)


@pytest.mark.parametrize("causal", [False, True])
def test_attention_under_a_bias(check, causal):
    def attend(fw, q, k, v, bias):
        if causal and fw is torch:
            bias = bias.masked_fill(torch.ones(q.size(-2), k.size(-2)).tril() == 0, -torch.inf)
        return fw.nn.functional.scaled_dot_product_attention(
            q, k.mT.contiguous().mT, v, bias, is_causal=causal and fw is rl
        )

    for queries, keys, bias in [(5, 300, (2, 1, 1, 300)), (131, 9, (131, 1)), (3, 7, (3, 7))]:
        shapes = (2, 3, queries, 40), (1, 3, keys, 40), (2, 1, keys, 5), bias
        check(attend, *shapes, backward=True)


def test_attention_with_many_batch_axes(check):
    def attend(fw, x):
        q, k, v = x.transpose(-2, -3).split(7, -1)
        return fw.nn.functional.scaled_dot_product_attention(q, k, v)

    for shape in [(2, 9, 3, 21), (2, 2, 9, 3, 21)]:
        check(attend, shape, dtype=np.float64, backward=True)


def _sparse_product(fw, indices, values, dense, height):
    matrix = fw.sparse_coo_tensor(indices, values, (height, len(dense)))
    return (matrix if fw is rl else matrix.to_dense()) @ dense


@pytest.mark.filterwarnings("ignore:Sparse:UserWarning")
def test_sparse_products(check):
    rng = np.random.default_rng(2)
    for m, k, count, n in [(5, 3, 9, 1), (7, 9, 20, 7), (7, 9, 20, 33), (301, 50, 2003, 131)]:
        indices = rng.integers(0, [[m], [k]], (2, count))
        product = functools.partial(_sparse_product, height=m)
        check(product, indices, (count,), (k, n), backward=True)
    check(product, indices, (count,), (k, 17), dtype=np.float64, backward=True)
    check(product, indices, rng.integers(-9, 9, count), rng.integers(-9, 9, (k, 17)))


@pytest.mark.parametrize("side", ["start", "end"])
def test_sparse_products_clamp_whatever_indices_they_are_given(monkeypatch, side):
    monkeypatch.setattr(execute, "backend", lambda *_, **__: BACKENDS[host()])
    _guard_allocations(monkeypatch, side)
    wild = np.array([-(2**63), 2**63 - 1, -1, 5, 6])
    listings = [guard_pages.tensor(wild, side)] * 8
    values, dense = (guard_pages.tensor(np.ones(x, np.float32), side) for x in (5, (5, 19)))
    product = dispatch.apply(SPARSE_MATMUL, (values, dense, *listings))
    assert product[:, -1].tolist() == [0, 5, 0, 5, 0]
    assert dispatch.apply(SAMPLED_MATMUL, (dense, dense, *listings)).tolist() == [19] * 5
