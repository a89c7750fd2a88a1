import copy
import gc
import pickle
import weakref

import pytest
import torch

import rushlight as rl
from rushlight import nn
from tests.nn.twins import assert_same_error


def network(fw):
    """A tree with a tied weight, a shared child, empty slots and both kinds of buffer."""
    net = fw.nn.Module()
    net.scale = fw.nn.Parameter(fw.ones(2))
    net.body = fw.nn.Sequential(fw.nn.Linear(2, 2), fw.nn.BatchNorm1d(2))
    net.head = fw.nn.Linear(2, 2, bias=False)
    net.head.weight = net.body[0].weight
    net.alias = net.body
    net.add_module("absent", None)
    net.register_buffer("steps", fw.tensor([3]))
    net.register_buffer("scratch", fw.ones(2), persistent=False)
    return net


def names(pairs):
    return [name for name, _ in pairs]


def contents(net):
    return [
        names(net.named_parameters()),
        names(net.named_parameters("top", remove_duplicate=False)),
        names(net.named_parameters(recurse=False)),
        names(net.named_buffers()),
        names(net.named_children()),
        names(net.named_modules()),
        names(net.named_modules(remove_duplicate=False)),
        list(net.state_dict(prefix="top.")),
        repr(net),
    ]


def run(statement, fw):
    net = network(fw)
    exec(statement, {"net": net, "fw": fw, "nn": fw.nn})
    return net


@pytest.mark.parametrize(
    "statement",
    [
        "pass",
        "net.scale = None",
        "net.body = nn.ReLU()",
        "net.head = nn.Parameter(fw.ones(1))",
        "net.scratch = nn.Parameter(fw.ones(1))",
        "net.steps = nn.ReLU()",
        "net.scratch = fw.zeros(3); net.steps = None",
        "net.note = 1; net.note = nn.ReLU()",
        "net.plain = fw.ones(1)",
        "del net.scale, net.body, net.scratch; net.register_buffer('scratch', fw.ones(1))",
        "net.apply = nn.Linear(1, 1); net.apply(id)",
        "net.extra_repr = lambda: 'one\\ntwo'",
    ],
)
def test_registration(statement):
    assert contents(run(statement, rl)) == contents(run(statement, torch))


@pytest.mark.parametrize(
    "statement",
    [
        "net.missing",
        "del net.missing",
        "net(fw.ones(1))",
        "net.scale = fw.ones(2)",
        "net.scale = nn.ReLU()",
        "net.body = 3",
        "net.steps = 3",
        "net.register_parameter('p', fw.ones(1))",
        "net.register_parameter('steps', None)",
        "net.register_buffer('a.b', None)",
        "net.register_buffer('', None)",
        "net.register_buffer(1, None)",
        "net.add_module('train', None)",
        "net.get_submodule('body.2')",
        "net.get_submodule('scale')",
        "net.get_parameter('steps')",
        "net.get_buffer('scale')",
        "net.train('yes')",
        "net.to(fw.int64)",
        "net.load_state_dict([])",
        "nn.Module.__new__(nn.Module).weight = net.scale",
        "nn.Module.__new__(nn.Module).child = net",
    ],
)
def test_refusals(statement):
    assert_same_error(lambda fw: run(statement, fw))


def test_lookup_by_path():
    net = network(rl)
    assert net.get_submodule("") is net
    assert net.get_submodule("body.1") is net.body[1]
    assert net.get_parameter("body.0.bias") is net.body[0].bias
    assert net.get_buffer("steps") is net.steps


def test_members_are_plain_attributes():
    assert not hasattr(nn.Module, "__getattr__")
    assert {"scale", "body", "steps"} <= vars(network(rl)).keys()


@pytest.mark.parametrize("registry", ["_parameters", "_buffers", "_modules"])
@pytest.mark.parametrize(
    "edit",
    [
        "r['a'] = new",
        "r['b'] = new",
        "r.update(a=new, b=new)",
        "r |= {'b': new}",
        "r.setdefault('b', new)",
        "del r['a']",
        "r.pop('a'); r.pop('b', None)",
        "r.popitem()",
        "r.clear()",
        "r.copy().clear(); copy.copy(r).clear()",
        "setattr(m, registry, {'b': old}); getattr(m, registry)['b'] = new",
    ],
)
def test_attributes_follow_direct_edits(registry, edit):
    m, old, new = nn.Module(), object(), object()
    r = getattr(m, registry)
    r["a"] = old
    exec(edit, {**locals(), "copy": copy})
    assert {name: getattr(m, name) for name in "ab" if hasattr(m, name)} == getattr(m, registry)


class BareSetState(nn.Linear):
    def __setstate__(self, state):
        self.__dict__.update(state)


def repickle(module):
    return pickle.loads(pickle.dumps(module))


@pytest.mark.parametrize("clone", [copy.deepcopy, repickle])
def test_deep_copies_keep_ties_and_are_independent(clone):
    net = network(rl)
    net.extra = BareSetState(1, 1)
    twin = clone(net)
    assert contents(twin) == contents(net)
    assert twin.head.weight is twin.body[0].weight is not net.head.weight
    assert twin.head.weight.tolist() == net.head.weight.tolist()

    twin.scale = twin.extra.bias = None
    assert twin.scale is twin._parameters["scale"] is twin.extra.bias is None
    assert net.scale is not None
    assert net.extra.bias is not None


def test_shallow_copy_shares_tensors():
    layer = nn.Linear(1, 1)
    twin = copy.copy(layer)
    twin.bias = None
    assert twin.weight is layer.weight
    assert twin.bias is twin._parameters["bias"] is None
    assert layer.bias is layer._parameters["bias"] is not None


def test_modules_are_freed_without_the_cycle_collector():
    gc.disable()
    try:
        reference = weakref.ref(network(rl).head)
        assert reference() is None
    finally:
        gc.enable()


def test_modes_reach_the_whole_tree():
    net = network(rl)
    assert not any(module.training for module in net.eval().modules())
    assert all(module.training for module in net.train().modules())
    assert not any(p.requires_grad for p in net.requires_grad_(False).parameters())


def test_apply_visits_children_first():
    visited = []
    net = network(rl).apply(visited.append)
    assert visited == [*net.body, net.body, net.head, net]


def test_zero_grad(engine):
    layer = nn.Linear(2, 1)
    layer(rl.ones(2)).sum().backward()
    grad = layer.weight.grad
    layer.zero_grad(set_to_none=False)
    assert layer.weight.grad.tolist() == grad.tolist() == [[0, 0]]
    layer.zero_grad()
    assert layer.weight.grad is None


@pytest.mark.parametrize(
    "convert",
    [
        lambda net: net.double(),
        lambda net: net.to(rl.float64),
        lambda net: net.to("cpu", rl.float64, non_blocking=True),
        lambda net: net.to(rl.ones(1, dtype=rl.float64)).cpu(),
    ],
)
def test_conversion_keeps_parameters_and_integers(convert, engine):
    net = network(rl)
    weight = net.head.weight
    net.head(rl.ones(2)).sum().backward()
    assert convert(net) is net
    assert net.head.weight is net.body[0].weight is weight
    assert weight.requires_grad
    assert weight.dtype == weight.grad.dtype == net.scratch.dtype == rl.float64
    assert net.steps.dtype == rl.int64
    assert net.body(rl.ones(3, 2, dtype=rl.float64, device=weight.device)).dtype == rl.float64
    assert net.float().scale.dtype == rl.float32


@pytest.mark.parametrize("fw", [rl, torch])
def test_assigning_a_buffer(fw):
    layer = fw.nn.Module()
    layer.kept = fw.nn.parameter.Buffer(fw.ones(2))
    layer.scratch = fw.nn.parameter.Buffer(fw.ones(2), persistent=False)
    assert type(layer.kept) is fw.Tensor
    assert not isinstance(fw.ones(2), fw.nn.parameter.Buffer)
    assert [name for name, _ in layer.named_buffers()] == ["kept", "scratch"]
    assert list(layer.state_dict()) == ["kept"]


@pytest.mark.parametrize("fw", [rl, torch])
def test_a_subclass_of_parameter(fw):
    class Tagged(fw.nn.Parameter):
        def __new__(cls, data, tag):
            self = super().__new__(cls, data, requires_grad=False)
            self.tag = tag
            return self

    made = Tagged(fw.ones(2), "slow")
    assert (type(made), made.tag, made.requires_grad, made.tolist()) == (
        Tagged,
        "slow",
        False,
        [1, 1],
    )


@pytest.mark.parametrize("fw", [rl, torch])
def test_setting_a_submodule(fw):
    net = fw.nn.Sequential(fw.nn.Sequential(fw.nn.Linear(1, 1)))
    net.set_submodule("0.extra", new := fw.nn.ReLU())
    assert net[0][1] is new
    for target, strict in [("0.other", True), ("0.0.weight", False), ("1.0", False)]:
        with pytest.raises(AttributeError):
            net.set_submodule(target, new, strict)
    with pytest.raises(ValueError):
        net.set_submodule("", new)


@pytest.mark.parametrize("fw", [rl, torch])
def test_type_to_empty_and_compile(fw):
    layer = fw.nn.BatchNorm1d(2)
    assert layer.compile(mode="default") is None
    assert layer.type(fw.DoubleTensor).to_empty(device="cpu") is layer
    assert {each.dtype for each in layer.state_dict().values()} == {fw.float64}
    assert (layer.weight.shape, layer.weight.requires_grad) == ((2,), True)


@pytest.mark.parametrize("fw", [rl, torch])
def test_arguments_reach_a_later_base_only_if_asked(fw):
    class Named:
        def __init__(self, name):
            self.name = name

    class Both(fw.nn.Module, Named):
        pass

    with pytest.raises(TypeError):
        Both("rush")
    Both.call_super_init = True
    assert Both("rush").name == "rush"


def test_sharing_memory():
    layer = nn.BatchNorm1d(2)
    assert layer.share_memory() is layer
    assert all(each.is_shared() for each in layer.state_dict().values())
