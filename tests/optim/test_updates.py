"""Each optimizer computes what PyTorch's does, and keeps the same state."""

import copy

import numpy as np
import pytest
import torch

import rushlight as rl
from optim.agreement import assert_agree, assert_same, carried_over

STEPS = 6
SHAPES = [(3, 7), (17,), ()]

CASES = [
    ("SGD", {}),
    ("SGD", {"weight_decay": 0.1, "maximize": True}),
    ("SGD", {"momentum": 0.9}),
    ("SGD", {"momentum": 0.9, "dampening": 0.4, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.8, "nesterov": True, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"betas": (0.3, 0.5), "amsgrad": True, "eps": 0.01}),
    ("Adam", {"betas": (0.0, 0.0)}),
    ("Adam", {"weight_decay": 0.2, "maximize": True}),
    ("Adam", {"weight_decay": 0.2, "decoupled_weight_decay": True}),
    ("AdamW", {}),
    ("AdamW", {"weight_decay": 0.3, "amsgrad": True, "maximize": True, "betas": (0.8, 0.6)}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.3, "initial_accumulator_value": 0.5, "eps": 0.01}),
    ("Adagrad", {"weight_decay": 0.2, "maximize": True}),
]
#: Each has one case for every engine, and the others for the interpreter.
FURTHER = {
    "RMSprop": [
        {"momentum": 0.5, "centered": True, "weight_decay": 0.1, "maximize": True},
        {},
        {"momentum": 0.5, "alpha": 0.7, "eps": 0.01},
        {"centered": True},
    ],
    "Adadelta": [{"rho": 0.5, "eps": 0.01, "weight_decay": 0.1, "maximize": True}, {}],
    "Adamax": [{"betas": (0.5, 0.6), "eps": 0.01, "weight_decay": 0.1, "maximize": True}, {}],
    "NAdam": [
        {"momentum_decay": 0.5, "weight_decay": 0.1, "decoupled_weight_decay": True},
        {},
        {"betas": (0.0, 0.5), "weight_decay": 0.1, "maximize": True},
    ],
    "RAdam": [
        {"betas": (0.5, 0.99999), "weight_decay": 0.1, "maximize": True},
        {},
        {"betas": (0.5, 0.9), "weight_decay": 0.1, "decoupled_weight_decay": True},
        {"betas": (0.0, 0.0)},
    ],
    "ASGD": [{"lambd": 0.1, "alpha": 0.5, "t0": 2, "weight_decay": 0.1, "maximize": True}, {}],
    "Rprop": [{"etas": (0.3, 2.0), "step_sizes": (0.05, 0.3), "maximize": True}, {}],
}
EACH_KIND = [
    ("SGD", {"momentum": 0.9}),
    ("Adam", {}),
    ("AdamW", {"amsgrad": True}),
    ("Adagrad", {}),
]


def _parameters(framework, dtype="float32"):
    rng = np.random.default_rng(0)
    arrays = [np.asarray(rng.standard_normal(shape), dtype) for shape in SHAPES]
    return [framework.tensor(each, requires_grad=True) for each in arrays]


def _descend(framework, optimizer, params, steps=range(STEPS), between=lambda n: None):
    for n in steps:
        rng = np.random.default_rng(n)
        optimizer.zero_grad()
        # The last parameter sits out every other step, the first included.
        for p in params if n % 2 else params[:-1]:
            target = framework.tensor(rng.standard_normal(tuple(p.shape)), dtype=p.dtype)
            (p - target).abs().square().sum().backward()
        between(n)
        optimizer.step()
    return params, optimizer.state_dict()


def _assert_steps_agree(name, options, dtype):
    def script(framework):
        params = _parameters(framework, dtype)
        return _descend(framework, getattr(framework.optim, name)(params, 0.1, **options), params)

    assert_agree(script)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_options(engine, name, options, dtype):
    _assert_steps_agree(name, options, dtype)


@pytest.mark.parametrize("name", FURTHER)
def test_further_optimizers(engine, name):
    _assert_steps_agree(name, FURTHER[name][0], "float32")


@pytest.mark.parametrize("name", FURTHER)
def test_further_options(name):
    for options in FURTHER[name]:
        _assert_steps_agree(name, options, "float32")
        _assert_steps_agree(name, options, "complex64")


@pytest.mark.parametrize("name", ["SGD", "AdamW", "Adagrad", *FURTHER])
@pytest.mark.parametrize(("first", "second"), [(rl, torch), (torch, rl)], ids=["out", "in"])
def test_a_saved_state_passes_between_the_frameworks(name, first, second):
    options = FURTHER.get(name, [{}])[0] if name != "SGD" else {"momentum": 0.5}
    params = _parameters(first)
    optimizer = getattr(first.optim, name)(params, 0.1, **options)
    resumed, saved = carried_over(_descend(first, optimizer, params, range(3)), first, second)
    fresh = getattr(second.optim, name)(resumed)
    fresh.load_state_dict(saved)
    _descend(second, fresh, resumed, range(3, 6))
    assert_same(resumed, _descend(first, optimizer, params, range(3, 6))[0])


@pytest.mark.parametrize(("name", "options"), EACH_KIND, ids=str)
def test_groups_that_differ_change_and_grow(engine, name, options):
    def script(framework):
        a, b, c = _parameters(framework)
        groups = [{"params": a, "lr": 0.2, "note": "kept"}, {"params": [b], "weight_decay": 0.1}]
        optimizer = getattr(framework.optim, name)(groups, lr=0.05, **options)

        def between(n):
            groups[0]["lr"] *= 0.7
            if n == 3:
                optimizer.add_param_group({"params": [c], "maximize": True})

        return _descend(framework, optimizer, [a, b, c], between=between)

    assert_agree(script)


@pytest.mark.parametrize(("name", "options"), EACH_KIND, ids=str)
def test_mixed_dtypes_strides_and_a_rate_in_a_tensor(engine, name, options):
    def script(framework):
        matrix = _parameters(framework)[0].detach().t().requires_grad_()
        params = [matrix, _parameters(framework, "float64")[1]]
        optimizer = getattr(framework.optim, name)(params, framework.tensor(0.125), **options)
        _descend(framework, optimizer, params)
        state = optimizer.state[matrix].values()
        return params[0], params[1].float(), [each.stride() for each in (matrix, *state)]

    assert_agree(script)


@pytest.mark.parametrize(("name", "options"), EACH_KIND, ids=str)
def test_clipping_by_hand(engine, name, options):
    def script(framework):
        params = _parameters(framework)

        def clip(n):
            grads = [p.grad for p in params if p.grad is not None]
            norm = framework.stack([grad.norm() for grad in grads]).norm()
            for grad in grads:
                grad.mul_((12 / norm).clamp(max=1))
            params[0].grad = params[0].grad.clamp(-1, 1)
            params[1].grad.data[:3] = 0

        optimizer = getattr(framework.optim, name)(params, 0.1, **options)
        return _descend(framework, optimizer, params, between=clip), [p.grad for p in params]

    assert_agree(script)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {}),
        ("SGD", {"maximize": True}),
        ("SGD", {"momentum": 0.9, "dampening": 0.2}),
        ("Adagrad", {}),
        ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.3, "maximize": True}),
        ("Adagrad", {"eps": 0.0}),
    ],
    ids=str,
)
@pytest.mark.parametrize("set_to_none", [True, False])
def test_sparse_gradients_with_repeated_ids(engine, name, options, set_to_none):
    def script(framework):
        rng = np.random.default_rng(0)
        table = framework.tensor(rng.standard_normal((9, 3)), requires_grad=True)
        optimizer = getattr(framework.optim, name)([table], 0.1, **options)
        for _ in range(STEPS):
            optimizer.zero_grad(set_to_none)
            for _ in range(2):
                ids = framework.tensor(rng.integers(7, size=(2, 3)))
                rows = framework.nn.functional.embedding(ids, table, sparse=True)
                (rows.square() * framework.tensor(rng.standard_normal((2, 3, 3)))).sum().backward()
            optimizer.step()
        return table, optimizer.state_dict()

    assert_agree(script)


@pytest.mark.parametrize(("name", "options"), EACH_KIND, ids=str)
def test_a_saved_state_resumes_bit_for_bit(engine, name, options):
    params, resumed = _parameters(rl), _parameters(rl)
    optimizer = getattr(rl.optim, name)(params, 0.1, **options)
    weights, saved = copy.deepcopy(_descend(rl, optimizer, params, range(3)))
    _descend(rl, optimizer, params, range(3, 6))

    for _ in range(2):  # the second time shows that training has left `saved` as it was
        fresh = getattr(rl.optim, name)(resumed, lr=5.0)
        fresh.load_state_dict(saved)
        for p, weight in zip(resumed, weights, strict=True):
            p.data.copy_(weight.data)
        _descend(rl, fresh, resumed, range(3, 6))
        assert [p.tolist() for p in resumed] == [p.tolist() for p in params]


@pytest.mark.parametrize(("name", "options"), EACH_KIND, ids=str)
def test_loading_converts_state_to_the_parameters_dtype(name, options):
    def script(framework):
        narrow, wide = _parameters(framework), _parameters(framework, "float64")
        make = getattr(framework.optim, name)
        optimizer = make(wide, **options)
        optimizer.load_state_dict(_descend(framework, make(narrow, 0.1, **options), narrow)[1])
        return {key: str(x.dtype).split(".")[1] for key, x in optimizer.state[wide[0]].items()}

    assert_agree(script)


def test_a_closure_runs_with_history_and_its_loss_is_returned(engine):
    def script(framework):
        p = _parameters(framework)[0]
        optimizer = framework.optim.Adam([p], 0.1)

        def closure():
            optimizer.zero_grad()
            loss = p.square().sum()
            loss.backward()
            return loss

        with framework.no_grad():
            return [optimizer.step(closure) for _ in range(STEPS)], optimizer.step(), p

    assert_agree(script)


def test_subclasses_with_steps_written_by_hand(engine):
    def script(framework):
        class Lion(framework.optim.Optimizer):
            def __init__(self, params):
                super().__init__(params, {"lr": 0.1})

            @framework.no_grad()
            def step(self):
                for group in self.param_groups:
                    for p in (p for p in group["params"] if p.grad is not None):
                        mean = self.state[p].setdefault("mean", framework.zeros_like(p))
                        p.add_(mean.lerp(p.grad, 0.1).sign(), alpha=-group["lr"])
                        mean.mul_(0.9).add_(p.grad, alpha=0.1)

        class Warming(framework.optim.SGD):
            def step(self):
                self.param_groups[0]["lr"] += 0.01
                super().step()

        runs = ((kind, _parameters(framework)) for kind in (Lion, Warming))
        return [_descend(framework, kind(params), params) for kind, params in runs]

    assert_agree(script)
