import copy

import pytest
import torch

import rushlight as rl


@pytest.fixture(params=[rl, torch], ids=["rushlight", "pytorch"])
def join(request):
    """A module that builds a string. PyTorch runs these tests too, to vouch for them."""

    class Join(request.param.nn.Module):
        def forward(self, text, end="."):
            return text + end

    return Join()


def test_hooks_replace_inputs_and_outputs_in_order(join):
    join.register_forward_pre_hook(lambda module, args: args[0] + "b")
    join.register_forward_pre_hook(lambda module, args: (args[0] + "a",), prepend=True)
    join.register_forward_pre_hook(lambda module, args: None)
    join.register_forward_hook(lambda module, args, output: output + args[0])
    join.register_forward_hook(lambda module, args, output: output + "c", prepend=True)
    join.register_forward_hook(lambda module, args, output: None)
    assert join("x") == "xab.cxab"


def test_hooks_with_keywords(join):
    join.register_forward_pre_hook(lambda m, args, kwargs: (args, {"end": "!"}), with_kwargs=True)
    join.register_forward_hook(lambda m, args, kwargs, out: out + kwargs["end"], with_kwargs=True)
    assert join("x", end="?") == "x!!"

    join.register_forward_pre_hook(lambda m, args, kwargs: "x", with_kwargs=True)
    with pytest.raises(RuntimeError):
        join("x")


def test_removal(join):
    def once(module, args, output):
        handle.remove()
        return output * 2

    handle = join.register_forward_hook(once)
    with join.register_forward_hook(lambda module, args, output: output.upper()):
        assert [join("x"), join("x")] == ["X.X.", "X."]
    handle.remove()
    assert join("x") == "x."


def test_a_copied_handle_belongs_to_the_copy(join):
    join.handle = join.register_forward_hook(lambda module, args, output: output * 2)
    twin = copy.deepcopy(join)
    twin.handle.remove()
    assert [join("x"), twin("x")] == ["x.x.", "x."]


def test_always_call_runs_after_a_failure(join):
    calls = []
    join.register_forward_hook(lambda *_: calls.append("plain"))
    join.register_forward_hook(lambda *_: calls.append("always"), always_call=True)
    with pytest.raises(TypeError):
        join(None)
    assert calls == ["always"]


def test_global_hooks_run_before_a_modules_own(join):
    shared = (rl if isinstance(join, rl.nn.Module) else torch).nn.modules.module
    join.register_forward_pre_hook(lambda module, args: args[0] + "b")
    join.register_forward_hook(lambda module, args, output: output + "d")
    with (
        shared.register_module_forward_pre_hook(lambda module, args: args[0] + "a"),
        shared.register_module_forward_hook(lambda module, args, output: output + "c"),
    ):
        assert [join("x"), type(join)()("x")] == ["xab.cd", "xa.c"]
    assert join("x") == "xb.d"


@pytest.mark.parametrize("fw", [rl, torch])
def test_registration_hooks(fw):
    shared, seen = fw.nn.modules.module, []
    with (
        shared.register_module_parameter_registration_hook(lambda m, name, p: seen.append(name)),
        shared.register_module_buffer_registration_hook(lambda m, name, b: b + 1),
        shared.register_module_module_registration_hook(lambda m, name, child: fw.nn.Tanh()),
    ):
        layer = fw.nn.Linear(1, 1, bias=False)
        layer.count, layer.child = fw.nn.parameter.Buffer(fw.ones(1)), fw.nn.ReLU()
    assert (seen, layer.count.tolist(), type(layer.child)) == (["weight"], [2], fw.nn.Tanh)


def test_a_plain_hook_is_stored_as_it_is(join):
    join.register_forward_pre_hook(print)
    assert list(join._forward_pre_hooks.values()) == [print]
