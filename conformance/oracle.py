"""Take the samples from PyTorch, with its answers. Only this module imports it."""

import dataclasses
import functools
import itertools
import random
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_utils import SEED

from conformance import rules
from conformance.cases import Case
from conformance.entries import Entry, Op, lookup
from conformance.observing import Observation, Sample, observe
from conformance.portable import CARRIERS, Call, Constant, Operand, bare_name, mapped

INFOS = {info.full_name: info for info in op_db}
_WIDEST = {
    **dict.fromkeys(("float16", "bfloat16", "float32"), "float64"),
    "complex64": "complex128",
}


def entries() -> list[Entry]:
    return [
        Entry(
            info.full_name,
            info.name,
            callable(lookup(torch, info.name)),
            frozenset(map(bare_name, info.supported_dtypes("cpu"))),
        )
        for info in op_db
    ]


def cases(entry: Entry, dtype_name: str, most: int | None = None) -> list[Case]:
    """All of them, or a seeded choice of at `most` so many, which spares answering the rest."""
    info, dtype = INFOS[entry.full_name], getattr(torch, dtype_name)
    op, rule = entry.op(torch) or info.op, rules.rule_for(entry)
    tracked = dtype in info.supported_backward_dtypes("cpu")
    with warnings.catch_warnings(action="ignore"):
        samples = list(_samples(info, dtype, tracked))
        if tracked:
            # Some samples are offered only to those who ask for no gradient.
            known = set(map(str, samples))
            samples += [each for each in _samples(info, dtype, False) if str(each) not in known]
        if most is not None:
            random.Random(entry.full_name).shuffle(samples)
        answered = (_answered(op, sample, rule, tracked) for sample in samples)
        return list(itertools.islice((case for case in answered if case is not None), most))


def _samples(info: Any, dtype: torch.dtype, tracked: bool) -> Iterator[Sample]:
    """What `info.sample_inputs` gives, without its slow walks of the stack."""
    _reseed()
    for each in info.sample_inputs_func(info, "cpu", dtype, tracked):
        yield _portable(each)
        _reseed()


def _reseed() -> None:
    torch.default_generator.manual_seed(SEED)
    random.seed(SEED)
    np.random.seed(SEED)  # noqa: NPY002


def _answered(op: Op, sample: Sample, rule: rules.Rule, tracked: bool) -> Case | None:
    """None if PyTorch refuses its own sample."""
    for differentiate in (True, False) if tracked else (False,):
        run = functools.partial(observe, torch, op, rule=rule, differentiate=differentiate)
        before = torch.get_rng_state()
        if (expected := _attempt(run, sample)) is not None:
            is_random = not torch.equal(before, torch.get_rng_state())
            wide = None if is_random else _widened(sample)
            truth = wide and _attempt(run, wide)
            return Case(sample, differentiate, is_random, expected, truth or {})
    return None


def _attempt(run: Op, sample: Sample) -> Observation | None:
    try:
        return run(sample)
    except (RuntimeError, ValueError, IndexError):
        return None


def _widened(sample: Sample) -> Sample | None:
    """The same numbers in double precision, unless they have it already."""
    wide: dict[Operand | Constant, Any] = {}

    def widen(item: Any) -> Any:
        if isinstance(item, Constant) and item.name in _WIDEST:
            return wide.setdefault(item, Constant(_WIDEST[item.name]))
        if not isinstance(item, Operand) or (dtype := _WIDEST.get(item.dtype)) is None:
            return item
        changed = dataclasses.replace(item, storage=item.storage.astype(dtype), dtype=dtype)
        return wide.setdefault(item, changed)

    result = Sample(*mapped(widen, tuple(sample)))
    return result if wide else None


def _portable(sample: Any) -> Sample:
    operands: dict[int, Operand] = {}

    def convert(item: Any) -> Any:
        match item:
            case torch.Tensor():
                return operands.setdefault(id(item), _operand(item))
            case torch.dtype() | torch.layout() | torch.memory_format():
                return Constant(bare_name(item))
            case torch.Size():
                return Call("Size", tuple(item))
            case torch.device():
                return Call("device", str(item))
            case torch.nn.PairwiseDistance():
                return Call("nn.PairwiseDistance", item.norm)
        return item

    return Sample(*mapped(convert, ((sample.input, *sample.args), dict(sample.kwargs))))


def _operand(tensor: torch.Tensor) -> Operand:
    dtype, layout = bare_name(tensor.dtype), bare_name(tensor.layout)
    plain = tensor.detach().to_dense().resolve_conj().resolve_neg()
    count = plain.untyped_storage().nbytes() // plain.element_size()
    storage = plain.as_strided((count,), (1,), 0).to(getattr(torch, CARRIERS.get(dtype, dtype)))
    geometry = tuple(plain.shape), plain.stride(), plain.storage_offset()
    return Operand(storage.numpy().copy(), dtype, *geometry, layout, tensor.requires_grad)
