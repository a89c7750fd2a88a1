"""Backward hooks on modules. Each script runs in both frameworks, and its logs must agree."""

import functools

import pytest
import torch

import rushlight as rl
from tests.capture.lockstep import batches, lockstep, network, snapshot, training_step
from tests.nn.twins import assert_close, assert_same_error, normal

pytestmark = pytest.mark.filterwarnings("ignore:.*[Ff]ull backward hook")


def assert_same_log(script):
    def compare(ours, theirs):
        if not isinstance(theirs, tuple | list):
            return assert_close(ours, theirs)
        return [compare(*pair) for pair in zip(ours, theirs, strict=True)]

    logs = [], []
    for fw, log in zip((rl, torch), logs, strict=True):
        script(fw, log, functools.partial(leaf, fw))
    assert logs[1]
    compare(*logs)


def leaf(fw, seed):
    return fw.tensor(normal(2, 3, seed=seed), requires_grad=True)


def pair(fw):
    class Pair(fw.nn.Module):
        def forward(self, a, factor, b, shift=0):
            return a * b * factor + shift, "label", b.exp()

    return Pair()


def test_full_hooks_see_and_replace_gradients(engine):
    def script(fw, log, leaf):
        layer, a, b = pair(fw), leaf(0), leaf(1)
        layer.register_full_backward_pre_hook(lambda m, g: (g[0] * 2, None, g[2]))
        layer.register_full_backward_hook(lambda m, *gradients: log.append(gradients))
        layer.register_full_backward_hook(lambda m, g, _: (-g[0], None, g[2]), prepend=True)
        product, _, power = layer(a, 3, b, shift=a)
        loss = (product * leaf(2) + power * a).sum()
        loss.backward(retain_graph=True)
        loss.backward()
        log += [a.grad, b.grad]

    assert_same_log(script)


def test_outputs_and_inputs_without_gradients():
    def script(fw, log, leaf):
        layer = pair(fw)
        layer.register_full_backward_hook(lambda m, *gradients: log.append(gradients))
        layer(leaf(0).detach(), 3, leaf(1))[0].sum().backward()
        layer(leaf(0).detach(), 3, leaf(1).detach(), shift=leaf(2))[0].sum().backward()
        layer(leaf(0), 3, leaf(1))[2].sum().backward()
        with fw.no_grad():
            log.append(layer(leaf(0), 3, leaf(1))[0])

    assert_same_log(script)


def test_global_hooks_and_second_derivatives():
    def script(fw, log, leaf):
        x, net = leaf(0), fw.nn.Sequential(fw.nn.Tanh(), fw.nn.Sigmoid())
        shared = fw.nn.modules.module
        with shared.register_module_full_backward_pre_hook(lambda m, g: (g[0] * 3,)):
            net[0].register_full_backward_hook(lambda m, *gradients: log.append(gradients))
            (slope,) = fw.autograd.grad(net(x).sum(), x, create_graph=True)
        slope.square().sum().backward()
        log += [slope, x.grad]

    assert_same_log(script)


@pytest.mark.parametrize("inplace", [False, True])
def test_guided_backpropagation_with_the_older_hook(inplace):
    def script(fw, log, leaf):
        x, first, relu = leaf(0), fw.nn.Flatten(0), fw.nn.ReLU(inplace=inplace)
        first.register_backward_hook(lambda m, _, grad_output: log.append(grad_output))
        relu.register_backward_hook(lambda m, g, _: (g[0].clamp(min=0),))
        hidden = first(x * 2) + 0
        output = relu(hidden)
        assert (output is hidden) == inplace
        ((output + hidden) * leaf(1).flatten()).sum().backward()
        log += [hidden, x.grad]

    assert_same_log(script)


def test_the_older_hook_allows_a_write_to_the_output():
    def script(fw, log, leaf):
        layer = fw.nn.Linear(3, 3)
        layer.load_state_dict({"weight": fw.tensor(normal(3, 3)), "bias": fw.zeros(3)})
        layer.register_backward_hook(lambda m, _, grad_output: log.append(grad_output))
        (layer(leaf(0).detach()).relu_() * leaf(1)).sum().backward()
        log.append(layer.weight.grad)

    assert_same_log(script)


def hooked(fw, hook, **options):
    layer = fw.nn.ReLU(**options)
    layer.register_full_backward_hook(hook)
    return layer


@pytest.mark.parametrize(
    "action",
    [
        lambda fw: hooked(fw, print).register_backward_hook(print),
        lambda fw: hooked(fw, print, inplace=True)(leaf(fw, 0) * 2),
        lambda fw: hooked(fw, lambda m, g, _: g * 2)(leaf(fw, 0)).sum().backward(),
    ],
)
def test_refusals(action):
    assert_same_error(action)


@lockstep
def test_capture_notices_new_hooks(capture):
    model = network()
    step = capture(training_step(model, rl.optim.SGD(model.parameters(), lr=0.1)))
    yield [step(*batch) for batch in batches(3)]
    model[1].register_full_backward_hook(lambda m, g, _: (g[0] * 5,))
    yield [step(*batch) for batch in batches(2)]
    with rl.nn.modules.module.register_module_forward_hook(lambda m, args, output: output / 2):
        yield [step(*batch) for batch in batches(1)]
    yield step(*next(batches())), snapshot(model)
