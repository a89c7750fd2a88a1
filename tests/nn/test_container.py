"""The same edits to both frameworks' containers leave the same contents."""

from collections import OrderedDict

import pytest
import torch

import rushlight as rl
from tests.nn.twins import assert_same_error

LAYERS = "[Linear(1, 2), ReLU(), ReLU(), Linear(2, 3)]"
SEQUENTIAL = f"m = Sequential(*{LAYERS})"
NAMED = "m = Sequential(OrderedDict(first=Linear(1, 2), act=ReLU(), last=Linear(2, 3)))"
LIST = f"m = ModuleList({LAYERS})"
DICT = "m = ModuleDict({'b': Linear(1, 2), 'a': ReLU()})"
PARAMETERS = "m = ParameterList([fw.ones(2, 3), Parameter(fw.ones(1)), 'note'])"

SEQUENCE_EDITS = [
    "m = m[-1]",
    "m = m[1:]",
    "m = m[::-2]",
    "m[-2] = Tanh()",
    "del m[0]",
    "del m[1:3]",
    "m.append(Tanh())",
    "m.extend([Tanh(), Linear(3, 1)])",
    "m.insert(1, Linear(2, 2))",
    "m.insert(4, Tanh())",
    "m.append(m.pop(0))",
    "m = m + m[:1]",
    "m += m[:1]",
    "m = ModuleList(reversed(m))",
]


def run(program, framework):
    scope = {**vars(framework.nn), "fw": framework, "OrderedDict": OrderedDict}
    exec(program, scope)
    return scope["m"]


@pytest.mark.parametrize(
    "program",
    [
        *(f"{start}; {edit}" for start in (SEQUENTIAL, LIST) for edit in SEQUENCE_EDITS),
        f"{SEQUENTIAL}; m = 2 * m",
        f"{SEQUENTIAL}; m *= 3",
        f"{SEQUENTIAL}; m.insert(-1, Tanh())",
        f"{NAMED}; m = m[1:]",
        f"{NAMED}; m[1] = Tanh(); m.last = Linear(2, 1)",
        f"{NAMED}; del m[0]",
        f"{DICT}; m['c'] = m.pop('b')",
        f"{DICT}; del m['a']; m.update([('z', Tanh())])",
        f"{DICT}; m = ModuleDict(m); m = ModuleList([*m.values(), m.b])",
        f"{DICT}; m.clear()",
        f"{PARAMETERS}; m[-1] = fw.ones(4); m += [fw.ones(())]",
        f"{PARAMETERS}; m = m[1:]",
        f"{PARAMETERS}; m = m[:1]",
        f"{LIST}; m = ModuleList([Sequential(m), Sequential(m), Sequential(), ModuleList()])",
    ],
)
def test_edits(program):
    ours, theirs = run(program, rl), run(program, torch)
    assert repr(ours).replace("rushlight.", "torch.") == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert len(list(ours.parameters())) == len(list(theirs.parameters()))


@pytest.mark.parametrize(
    "program",
    [
        "Sequential([ReLU()])",
        f"{SEQUENTIAL}; m[4]",
        f"{SEQUENTIAL}; m['0']",
        f"{SEQUENTIAL}; m[-5] = ReLU()",
        f"{SEQUENTIAL}; m.insert(5, ReLU())",
        f"{SEQUENTIAL}; m + [ReLU()]",
        f"{SEQUENTIAL}; m * 0",
        "ModuleList(ReLU())",
        f"{LIST}; m.append(3)",
        f"{LIST}; m(fw.ones(1))",
        f"{DICT}; m['missing']",
        f"{DICT}; m['keys'] = ReLU()",
        "ModuleDict([ReLU()])",
        "ModuleDict([('a', ReLU(), 3)])",
        "ParameterList(fw.ones(2, 3))",
        f"{PARAMETERS}; m[3]",
        f"{PARAMETERS}; m(fw.ones(1))",
    ],
)
def test_refusals(program):
    assert_same_error(lambda framework: run(program, framework))


def test_refused_insertion_changes_nothing():
    layers = run(LIST, rl)
    with pytest.raises(TypeError):
        layers.insert(1, "relu")
    assert len(layers) == 4


def test_parameter_dict():
    def script(fw):
        table = fw.nn.ParameterDict({"b": fw.ones(2, 1), "a": 3})
        table.update([("z", fw.zeros(1)), ("y", fw.nn.Parameter(fw.zeros(3)))])
        table.setdefault("c", fw.ones(1))
        merged = table | fw.nn.ParameterDict({"d": None})
        del table["z"]
        table["b"] = fw.ones(4)
        seen = [repr(table), list(reversed(merged)), list(table.state_dict()), "a" in table]
        seen += [table.popitem()[0], table.pop("a"), table.get("a", 5), len(table.copy())]
        table.clear()
        return [*seen, list(table.parameters()), list(table.fromkeys("qp", 1).items())]

    assert script(rl) == script(torch)
