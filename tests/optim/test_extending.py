"""Hooks, subclasses in the styles of public code, and optimizers that step inside `backward`."""

import copy
import importlib
from collections import defaultdict

import pytest

import rushlight as rl
import rushlight.multiprocessing
from capture.lockstep import batches, lockstep, network, snapshot
from optim.agreement import assert_agree, assert_same
from rushlight.engine.node import local
from rushlight.nn import functional as F


def _weights(framework):
    return framework.tensor([1.0, -2.0, 3.0], requires_grad=True)


def _descend(optimizer, p, steps=4):
    for _ in range(steps):
        optimizer.zero_grad()
        p.sin().sum().backward()
        optimizer.step()
    return p


def _module(framework):
    return importlib.import_module(f"{framework.__name__}.optim.optimizer")


def test_step_hooks():
    def script(framework):
        calls, optimizer = [], framework.optim.SGD([_weights(framework)])

        def note(name, result=None):
            return lambda _, args, kwargs: calls.append((name, len(args), list(kwargs))) or result

        with (
            optimizer.register_step_post_hook(note("after")),
            _module(framework).register_optimizer_step_post_hook(note("after all")),
            optimizer.register_step_pre_hook(note("before", ((optimizer,), {"closure": int}))),
            _module(framework).register_optimizer_step_pre_hook(note("before all")),
        ):
            copy.deepcopy(optimizer).step()
            calls.append(optimizer.step())
        return calls, optimizer.step()

    assert_agree(script)


def test_state_dict_hooks():
    def script(framework):
        calls, optimizer = [], framework.optim.SGD([_weights(framework)])
        optimizer.register_state_dict_pre_hook(lambda _: calls.append("second"))
        optimizer.register_state_dict_pre_hook(lambda _: calls.append("first"), prepend=True)
        optimizer.register_state_dict_post_hook(lambda _, saved: {"wrapped": saved})
        optimizer.register_load_state_dict_pre_hook(lambda _, saved: saved["wrapped"])
        optimizer.register_load_state_dict_post_hook(lambda _: calls.append("loaded"))
        optimizer.load_state_dict(saved := optimizer.state_dict())
        return calls, saved

    assert_agree(script)


@pytest.mark.filterwarnings("ignore:(?s).*deprecated")
def test_a_subclass_from_before_keyword_factors():
    def script(framework):
        required = _module(framework).required

        class Old(framework.optim.Optimizer):
            def __init__(self, params, lr=required):
                super().__init__(params, {"lr": lr})

            def __setstate__(self, state):
                super().__setstate__(state)
                self.param_groups[0].setdefault("restored", True)

            def step(self, closure=None):
                (p,), lr = self.param_groups[0]["params"], self.param_groups[0]["lr"]
                state, grad = self.state[p], p.grad.data.add(0.1, p.data)
                if len(state) == 0:
                    state.update(step=0, square=grad.new().resize_as_(grad).zero_())
                state["step"] += 1
                state["square"].mul_(0.9).addcmul_(0.1, grad, grad)
                p.data.addcdiv_(-lr / state["step"], grad, state["square"].sqrt().add_(1e-8))
                p.data.add_(-lr, grad).sub_(framework.tensor(0.5), framework.add(grad, 2, p.data))

        with pytest.raises(ValueError, match="lr"):
            Old([p := _weights(framework)])
        _descend(optimizer := Old([p], 0.1), p)
        optimizer.load_state_dict(optimizer.state_dict())
        return _descend(optimizer, p), optimizer.state_dict()

    assert_agree(script)


def test_a_factor_in_a_tensor_is_not_read():
    x, before = rl.ones(2), local.recording.flushes
    x.add_(rl.ones(2), alpha=rl.ones(()) * 3)
    assert local.recording.flushes == before
    assert x.tolist() == [4, 4]
    with pytest.raises(RuntimeError, match="alpha cannot be a float"):
        x.long().add(1, alpha=x[0])


def test_a_factor_before_the_tensors_warns():
    with pytest.warns(UserWarning, match="addcmul_: .* value="):
        rl.ones(2).addcmul_(2, rl.ones(2), rl.ones(2))
    with pytest.raises(TypeError):
        rl.ones(2).add_(2, 3)


@pytest.mark.parametrize("as_property", [False, True])
def test_a_wrapper_that_never_calls_init(as_property):
    def script(framework):
        class Lookahead(framework.optim.Optimizer):
            if as_property:
                param_groups = property(lambda self: self.inner.param_groups)

            def __init__(self, inner):
                self.inner, self.state, self.defaults = inner, defaultdict(dict), inner.defaults
                if not as_property:
                    self.param_groups = inner.param_groups

            def step(self):
                (p,) = self.param_groups[0]["params"]
                slow = self.state[p].setdefault("slow", p.data.clone())
                self.inner.step()
                p.data.copy_(slow.lerp_(p.data, 0.5))

        optimizer = Lookahead(framework.optim.Adam([p := _weights(framework)], 0.1))
        framework.optim.lr_scheduler.ConstantLR(optimizer)
        return _descend(optimizer, p)

    assert_agree(script)


def test_state_that_was_put_in_shared_memory():
    def script(framework):
        optimizer = framework.optim.Adam([p := _weights(framework).share_memory_()], 0.1)
        sizes = {"step": 1, "exp_avg": 3, "exp_avg_sq": 3}
        optimizer.state[p] = {key: framework.zeros(n).share_memory_() for key, n in sizes.items()}
        return _descend(optimizer, p), optimizer.state[p]

    assert_agree(script)


def _count_down(optimizer, p, total):
    for _ in range(100):
        p.grad = rl.ones(3)
        optimizer.step()
        total.sub_(1)


def test_processes_lose_none_of_each_others_updates():
    p, total = rl.zeros(3, requires_grad=True).share_memory_(), rl.zeros(3).share_memory_()
    arguments = rl.optim.SGD([p], 1.0), p, total
    child = rl.multiprocessing.get_context("fork").Process(target=_count_down, args=arguments)
    child.start()
    _count_down(*arguments)
    child.join()
    assert p.tolist() == total.tolist() == [-200] * 3


def test_a_step_that_calls_its_parents_is_one_step():
    class Clamping(rl.optim.SGD):
        def step(self):
            super().step()
            p.data.clamp_(-1, 1)

    calls, optimizer = [], Clamping([p := _weights(rl)])
    optimizer.register_step_post_hook(lambda *_: calls.append(1))
    before = local.recording.flushes
    _descend(optimizer, p)
    assert local.recording.flushes - before == len(calls) == 4


def _attach_by_hand(p, optimizer):
    def update(_):
        optimizer.step()
        optimizer.zero_grad()

    return p.register_post_accumulate_grad_hook(update)


@pytest.mark.parametrize("attach", [rl.optim.attach, _attach_by_hand])
def test_stepping_in_backward_is_the_usual_step_in_one_flush(attach):
    model = network()
    optimizer = rl.optim.Adam((plain := copy.deepcopy(model)).parameters(), 0.1)
    handles = [attach(p, rl.optim.Adam([p], 0.1)) for p in model.parameters()]
    for x, y in batches(4):
        before = local.recording.flushes
        F.cross_entropy(model(x), y).backward()
        assert local.recording.flushes == before + 1
        assert not local.recording.nodes
        optimizer.zero_grad()
        F.cross_entropy(plain(x), y).backward()
        optimizer.step()
    assert all(p.grad is None for p in model.parameters())
    for handle in handles:
        handle.remove()
    model(x).sum().backward()
    assert_same(model.state_dict(), plain.state_dict())


def test_an_attached_optimizer_never_stores_the_gradient():
    rl.optim.attach(p := rl.ones(100_000, requires_grad=True), rl.optim.SGD([p]))
    with rl.settings.override(engine="compiled"), rl.workspace("attached") as workspace:
        p.sin().sum().backward()
    workspace.release()
    assert workspace.peak < p.nbytes / 10


@lockstep
def test_attached_optimizers_under_capture(capture):
    model = network()
    handles = [rl.optim.attach(p, rl.optim.RMSprop([p])) for p in model.parameters()]
    step = capture(lambda x, y: F.cross_entropy(model(x), y).backward())
    for n, batch in enumerate(batches()):
        step(*batch)
        if n == 5:
            handles[0].remove()
        yield snapshot(model)


def test_attach_refuses_an_optimizer_of_other_tensors():
    p, other = _weights(rl), _weights(rl)
    with pytest.raises(ValueError, match="alone"):
        rl.optim.attach(p, rl.optim.SGD([p, other]))
    with pytest.raises(TypeError, match="such as"):
        rl.optim.attach(p, rl.optim.SGD)


@pytest.mark.parametrize(
    "name", ["RMSprop", "Adadelta", "Adamax", "NAdam", "RAdam", "ASGD", "Rprop"]
)
def test_an_update_is_in_place_and_replays(name):
    def train(wrap):
        p = rl.ones(100_000, requires_grad=True)
        optimizer = getattr(rl.optim, name)([p], 0.1)
        step = wrap(lambda: optimizer.step())
        for n in range(7):
            p.grad = p.detach().sin()
            with rl.workspace("update") as workspace:
                step()
            workspace.release()
            assert n == 0 or workspace.peak < p.nbytes / 10
            optimizer.param_groups[0]["lr"] *= 0.9
        return p[0].item()

    assert train(rl.capture) == train(lambda step: step)
