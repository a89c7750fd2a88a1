"""A slice of `op_db`, and proof that the harness notices faults."""

import functools
import re

import numpy as np
import pytest
import torch

import rushlight as rl
from conformance import cases, judging, oracle
from conformance.__main__ import main
from conformance.comparing import differences
from conformance.judging import Options, Status, judge
from conformance.observing import Sample, observe
from conformance.portable import Builder, Operand, Seen
from conformance.rules import RULES, Rule, rule_for

ENTRIES = {each.full_name: each for each in cases.all_entries()}
OFFERED = [each for each in ENTRIES.values() if each.op(rl)]
PARTS = 8


def wrong(entries, options):
    verdicts = (judge(each, options) for each in entries)
    return [f"{each.entry.full_name} {failure}" for each in verdicts for failure in each.wrong]


@pytest.fixture
def _three_samples(monkeypatch):
    """On a fresh clone, PyTorch would first answer all of an entry's samples."""
    monkeypatch.setattr(judging, "cases_of", functools.partial(oracle.cases, most=3))


@pytest.mark.usefixtures("_three_samples")
@pytest.mark.parametrize("part", range(PARTS))
def test_some_samples_of_every_entry(part):
    options = Options(dtypes=("float32", "int64"), seed=part)
    assert not wrong(OFFERED[part::PARTS], options)


@pytest.mark.usefixtures("_three_samples")
def test_a_sample_of_some_entries_compiled():
    assert not wrong(OFFERED[::16], Options("compiled", ("float32",), samples=1))


@pytest.mark.usefixtures("_three_samples")
def test_a_sample_of_a_few_entries_on_a_device(device):
    assert not wrong(OFFERED[::120], Options(device, ("float32",), samples=1))


def _refuse(x):
    raise NotImplementedError("not built")


@pytest.mark.parametrize(
    ("name", "planted", "complaint"),
    [
        ("sin", lambda x: x.sin() * 1.0001, "result: .* values differ"),
        ("sin", lambda x: x.sin().double(), "result: has dtype float64"),
        ("sin", lambda x: x.sin()[None], "result: has shape"),
        ("sin", lambda x: (x.sin(), x), "gave"),
        ("sin", lambda x: x.sin().detach(), "gradient 0: .* values differ"),
        ("sin", lambda x: x.missing, "AttributeError"),
        ("neg", lambda x: x.detach().neg_() + (x.detach() - x), "argument 0: .* values differ"),
        # Right values, and with a cotangent of ones the right gradient too.
        ("flip", lambda x, dims: x.detach().flip(dims) + (x - x.detach()), "gradient 0"),
        ("sort", lambda x, *_, **__: (x, x.long() * 0), "values differ"),
        ("rand_like", lambda x, **options: rl.ones_like(x, **options), "cannot be 1"),
    ],
)
def test_a_planted_fault_is_wrong(monkeypatch, capsys, name, planted, complaint):
    assert main([name, "--dtypes", "float32"]) == 0
    monkeypatch.setattr(rl, name, planted)
    assert main([name, "--dtypes", "float32", "-vv"]) == 1
    assert re.search(complaint, capsys.readouterr().out)


def test_what_is_not_built_is_no_pass_and_no_fault(monkeypatch, capsys):
    monkeypatch.setattr(rl, "sin", _refuse)
    monkeypatch.delattr(rl, "cos")
    assert main(["sin", "cos", "randn"]) == 0
    output = capsys.readouterr().out
    assert "1 of 3 entries pass" in output
    assert "name missing 1, no samples 0, NotImplementedError 1, WRONG 0" in output
    assert "only shape, dtype and range were checked: randn" in output


@pytest.mark.parametrize(
    ("ours", "theirs", "agrees"),
    [(99.999, 100.001, True), (99.99, 100.001, False), (99.999, 100, False), (99, 150, False)],
)
def test_rounding_is_forgiven_as_far_as_pytorch_has_it_too(ours, theirs, agrees):
    def seen(number, dtype="float32"):
        return {"result": Seen(np.array([number], dtype), dtype, "strided", ())}

    case = cases.Case(Sample((), {}), False, False, seen(theirs), seen(100, "float64"))
    assert any(differences(seen(ours), case, Rule(), strides=False)) != agrees


@pytest.mark.parametrize("library", [rl, torch])
@pytest.mark.parametrize(("strides", "offset"), [((1, 2), 0), ((0, 2), 1), ((4, 1), 3)])
def test_an_argument_keeps_its_geometry(library, strides, offset):
    size = 6 if offset == 0 else 12
    operand = Operand(np.arange(size * 1.0), "float64", (2, 3), strides, offset, "strided", True)
    tensor = Builder(library, "cpu")(operand)
    assert (tensor.stride(), tensor.storage_offset()) == (strides, offset)
    assert (tensor.tolist(), tensor.is_leaf) == (operand.array().tolist(), True)


def test_an_entry_is_called_as_op_db_calls_it():
    for entry in OFFERED:
        info = oracle.INFOS[entry.full_name]
        if entry.op(torch) is info.op or "float32" not in entry.dtypes:
            continue
        case, rule = cases.cases_of(entry, "float32")[-1], rule_for(entry)
        if not case.is_random:
            theirs = observe(torch, info.op, case.sample, rule, differentiate=case.differentiate)
            assert not list(differences(theirs, case, rule, strides=True)), entry.full_name


@pytest.mark.parametrize("name", ["add", "gather", "nn.functional.cross_entropy"])
def test_the_samples_are_those_of_op_db(name):
    theirs = list(oracle.INFOS[name].sample_inputs("cpu", torch.float32, requires_grad=True))
    ours = cases.cases_of(ENTRIES[name], "float32")
    assert [each.sample.args[0].array().tolist() for each in ours[: len(theirs)]] == [
        each.input.tolist() for each in theirs
    ]


def test_every_rule_has_an_entry_and_a_reason():
    assert set(RULES) <= set(ENTRIES) | {each.name for each in ENTRIES.values()}
    assert all(each.reason for each in RULES.values())


def test_kept_cases_are_renewed_when_their_version_changes(monkeypatch, tmp_path):
    monkeypatch.setattr(cases, "FOLDER", tmp_path)
    assert judge(ENTRIES["sin"], Options(dtypes=("bool",))).status is Status.PASS
    monkeypatch.setattr(oracle, "cases", lambda *_: [])
    assert cases.cases_of(ENTRIES["sin"], "bool")
    monkeypatch.setattr(cases, "_version", lambda _: "another")
    assert not cases.cases_of(ENTRIES["sin"], "bool")
