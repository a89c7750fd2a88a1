"""Every optimizer takes an embedding's sparse gradient, at the cost of the rows that it touches."""

import numpy as np
import pytest
import torch

import rushlight as rl
from capture.lockstep import lockstep
from optim.agreement import assert_agree, assert_same, carried_over
from rushlight.engine.node import local

DECAY = {"weight_decay": 0.1}
LAZY = [
    ("SGD", DECAY),
    ("Adagrad", DECAY),
    ("Adam", {"amsgrad": True, "maximize": True, **DECAY}),
    ("AdamW", {}),
    ("RMSprop", {"momentum": 0.5, "centered": True, **DECAY}),
    ("Adadelta", DECAY),
    ("Adamax", DECAY),
    ("NAdam", DECAY),
    ("RAdam", DECAY),
    ("ASGD", DECAY),
    ("Rprop", {}),
]
AS_IN_PYTORCH = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.2, "maximize": True}),
    ("SGD", {"momentum": 0.5, "nesterov": True}),
    ("Adagrad", {"eps": 0.0}),
    ("SparseAdam", {"betas": (0.5, 0.8), "eps": 0.01, "maximize": True}),
]
PADDING = 2


def _table(framework, rows=9):
    values = np.random.default_rng(0).standard_normal((rows, 3), np.float32)
    return framework.tensor(values, requires_grad=True)


def _backward(framework, table, step, sparse=True):
    """Two passes, which each use the table twice. Returns the rows that they touch."""
    rng = np.random.default_rng(step)
    passes = rng.integers(8, size=(2, 2, 3)) + step % 2
    for pair in passes:
        a, b = (
            framework.nn.functional.embedding(framework.tensor(x), table, PADDING, sparse=sparse)
            for x in pair
        )
        (a * b + a.sin()).sum().backward()
    return sorted(set(passes.flat) - {PADDING})


def _descend(framework, optimizer, table, steps=range(5)):
    for step in steps:
        optimizer.zero_grad(set_to_none=step != 3)
        _backward(framework, table, step)
        optimizer.step()
    return table, optimizer.state_dict()


def _assert_as_in_pytorch(name, options, rows):
    def script(framework):
        table = _table(framework, rows)
        return _descend(framework, getattr(framework.optim, name)([table], 0.1, **options), table)

    assert_agree(script)


@pytest.mark.parametrize(("name", "options"), AS_IN_PYTORCH, ids=str)
@pytest.mark.parametrize("rows", [9, 500, 2000])
def test_what_pytorch_takes_gives_its_result(name, options, rows):
    _assert_as_in_pytorch(name, options, rows)


@pytest.mark.parametrize(("name", "options"), [AS_IN_PYTORCH[1], AS_IN_PYTORCH[4]], ids=str)
def test_on_each_engine(engine, name, options):
    _assert_as_in_pytorch(name, options, 500)


@pytest.mark.parametrize(("name", "options"), [*LAZY, ("SGD", {"momentum": 0.5, **DECAY})], ids=str)
def test_the_others_take_a_dense_step_on_the_touched_rows(name, options):
    table, dense = _table(rl, 2000), _table(torch, 2000)
    ours = getattr(rl.optim, name)([table], 0.1, **options)
    _descend(rl, ours, table)

    # SGD's momentum goes on moving rows, so there only the decay is confined to those touched.
    coasts = name == "SGD" and "momentum" in options
    theirs = getattr(torch.optim, name)([dense], 0.1, **({"momentum": 0.5} if coasts else options))
    for step in range(5):
        theirs.zero_grad()
        idle = torch.ones(2000, dtype=torch.bool)
        idle[_backward(torch, dense, step, sparse=False)] = False
        before = {key: x.clone() for key, x in theirs.state[dense].items() if x.ndim}
        weights = dense.detach().clone()
        if coasts:
            dense.grad[~idle] += 0.1 * weights[~idle]
        theirs.step()
        if not coasts:
            dense.data[idle] = weights[idle]
            for key, x in theirs.state[dense].items():
                if x.ndim:
                    x[idle] = before[key][idle] if before else 0.1 * (key == "step_size")
    assert_same([table, ours.state[table]], [dense, theirs.state[dense]])


@pytest.mark.parametrize(
    ("name", "options"), [*LAZY, *AS_IN_PYTORCH, ("SGD", {"momentum": 0.5, **DECAY})], ids=str
)
def test_a_step_makes_nothing_of_the_tables_size(name, options):
    with rl.settings.override(engine="compiled"):
        _assert_small_steps(name, options)


def test_nor_does_it_on_a_device(device):
    with rl.settings.override(default_device=device):
        _assert_small_steps("AdamW", {})


def _assert_small_steps(name, options):
    table = _table(rl, 200_000)
    optimizer = getattr(rl.optim, name)([table], 0.1, **options)
    _descend(rl, optimizer, table, range(1))
    with rl.workspace("step") as workspace:
        _descend(rl, optimizer, table, range(1, 3))
    workspace.release()
    assert workspace.peak < table.nbytes / 50


def test_a_step_is_one_flush():
    table = _table(rl)
    optimizer = rl.optim.AdamW([table])
    before = local.recording.flushes
    _descend(rl, optimizer, table)
    assert local.recording.flushes - before == 5


@pytest.mark.parametrize(
    ("name", "options"), [("SparseAdam", {}), ("SGD", {"momentum": 0.5, **DECAY})], ids=str
)
@lockstep
def test_capture_after_a_plain_step(capture, name, options):
    table = _table(rl, 2000)
    optimizer = getattr(rl.optim, name)([table], 0.1, **options)

    def step(ids):
        optimizer.zero_grad()
        rl.nn.functional.embedding(ids, table, PADDING, sparse=True).square().sum().backward()
        optimizer.step()

    step(rl.tensor([1, 5, 1]))
    step = capture(step)
    for n in range(10):
        step(rl.tensor([n, 3, n // 2]))
        yield table[:10].detach().clone()


@pytest.mark.parametrize(("name", "options"), [AS_IN_PYTORCH[1], AS_IN_PYTORCH[4]], ids=str)
@pytest.mark.parametrize(("first", "second"), [(rl, torch), (torch, rl)], ids=["out", "in"])
def test_a_saved_state_passes_between_the_frameworks(name, options, first, second):
    table = _table(first, 2000)
    old = getattr(first.optim, name)([table], 0.1, **options)
    resumed, saved = carried_over(_descend(first, old, table, range(2)), first, second)
    new = getattr(second.optim, name)([resumed])
    new.load_state_dict(saved)
    with torch.sparse.check_sparse_tensor_invariants(False):
        assert_same(_descend(second, new, resumed)[0], _descend(first, old, table)[0])


@pytest.mark.parametrize(("name", "options"), AS_IN_PYTORCH, ids=str)
@pytest.mark.parametrize(("shape", "sparse_dim"), [((6,), 1), ((2, 3), 2), ((3, 1, 2), 1)])
def test_sparse_gradients_of_other_forms(name, options, shape, sparse_dim):
    def script(framework):
        p = framework.ones(shape, requires_grad=True)
        optimizer = getattr(framework.optim, name)([p], 0.1, **options)
        for values in ([1.0, 2, 0, 0, 3, 4], [0.0, 0, 5, 6, 0, 0], [0.0] * 6):
            p.grad = framework.tensor(values).view(shape).to_sparse(sparse_dim)
            optimizer.step()
        return p

    assert_agree(script)


def test_a_subclass_that_reads_the_entries():
    def script(framework):
        class RowWise(framework.optim.Optimizer):
            def step(self):
                (p,) = self.param_groups[0]["params"]
                assert p.grad.is_sparse
                grad = p.grad.data.coalesce()
                ids, rows = grad._indices(), grad._values()
                total = self.state[p].setdefault("sum", framework.zeros_like(p))
                total.add_(framework.sparse_coo_tensor(ids, rows.pow(2), grad.size()))
                spread = total.sparse_mask(grad)._values().sqrt_().add_(1e-3)
                p.data.index_add_(0, ids[0], rows / spread, alpha=-0.1)
                p.data.add_(p.grad, alpha=-0.01)
                self.state[p]["ids"] = ids

        table = _table(framework)
        return _descend(framework, RowWise([table], {}), table)

    assert_agree(script)
