"""The tuned kernels against PyTorch, at random sizes, layouts and dtypes, and on special values."""

import os

import numpy as np
import pytest
import torch

import rushlight as rl
from backends.cpu.test_kernels import BACKENDS, TARGETS, _guard_allocations
from rushlight.engine import execute
from rushlight.tensor import dispatch
from support import guard_pages

FIRST, TIMES = (int(os.environ.get(f"RANDOM_PROGRAMS{x}", y)) for x, y in [("_FROM", 0), ("", 1)])


class Trial:
    """Draws operands, and compares a function of them with PyTorch's in float64."""

    def __init__(self, seed, monkeypatch):
        self.rng, self._monkeypatch, self._seed = np.random.default_rng(seed), monkeypatch, seed
        self.dtype = self.pick(np.float32, np.float32, np.float64)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def size(self, *edges):
        """Small, or next to where a kernel changes its ways."""
        return max(self.pick(*edges, 3, 9) + int(self.rng.integers(-2, 3)), 1)

    def floats(self, *shape, special=False):
        values = self.rng.standard_normal(shape).astype(self.dtype)
        for _ in range(2 if special and values.size else 0):
            values.flat[self.rng.integers(values.size)] = self.pick(np.nan, np.inf, -np.inf)
        return values

    def _stored(self, values, side):
        """The same values with their axes in some order, and sometimes with gaps."""
        order = self.pick(np.arange(values.ndim), self.rng.permutation(values.ndim))
        step = self.pick(1, 1, 1, 2)
        x = guard_pages.tensor(values.transpose(order).repeat(step, -1), side)
        return x[..., ::step].permute(*np.argsort(order).tolist())

    def check(self, function, *arrays, order=1):
        """`order` is that of the highest derivative."""
        side = self.pick("start", "end")
        _guard_allocations(self._monkeypatch, side)
        theirs = [torch.tensor(x.astype(float) if x.dtype.kind == "f" else x) for x in arrays]
        ours = [self._stored(x, side) for x in arrays]
        found = _derivatives(rl, function, ours, order)
        for n, want in enumerate(_derivatives(torch, function, theirs, order)):
            got, want = dispatch.peek(found[n]), want.detach().numpy()
            largest = np.abs(want[np.isfinite(want)]).max(initial=1)
            error = 100 * np.finfo(self.dtype).eps * largest
            message = f"seed {self._seed}, result {n}, shapes {[x.shape for x in arrays]}"
            np.testing.assert_allclose(got, want, rtol=0, atol=error, err_msg=message)


def _derivatives(fw, function, operands, order):
    leaves = [x.requires_grad_() for x in operands if order and x.is_floating_point()]
    results = last = [function(fw, *operands)]
    rng = np.random.default_rng(0)
    for level in range(order):
        seeds = [rng.standard_normal(x.shape, np.float32) for x in last]
        total = sum((x * fw.tensor(seed)).sum() for x, seed in zip(last, seeds, strict=True))
        last = fw.autograd.grad(
            total, leaves, create_graph=level < order - 1, materialize_grads=True
        )
        results = [*results, *last]
    return results


@pytest.fixture(params=TARGETS)
def trials(request, monkeypatch):
    monkeypatch.setattr(execute, "backend", lambda *_, **__: BACKENDS[TARGETS[request.param]])
    start = FIRST + 100_000 * list(TARGETS).index(request.param)
    return lambda count: (Trial(start + n, monkeypatch) for n in range(count * TIMES))


def test_products(trials):
    for t in trials(40):
        m, k, n = t.size(0, 0, 17, 130), t.size(16, 128, 257, 4096, 6145), t.size(0, 0, 33, 130)
        if t.pick(False, False, False, True):
            m, k, n = t.size(2048, 4097), t.size(16, 129), 1
        left, right = t.pick(((), ()), ((2,), ()), ((2, 1), (3,)), ((), (2,)))
        special = t.pick(False, True)
        a, b = t.floats(*left, m, k, special=special), t.floats(*right, k, n, special=special)
        t.check(lambda fw, a, b: a @ b, a, b, order=0 if special else 1)


def test_depthwise_convolution(trials):
    for t in trials(15):
        channels, window = t.size(0, 16, 33, 257), (t.size(0, 2), t.size(0, 2))
        options = {
            "stride": (t.pick(1, 2, 3), t.pick(1, 2)),
            "dilation": (t.pick(1, 2), t.pick(1, 1, 3)),
            "padding": (t.pick(0, 1, 4), t.pick(0, 2)),
            "groups": channels,
        }
        spans = [(size - 1) * gap for size, gap in zip(window, options["dilation"], strict=True)]
        x = t.floats(t.pick(0, 1, 2, 3), channels, spans[0] + t.size(0), spans[1] + t.size(0, 57))
        t.check(
            lambda fw, *operands, options=options: fw.nn.functional.conv2d(*operands, **options),
            *(x, t.floats(channels, 1, *window), t.floats(channels)),
            order=t.pick(1, 1, 1, 2) if x.size else 1,
        )


def _attention(causal):
    def attend(fw, q, k, v, mask=None):
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            return fw.nn.functional.scaled_dot_product_attention(
                q, k, v, mask, is_causal=causal, enable_gqa=q.size(1) != k.size(1)
            )

    return attend


def test_attention(trials):
    for t in trials(10):
        queries, keys = t.size(6, 128, 134, 257), t.size(0, 16, 128, 257)
        (width, values), heads = t.pick((1, 33), (24, 7), (128, 128), (256, 256)), t.pick(2, 4)
        arrays = [t.floats(2, heads, queries, width)]
        arrays += [t.floats(2, 2, keys, each) for each in (width, values)]
        kind = t.pick("plain", "causal", "causal", "mask", "bias")
        if kind in ("mask", "bias"):
            seen = t.rng.random((2, 1, queries, keys)) < t.pick(0.01, 0.5)
            seen[0, 0, t.rng.integers(queries)] = seen[1, 0, :, : keys // 2] = False
            arrays.append(seen if kind == "mask" else np.where(seen, t.floats(keys), -np.inf))
        t.check(_attention(kind == "causal"), *arrays, order=t.pick(1, 1, 1, 2))


def test_attention_on_special_values(trials):
    for t in trials(20):
        queries, keys, spoilt = t.size(6, 134), t.size(16, 134), t.pick(0, 1, 2)
        shapes = (1, 2, queries, 24), (1, 2, keys, 24), (1, 2, keys, 7)
        arrays = [t.floats(*each, special=n == spoilt) for n, each in enumerate(shapes)]
        t.check(_attention(causal=False), *arrays, order=0)


def test_attention_drops_the_same_weights_in_backward(trials):
    def attend(fw, q, k, v):
        """With an identity among the values, the output shows which weights were kept."""
        nonlocal kept
        if fw is torch:
            weights = (q @ k.mT / 24**0.5).softmax(-1)
            return (weights * torch.tensor(kept) / 0.7) @ v
        both = rl.cat([v, rl.eye(k.size(1), dtype=v.dtype).expand(2, -1, -1)], -1)
        output = rl.nn.functional.scaled_dot_product_attention(q, k, both, dropout_p=0.3)
        kept = dispatch.peek(output[..., 7:] != 0).copy()
        return output[..., :7]

    for t in trials(3):
        queries, keys, kept = t.size(6, 134), t.pick(9, 131), None
        t.check(attend, t.floats(2, queries, 24), t.floats(2, keys, 24), t.floats(2, keys, 7))


def test_operands_in_different_layouts(trials):
    for t in trials(25):
        shape = t.rng.permutation([t.size(0), t.size(16, 33), t.size(16, 128, 1025)]).tolist()
        arrays, axis = [t.floats(*shape, special=n == 0) for n in range(3)], t.pick(0, 1, 2)
        function = t.pick(
            lambda fw, a, b, c: fw.where(a > b, a, c) * b,
            lambda fw, a, b, c, axis=axis: (a * b + c).sum(axis),
            lambda fw, a, b, c, axis=axis: fw.cat([a, b * c], axis).mT.contiguous(),
            lambda fw, a, b, c, axis=axis: a.argmax(axis) + b.amin(axis),
            lambda fw, a, b, c: a.add_(b.flip(1)).mul_(c),
        )
        t.check(function, *arrays, order=0)
