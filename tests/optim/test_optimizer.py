"""The interface that all optimizers share: groups, copies, printing and errors."""

import copy
import pickle

import pytest
import torch

import rushlight as rl
from optim.agreement import assert_agree
from rushlight.engine.node import local

NAMES = ["SGD", "Adam", "AdamW", "Adagrad", "RMSprop", "Adadelta", "Adamax"]
NAMES += ["NAdam", "RAdam", "ASGD", "Rprop"]


def _step(optimizer, p):
    optimizer.step(lambda: p.sum().backward() or p.sum().item())


def _load(framework, saved, current):
    framework.optim.SGD(current).load_state_dict(framework.optim.SGD(saved).state_dict())


MISTAKES = {
    "one tensor": lambda f, p: f.optim.SGD(p),
    "no parameters": lambda f, p: f.optim.SGD([]),
    "no tensor": lambda f, p: f.optim.SGD([1.0]),
    "no leaf": lambda f, p: f.optim.SGD([p * 2]),
    "a set": lambda f, p: f.optim.SGD([{"params": {p}}]),
    "no dict": lambda f, p: f.optim.SGD([p]).add_param_group([p]),
    "in two groups": lambda f, p: f.optim.SGD([{"params": [p]}, {"params": [p]}]),
    "some named": lambda f, p: f.optim.SGD([("p", p)]).add_param_group({"params": [f.ones(1)]}),
    "negative rate": lambda f, p: f.optim.SGD([p], lr=-1),
    "NaN rate": lambda f, p: f.optim.Adam([p], lr=float("nan")),
    "several rates": lambda f, p: f.optim.Adam([p], lr=f.ones(2)),
    "negative momentum": lambda f, p: f.optim.SGD([p], momentum=-1),
    "Nesterov alone": lambda f, p: f.optim.SGD([p], nesterov=True),
    "Nesterov damped": lambda f, p: f.optim.SGD([p], momentum=1, dampening=0.1, nesterov=True),
    "beta of one": lambda f, p: f.optim.Adam([p], betas=(0.9, 1.0)),
    "negative eps": lambda f, p: f.optim.AdamW([p], eps=-1),
    "negative decay": lambda f, p: f.optim.AdamW([p], weight_decay=-1),
    "negative rate decay": lambda f, p: f.optim.Adagrad([p], lr_decay=-1),
    "negative accumulator": lambda f, p: f.optim.Adagrad([p], initial_accumulator_value=-1),
    "negative alpha": lambda f, p: f.optim.RMSprop([p], alpha=-1),
    "rho above one": lambda f, p: f.optim.Adadelta([p], rho=2),
    "etas in the wrong order": lambda f, p: f.optim.Rprop([p], etas=(1.2, 0.5)),
    "SparseAdam without eps": lambda f, p: f.optim.SparseAdam([p], eps=0),
    "SparseAdam on complex numbers": lambda f, p: f.optim.SparseAdam([f.ones(1) * 1j]),
    "SparseAdam on a dense gradient": lambda f, p: _step(f.optim.SparseAdam([p]), p),
    "LBFGS with groups": lambda f, p: f.optim.LBFGS([{"params": [p]}, {"params": []}]),
    "LBFGS with another search": lambda f, p: _step(f.optim.LBFGS([p], line_search_fn="x"), p),
    "other groups saved": lambda f, p: _load(f, [{"params": [p]}, {"params": []}], [p]),
    "other sizes saved": lambda f, p: _load(f, [p, f.ones(1)], [p]),
    "no step": lambda f, p: f.optim.Optimizer([p], {}).step(),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_raises_what_pytorch_raises(mistake):
    with pytest.raises((TypeError, ValueError, RuntimeError)) as theirs:
        MISTAKES[mistake](torch, torch.ones(2, requires_grad=True))
    with pytest.raises(theirs.type):
        MISTAKES[mistake](rl, rl.ones(2, requires_grad=True))


@pytest.mark.parametrize("name", NAMES)
def test_an_option_that_is_not_built_is_named(name):
    with pytest.raises(NotImplementedError, match="differentiable"):
        getattr(rl.optim, name)([rl.ones(1)], differentiable=True)


def test_state_of_another_shape_is_refused():
    small, large = (rl.ones(size, requires_grad=True) for size in (1, 3))
    optimizer = rl.optim.Adagrad([large])
    optimizer.load_state_dict(rl.optim.Adagrad([small]).state_dict())
    large.sum().backward()
    with pytest.raises(RuntimeError, match=r"shape \(3,\).*shape \(1,\)"):
        optimizer.step()


def test_a_repeated_parameter_warns():
    with pytest.warns(UserWarning, match="twice"):
        rl.optim.SGD([rl.ones(1)] * 2)


@pytest.mark.parametrize("name", [*NAMES, "SparseAdam", "LBFGS"])
def test_defaults_names_and_printing(name):
    ours, theirs = (
        getattr(f.optim, name)(f.nn.Linear(2, 2).named_parameters()) for f in (rl, torch)
    )
    assert repr(ours) == repr(theirs)
    assert ours.defaults == theirs.defaults
    assert ours.state_dict()["param_groups"] == theirs.state_dict()["param_groups"]


def test_zero_grad_drops_or_fills():
    p = rl.ones(2, requires_grad=True)
    optimizer = rl.optim.SGD([p])
    p.sum().backward()
    grad = p.grad
    optimizer.zero_grad(set_to_none=False)
    assert p.grad is grad
    assert grad.tolist() == [0, 0]
    optimizer.zero_grad()
    assert p.grad is None


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("name", NAMES)
def test_a_copy_goes_on_alone_from_the_same_state(name, duplicate):
    def step(p, optimizer):
        optimizer.zero_grad()
        p.square().sum().backward()
        optimizer.step()
        return p.tolist()

    p = rl.ones(2, requires_grad=True)
    original = p, getattr(rl.optim, name)([p], 0.1)
    step(*original)
    copied = duplicate(original)
    assert [step(*original) for _ in range(2)] == [step(*copied) for _ in range(2)]


def test_a_step_written_by_hand_runs_what_is_pending():
    class Halving(rl.optim.Optimizer):
        def step(self):
            self.param_groups[0]["params"][0].mul_(0.5)

    p = rl.ones(2)
    Halving([p], {}).step()
    assert local.recording.nodes == []
    assert p.tolist() == [0.5, 0.5]


def _stepped(framework, make):
    p = framework.tensor([1.0, 2.0], requires_grad=True)
    optimizer = make([p])
    p.grad = framework.tensor([0.5, -1.0])
    optimizer.step()
    return p


@pytest.mark.parametrize("name", NAMES)
def test_groups_taken_over_from_adamw_keep_only_the_options_that_apply(name):
    def script(f):
        def make(params):
            return getattr(f.optim, name)(f.optim.AdamW(params, 0.1, weight_decay=0.1).param_groups)

        return _stepped(f, make)

    assert_agree(script)


def test_adamw_decouples_its_decay_after_loading_adams_state():
    def script(f):
        def make(params):
            optimizer = f.optim.AdamW(params)
            optimizer.load_state_dict(f.optim.Adam(params, 0.1, weight_decay=0.5).state_dict())
            return optimizer

        return _stepped(f, make)

    assert_agree(script)


@pytest.mark.filterwarnings("ignore:Using backward")
def test_a_gradient_that_is_zeroed_loses_its_history():
    def script(f):
        p = f.tensor([1.0, 2.0], requires_grad=True)
        (p**3).sum().backward(create_graph=True)
        f.optim.SGD([p]).zero_grad(set_to_none=False)
        (p**2).sum().backward(create_graph=True)
        return f.autograd.grad(p.grad.sum(), p)

    assert_agree(script)
