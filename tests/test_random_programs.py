"""Deferral is invisible: random programs give what PyTorch gives, and always the same bits.

`RANDOM_PROGRAMS` multiplies the number of programs, and `RANDOM_PROGRAMS_FROM` is the first seed.
"""

import gc
import os
import warnings

import numpy as np
import pytest
import torch

import rushlight as rl
from rushlight.backends.interface import DeviceBlock
from rushlight.backends.memory import Block
from rushlight.engine.node import constant, leaf
from rushlight.graph.program import layout
from rushlight.tensor import dispatch
from support.random_programs import (
    PRELUDE,
    as_when_used,
    generate,
    namespace,
    refresh_views,
    shrink,
)
from support.schedules import cut_at_random

SMALL = (2, 3, 4, 6)
#: Large enough for several chunks and for partial sums, with ragged tails.
LARGE = (3, 130, 517)
#: One structure at these sizes in turn binds a schedule again.
REBOUND = [(18, 30, 42), (42, 66, 78), (66, 18, 102)]


def seeds(count):
    first = int(os.environ.get("RANDOM_PROGRAMS_FROM", "0"))
    return range(first, first + count * int(os.environ.get("RANDOM_PROGRAMS", "1")))


def described(x):
    """What can be observed of a tensor or an array: its facts, and its values."""
    if isinstance(x, np.ndarray):
        return {"shape": x.shape}, x.copy()
    facts = {"shape": tuple(x.shape), "dtype": str(x.dtype).split(".")[-1]}
    facts |= {"requires_grad": x.requires_grad, "is_leaf": x.is_leaf}
    if x.numel():
        facts["strides"] = [s for s, n in zip(x.stride(), x.shape, strict=True) if n > 1]
        facts["offset"] = x.storage_offset()
    # `numpy()` would make the storage shared, and so change how the rest of the program runs.
    return facts, np.array(dispatch.peek(x) if isinstance(x, rl.Tensor) else x.detach().numpy())


def observe(framework, lines, after_line=lambda scope: None, **replacements):
    """All that a program shows on its way, then all that it leaves behind."""
    seen = []
    scope = namespace(framework, see=lambda x: seen.append(("see", *described(x))), **replacements)
    for line in lines:
        exec(line, scope)
        after_line(scope)
    storages = {}
    for name in [name for name in scope if name[1:].isdecimal()]:
        x = scope.pop(name)
        facts, values = described(x)
        seen.append((name, facts, values))
        if not isinstance(x, np.ndarray):
            storage = x._storage if framework is rl else x.untyped_storage()
            facts["aliases"] = storages.setdefault(id(storage), (name, storage))[0]
            if x.is_leaf and x.grad is not None:
                facts, values = described(x.grad)
                facts.pop("offset", None)  # PyTorch may keep a view of the gradient it was given
                seen.append((f"{name}.grad", facts, values))
    return seen


def difference(lines):
    """How our run of a program differs from PyTorch's, if it does."""
    with as_when_used(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = observe(torch, lines, refresh_views)
    try:
        actual = observe(rl, lines)
    except Exception as error:
        return repr(error)
    if [each[0] for each in actual] != [each[0] for each in expected]:
        return f"got {[each[0] for each in actual]}, not {[each[0] for each in expected]}"
    for (name, facts, values), (_, right_facts, right) in zip(actual, expected, strict=True):
        if facts != right_facts:
            return f"{name} has {facts}, not {right_facts}"
        # Only gradients can be inexact: ties share them out, and they are not kept small.
        if not np.allclose(values, right, rtol=0, atol=1e-5 * np.abs(right).max(initial=1)):
            return f"{name} is\n{values}\nnot\n{right}"
    return None


def report(lines, find_fault):
    def fails(shorter):
        try:
            return find_fault(shorter) is not None
        except Exception:  # what is left is no valid program
            return False

    if find_fault(lines) is not None:
        lines = shrink(lines, fails)
        setting = f"T.settings.engine = {rl.settings.engine!r}"
        program = "\n".join(["import rushlight as T", setting, PRELUDE, *lines])
        pytest.fail(f"{program}\n\n{find_fault(lines)}", pytrace=False)


def test_programs_are_varied():
    """Lines that PyTorch refuses are dropped, so a fault in the generator could go unnoticed."""
    text = "\n".join(line for seed in range(60) for line in generate(seed, SMALL, 40))
    features = ".backward( .numpy() from_numpy .data no_grad T.cat @ conv2d index_put_ mask( see("
    features += " .unfold( .diagonal( .as_strided( .transpose_("
    assert [each for each in features.split() if each not in text] == []
    assert text.count("\n") > 60 * 30


@pytest.mark.parametrize("seed", seeds(150))
def test_interpreted(seed):
    with rl.settings.override(engine="interpreted"):
        report(generate(seed, SMALL, 40), difference)


@pytest.mark.parametrize("seed", seeds(20))
def test_eager(seed):
    with rl.settings.override(engine="interpreted", eager=True):
        report(generate(seed + 500_000, SMALL, 40), difference)


@pytest.mark.parametrize("seed", seeds(24))
def test_compiled(seed):
    with rl.settings.override(engine="compiled"):
        report(generate(seed + 1_000_000, SMALL, 30), difference)


@pytest.mark.parametrize("seed", seeds(6))
def test_compiled_in_pieces(seed):
    with rl.settings.override(engine="compiled"), cut_at_random(seed):
        report(generate(seed + 1_250_000, SMALL, 30), difference)


@pytest.mark.parametrize("seed", seeds(12))
def test_on_a_device(device, seed):
    with rl.settings.override(default_device=device):
        report(generate(seed + 1_500_000, SMALL, 30, shares=False), difference)


@pytest.mark.parametrize("seed", seeds(6))
def test_large(engine, seed):
    report(generate(seed + 2_000_000, LARGE, 20, shares=engine != "device"), difference)


@pytest.mark.parametrize("seed", seeds(5))
def test_one_program_at_several_sizes(seed):
    with rl.settings.override(engine="compiled"):
        for sizes in REBOUND:
            report(generate(seed + 3_000_000, sizes, 16), difference)


def inexact(seed, shape, dtype):
    return np.asarray(np.random.default_rng(seed).normal(size=shape) * 2).astype(dtype)


def rough(x):
    """In place of a clone, values that depend on every rounding along the way."""
    wide = x.double() if x.dtype is rl.float64 else x.float()
    normal = rl.nn.functional.layer_norm(wide, wide.shape[-1:])
    return x.clone().copy_(normal.tanh() * wide.softmax(0) + wide.mean() * wide.sigmoid())


def column_major(array):
    """A row-major tensor whose values happen to be stored the other way round."""
    if rl.get_default_device().type == "cpu":
        return dispatch.wrap(leaf(Block(np.array(array, order="F"))))
    transposed = constant(np.asarray(array).T, str(rl.get_default_device())).data
    dtype, shape, strides = transposed.layout.attrs
    of = layout(dtype, shape[::-1], strides[::-1], transposed.layout.device)
    return dispatch.wrap(leaf(DeviceBlock(of, transposed.memory)))


def changed_bits(lines):
    """What changes a program's bits, among the things that must not."""

    def bits(**options):
        seen = observe(rl, lines, data=inexact, rough=rough, **options)
        return [values.tobytes() for *_, values in seen]

    kept = []

    def hold_everything(scope):
        tensors = [x for x in scope.values() if isinstance(x, rl.Tensor)]
        kept.extend((x, x._storage.value) for x in tensors)

    with rl.settings.override(threads=1):
        plain = bits()
        variants = {
            "extra references": bits(after_line=hold_everything),
            "garbage collection": bits(after_line=lambda _: gc.collect(0)),
            "the stored layout": bits(make=column_major),
        }
    with rl.settings.override(threads=3):
        variants["the number of threads"] = bits()
    return next((f"{name} changed the bits" for name in variants if variants[name] != plain), None)


@pytest.mark.parametrize("seed", seeds(4))
def test_bits_depend_on_the_program_alone(engine, seed):
    sizes = LARGE if seed % 2 else REBOUND[0]
    report(generate(seed + 4_000_000, sizes, 16, shares=engine != "device"), changed_bits)
