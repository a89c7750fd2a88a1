"""Checks of parameter servers, all in one job of two trainers and three other ranks.

`python -m support.server_checks FOLDER [NAME...]` under mpiexec. Each trainer writes, for each
check, None or a traceback. A check casts the other ranks as it likes, in any number of sessions.
"""

import contextlib
import copy
import dataclasses
import json
import math
import sys
import time
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import rushlight as rl
from rushlight import nn, optim
from rushlight.distributed import _group, _servers, _world
from rushlight.distributed._servers import Remote, ShardError, State, assemble, placement

TRAINERS, SERVERS, _CONTROL = 2, 3, 1
ROWS, CHECKS, _failures = 23, {}, []
#: Dense and sparse servers.
LAYOUTS = [(1, 0), (2, 0), (0, 1), (0, 2), (1, 1), (1, 2)]


def check(function):
    CHECKS[function.__name__] = function
    return function


class _Cast(SimpleNamespace):
    """The real world, with its ranks in other roles."""

    def __init__(self, dense, sparse, trainers=TRAINERS, timeout=60, **flags):
        real, first = _world.world(), TRAINERS + dense
        super().__init__(
            all=real.all.within(timeout),
            trainers=real.trainers if trainers == TRAINERS else _group.Group(),
            plan=dataclasses.replace(real.plan, **flags),
            trainer_ranks=range(trainers),
            dense_ranks=range(TRAINERS, first),
            sparse_ranks=range(first, first + sparse),
        )

    @property
    def waiting_seconds(self):
        return _world.world().waiting_seconds


def rank():
    return _world.world().all.rank


@contextlib.contextmanager
def session(model, make_optimizers, layout, **flags):
    """Afterwards trainer 0's `reports` are those of each server."""
    cast, group = _Cast(*layout, **flags), _world.world().all
    servers = [*cast.dense_ranks, *cast.sparse_ranks] if rank() == 0 else []
    for server in servers:
        group.send_json([layout, flags], server, _CONTROL)
    remote = Remote(cast, model, make_optimizers)
    try:
        yield remote
    finally:
        remote.close()
        remote.reports = [group.recv_json(server, _CONTROL) for server in servers]


def _serve():
    group = _world.world().all.within(math.inf)
    while order := group.recv_json(0, _CONTROL):
        reports = []
        _servers.serve(_Cast(*order[0], **order[1]), reports.append)
        group.send_json([x._asdict() | {"line": str(x)} for x in reports], 0, _CONTROL)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(ROWS, 4, padding_idx=5, sparse=True)
        self.twin = nn.Embedding(ROWS, 4, sparse=True)
        self.twin.weight = self.words.weight
        self.bags = nn.EmbeddingBag(ROWS, 3, mode="mean", sparse=True, padding_idx=2)
        self.hidden, self.out = nn.Linear(11, 9), nn.Linear(9, 1)
        self.scale, self.unused = nn.Parameter(rl.tensor(1.5)), nn.Parameter(rl.ones(3))
        self.register_buffer("shift", rl.randn(1))

    def forward(self, ids):
        offsets = rl.arange(len(ids)) * ids.shape[1]
        parts = self.words(ids).sum(1), self.twin(ids[:, 0] % 5), self.bags(ids.flatten(), offsets)
        return (self.out(self.hidden(rl.cat(parts, 1)).tanh()) * self.scale + self.shift)[:, 0]


def fresh(seed=0):
    rl.manual_seed(seed)
    return Model()


def _split(model):
    tables = [model.words.weight, model.bags.weight]
    return tables, [x for x in model.parameters() if all(x is not table for table in tables)]


def adams(model):
    tables, others = _split(model)
    groups = [{"params": others[:3]}, {"params": others[3:], "weight_decay": 0.2}]
    return [optim.AdamW(groups, 0.02), optim.SparseAdam(tables, 0.05)]


def adagrad(model):
    return [optim.Adagrad(model.parameters(), 0.1, lr_decay=0.1, initial_accumulator_value=0.1)]


def momentum(model):
    return [optim.SGD(model.parameters(), 0.05, momentum=0.9)]


#: The trainers' batch sizes, step by step.
_SIZES = [(5, 2), (1, 6), (7, 0), (3, 4)]


def batch(step, whose):
    random, (first, second) = np.random.default_rng(step), _SIZES[step % len(_SIZES)]
    ids, y = random.integers(0, ROWS, (first + second, 3)), random.normal(size=first + second)
    part = {None: slice(None), 0: slice(first), 1: slice(first, None)}[whose]
    return rl.tensor(ids[part]), rl.tensor(y[part], dtype=rl.float32)


def train(model, optimizers, steps, remote=None, *, whole=False):
    for step in steps:
        ids, y = batch(step, None if whole or remote is None else rank())
        for each in optimizers:
            each.zero_grad()
            each.param_groups[0]["lr"] *= 0.9
        (model(ids) - y).square().mean().backward()
        if remote is not None:
            remote.weight = len(y)
        for each in optimizers:
            each.step()


def state_of(model, optimizers):
    return State(model.state_dict(), [each.state_dict() for each in optimizers])


def alone(make, steps, prepare=lambda optimizer: None):
    optimizers = make(model := fresh())
    for each in optimizers:
        prepare(each)
    train(model, optimizers, steps)
    return state_of(model, optimizers)


def assert_same(found, expected, tolerance=0.0):
    """Only trainer 0 has states. It keeps a failure for later, so as to stay in step."""
    try:
        if rank() == 0:
            _compare(found, expected, tolerance)
    except AssertionError as error:
        _failures.append("".join(traceback.format_stack(limit=2)) + str(error))


def _compare(found, expected, tolerance):
    if isinstance(expected, rl.Tensor):
        expected = expected.to_dense() if expected.is_sparse else expected
        rl.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)
    elif isinstance(expected, dict):
        assert found.keys() == expected.keys()
        for key, each in expected.items():
            _compare(found[key], each, tolerance)
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            _compare(*pair, tolerance)
    else:
        assert found == expected


@check
def synchronous_trainers_equal_one_process(_):
    for make in adams, adagrad, momentum:
        expected = alone(make, range(4))
        for layout in LAYOUTS if make is adams else [(2, 0), (0, 2)]:
            with session(model := fresh(seed=rank()), make, layout) as remote:
                train(model, remote.optimizers, range(4), remote)
                found = remote.save()
            assert_same(found, expected, 1e-5)
            assert remote.staleness == 0
            assert rl.allclose(model.hidden.weight, expected.weights["hidden.weight"], atol=1e-5)
            assert rank() or [*found.weights] == [*expected.weights]


@check
def every_elementwise_optimizer_runs_on_servers(_):
    names = ["ASGD", "Adadelta", "Adam", "Adamax", "NAdam", "RAdam", "RMSprop", "Rprop"]

    def run(step):
        for each in optimizers:
            each.zero_grad()
        (rl.stack([*model]) - step).square().sum().backward()
        for each in optimizers:
            each.step()

    def make(model):
        return [getattr(optim, name)([x]) for name, x in zip(names, model, strict=True)]

    first = nn.ParameterList(rl.linspace(-1, 2, 20) for _ in names)
    optimizers = make(model := copy.deepcopy(first))
    for step in range(3):
        run(step)
    expected = state_of(model, optimizers)
    with session(model := first, make, (2, 0)) as remote:
        optimizers = remote.optimizers
        for step in range(3):
            run(step)
        found = remote.save()
    assert_same(found, expected, 1e-6)


@check
def clipping_is_of_the_joined_gradient(_):
    def clip(optimizer, *_):
        parameters = [x for group in optimizer.param_groups for x in group["params"]]
        nn.utils.clip_grad_value_(parameters, 0.2)
        assert nn.utils.clip_grad_norm_(parameters, 0.05) > 0.05

    for make, layout in (momentum, (1, 2)), (momentum, (0, 2)), (adams, (0, 1)), (adams, (2, 0)):
        with session(model := fresh(), make, layout) as remote:
            remote.clip_value, remote.clip_norm = 0.2, 0.05
            train(model, remote.optimizers, range(3), remote)
            found = remote.save()
        assert_same(found, alone(make, range(3), lambda x: x.register_step_pre_hook(clip)), 1e-5)


@check
def staleness_stays_within_its_bound(_):
    """Every update takes 1 from a weight and from a row, so their values count the updates."""
    for bound in 0, 1, 3:
        model = nn.ModuleList([nn.Linear(1, 1, bias=False), nn.Embedding(2, 1, sparse=True)])
        for each in model.parameters():
            nn.init.zeros_(each)
        flags, seen = {"async_count": bound, "log_period_server": 4}, []
        with session(model, lambda x: [optim.SGD(x.parameters(), 1)], (1, 1), **flags) as remote:
            for step in range(8):
                if rank() and step == 0:  # until the other has gone as far as it may
                    _world.world().trainers.barrier()
                    time.sleep(0.1)
                values = model[0].weight.sum(), model[1](rl.tensor([1])).sum()
                seen += [(step + round(x.item()), remote.staleness) for x in values]
                if not rank() and step == bound:
                    _world.world().trainers.barrier()
                model.zero_grad()
                sum(values).backward()
                remote.optimizers[0].step()
            remote.synchronize()
            last = model[0].weight.item(), model[1](rl.tensor([1])).item(), remote.staleness
        assert last == (-8, -8, 0)
        assert all(0 <= true <= told <= bound for true, told in seen)
        assert rank() or (max(seen) == (bound, bound) and remote.waiting_seconds > 0.05)
        for first, second in remote.reports:
            assert (first["updates"], second["updates"]) == (4, 8)
            assert second["most_staleness"] <= first["most_staleness"] == bound
            assert min(first["received"], first["sent"], first["updates_per_second"]) > 0
            assert f"at most {bound}" in first["line"]


@check
def saved_states_go_on_bit_for_bit(folder):
    for make in adams, momentum:
        shards = folder / make.__name__
        with session(model := fresh(), make, (1, 1)) as remote:
            train(model, remote.optimizers, range(4), remote)
            expected = remote.save()
        with session(model := fresh(), make, (1, 2)) as remote:
            train(model, remote.optimizers, range(2), remote)
            whole = remote.save()
            assert remote.save(shards) is None
        assert_same(assemble(shards), whole)
        for source, layout in (whole, (2, 1)), (shards, (2, 1)), (shards, (3, 0)):
            with session(model := fresh(seed=7), make, layout) as remote:
                remote.load(source if rank() == 0 else None)
                assert_same(remote.save(), whole)
                train(model, remote.optimizers, range(2, 4), remote)
                found = remote.save()
            # A table that is in the trainers adds its repeated rows in another order.
            assert_same(found, expected, 0 if layout[1] else 1e-6)


@check
def local_parameters_go_on_bit_for_bit(folder):
    with session(model := fresh(), adagrad, (0, 2)) as remote:
        train(model, remote.optimizers, range(2), remote)
        remote.save(folder)
        train(model, remote.optimizers, range(2, 4), remote)
        expected = remote.save()
    with session(model := fresh(seed=7), adagrad, (0, 3)) as remote:
        remote.load(folder)
        train(model, remote.optimizers, range(2, 4), remote)
        found = remote.save()
    assert_same(found, expected)


@check
def one_process_goes_on_from_shards_bit_for_bit(folder):
    """It takes one trainer, and one look-up in each table, for the sums to have the same order."""
    if rank():
        return

    def small():
        return nn.Sequential(nn.EmbeddingBag(ROWS, 4, sparse=True), nn.Linear(4, 1), nn.Flatten(0))

    with rl.settings.override(engine="compiled"):
        with session(model := small(), adagrad, (1, 2), trainers=1) as remote:
            train(model, remote.optimizers, range(2), remote, whole=True)
            remote.save(folder)
            train(model, remote.optimizers, range(2, 4), remote, whole=True)
            expected = remote.save()
        saved, (optimizer,) = assemble(folder), adagrad(model := small())
        model.load_state_dict(saved.weights)
        optimizer.load_state_dict(saved.optimizers[0])
        train(model, [optimizer], range(2, 4))
    assert_same(state_of(model, [optimizer]), expected)


@check
def a_bad_state_is_refused_and_changes_nothing(folder):
    with session(model := fresh(), adams, (1, 2)) as remote:
        remote.save(folder)
        with pytest.raises(FileExistsError, match="already holds shards"):
            remote.save(folder)
        with pytest.raises(OSError, match="Not a directory"):
            remote.save(folder / _servers.INDEX / "inner")
        train(model, remote.optimizers, range(1), remote)
        before, good = remote.save(), alone(adams, [])
        if rank() == 0:
            (path := folder / "server-2.safetensors").write_bytes(path.read_bytes()[:-1] + b"!")
        wrong = {
            "server-2.safetensors does not match its checksum": folder,
            "lacks shards.json": folder / "nowhere",
            "saved state lacks bags.weight": good._replace(weights={}),
            "model lacks extra": good._replace(weights=good.weights | {"extra": rl.ones(1)}),
            r"shape \(2,\)": good._replace(weights=good.weights | {"bags.weight": rl.ones(2)}),
            "groups of": alone(adagrad, []),
        }
        for reason, source in wrong.items():
            with pytest.raises(
                ShardError if isinstance(source, Path) else ValueError, match=reason
            ):
                remote.load(source)
        after = remote.save()
    assert_same(after, before)


@check
def evaluation_pulls_without_pushing(_):
    # With chunks as small as here, one process would interpret what trainer 0 compiles.
    with rl.settings.override(engine="compiled"):
        _evaluate()


def _evaluate():
    ids = batch(0, None)[0]
    with session(model := fresh(), adams, (0, 2), log_period_server=1) as remote:
        for bad in ROWS, -1:
            with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
                model.words(rl.tensor([0, bad]))
            with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
                model.bags(rl.tensor([[0, bad]]))
        with pytest.raises(RuntimeError, match="must be int64 or int32"):
            model.words(rl.tensor([0.0]))
        with rl.no_grad():
            found = [model(ids) for _ in range(1 + rank())]  # trainers need not keep in step
            assert model.twin(ids[:0].int()).shape == (0, 3, 4)
        after = remote.save()
    assert rl.equal(found[-1], fresh()(ids))
    assert not found[-1].requires_grad
    assert_same(after, alone(adams, []))
    assert not any(remote.reports)


def _refuse_changed_gradients(model, remote):
    def backward():
        model(batch(0, None)[0]).sum().backward()

    def clip(*_):
        nn.utils.clip_grad_norm_(model.parameters(), 1e9)  # even if it changes nothing this time

    def scale_rows():
        model.bags.weight.grad.mul_(2)

    def assign():
        model.scale.grad = rl.tensor(1.0)

    (optimizer,) = remote.optimizers
    refusal = pytest.raises(NotImplementedError, match="sees only its own part")
    for actions in [backward, clip], [backward, clip, backward], [backward, scale_rows], [assign]:
        for each in actions:
            each()
        with refusal:
            optimizer.step()
        optimizer.zero_grad()
    with optimizer.register_step_pre_hook(clip), refusal:
        train(model, [optimizer], [0], remote)
    optimizer.zero_grad()


@check
def a_trainer_that_is_ahead_gets_the_weights_that_momentum_leads_to(_):
    nn.init.zeros_((model := nn.Linear(1, 1, bias=False)).weight)
    make, seen = lambda x: [optim.SGD(x.parameters(), 1, momentum=0.5)], []
    with session(model, make, (1, 0), async_count=2) as remote:
        for step in range(3):
            if step == 1:
                remote.synchronize()
            if step == 1 and rank():
                _world.world().trainers.barrier()
            model.zero_grad()
            model.weight.sum().backward()
            remote.optimizers[0].step()
            seen.append(model.weight.item())
        if not rank():
            _world.world().trainers.barrier()
        remote.synchronize()
        last = model.weight.item()
    assert seen[1:] == ([-2.5, -4.25] if rank() else [-1.5, -1.75])
    assert last == -4.25


@check
def what_would_be_silently_wrong_is_refused(_):
    with session(model := fresh(), momentum, (1, 1)) as remote:
        (optimizer,) = remote.optimizers
        with pytest.raises(RuntimeError, match=r"words\.weight is on the sparse servers"):
            model.words.weight.square()
        with pytest.raises(RuntimeError, match="state is on the parameter servers"):
            optimizer.state_dict()
        _refuse_changed_gradients(model, remote)
        remote.weight = -1
        with pytest.raises(ValueError, match="weight must be 0 or more"):
            optimizer.step()
        model.out.bias.detach().numpy()  # looking is harmless
        train(model, [optimizer], [0], remote)
        assert remote.spoilt() is None
        optimizer.zero_grad(set_to_none=False)  # and so is clearing
        (model.bags(rl.tensor([[1]])).sum() * (math.nan if rank() else 1)).backward()
        optimizer.step()
        assert remote.spoilt() == "bags.weight"
        optimizer.zero_grad()
        model.out.bias.detach().add_(1)
        with pytest.raises(NotImplementedError, match=r"out\.bias was changed in a trainer"):
            optimizer.step()
        optimizer.add_param_group({"params": [nn.Parameter(rl.ones(1))]})
        with pytest.raises(NotImplementedError, match="cannot change its groups"):
            optimizer.step()
    with pytest.raises(RuntimeError, match="have been closed"):
        model.words(rl.tensor([0]))

    class Own(optim.SGD):
        pass

    for kind in optim.LBFGS, Own:
        with pytest.raises(NotImplementedError, match=f"cannot run {kind.__name__}"):
            Remote(_Cast(1, 0), fresh(), lambda x, kind=kind: [kind(x.parameters())])
    with pytest.raises(NotImplementedError, match="twice over"):
        Remote(_Cast(1, 0), fresh(), lambda x: momentum(x) + momentum(x))
    for option in {"max_norm": 1.0}, {"scale_grad_by_freq": True}:
        with pytest.raises(NotImplementedError, match=next(iter(option))):
            Remote(_Cast(0, 1), nn.Embedding(3, 2, sparse=True, **option), momentum)


@check
def tied_frozen_and_outside_parameters_work(_):
    def made():
        rl.manual_seed(0)
        table, head = nn.Embedding(ROWS, 4, sparse=True), nn.Linear(4, ROWS)
        head.weight = table.weight
        frozen = nn.Embedding.from_pretrained(rl.randn(ROWS, 4), sparse=True)
        return nn.ModuleList([table, head, frozen]), nn.Parameter(rl.randn(()))

    def make(model):
        return [optim.SGD([*model[:2].parameters(), gain], 0.1)]

    def run(optimizer, whose):
        scheduler = optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
        for step in range(2):
            ids = rl.tensor([[1, 2, 2], [2, 9, 3]])[whose] + step
            optimizer.zero_grad()
            loss = (model[1](model[0](ids) + model[2](ids)) * gain).square().mean()
            assert optimizer.step(lambda loss=loss: (loss.backward(), 7)[1]) == 7
            scheduler.step()

    model, gain = made()
    run((optimizers := make(model))[0], slice(None))
    expected, expected_gain = state_of(model, optimizers), gain
    model, gain = made()
    with session(model, make, (1, 1)) as remote:
        assert [id(each) for each in remote.tables] == [id(model[2].weight)]
        run(remote.optimizers[0], rank())
        found = remote.save()
    assert_same(found, expected, 1e-5)
    assert rl.allclose(gain, expected_gain)


@check
def other_dtypes_work_and_a_server_without_rows_counts_the_step(folder):
    def made():
        rl.manual_seed(0)
        return nn.Sequential(nn.Embedding(6, 4, sparse=True), nn.Linear(4, 3)).to(dtype)

    def run(optimizer):
        for ids in [0, 2], [1, 3]:  # those of one sparse server, then those of the other
            optimizer.zero_grad()
            model(rl.tensor(ids)).square().sum().backward()
            optimizer.step()

    for dtype, tolerance in (rl.float64, 1e-12), (rl.bfloat16, 1e-2):
        run((optimizers := adagrad(model := made()))[0])
        expected = state_of(model, optimizers)
        with session(model := made(), adagrad, (1, 2)) as remote:
            run(remote.optimizers[0])
            remote.save(folder / dtype.name)
        assert_same(assemble(folder / dtype.name), expected, tolerance)


@check
def traffic_does_not_grow_with_a_table(_):
    traffic = []
    for rows in 1000, 20_000:
        table = nn.Embedding(rows, 8, sparse=True)
        with session(table, adagrad, (0, 2)) as remote:
            before = remote.traffic
            table(rl.arange(64).repeat(2) * (rows // 64 | 1)).sum().backward()
            remote.optimizers[0].step()
            traffic.append(np.subtract(remote.traffic, before).tolist())
    assert traffic[0] == traffic[1]
    assert 64 * 8 * 4 < min(traffic[0]) <= max(traffic[0]) < 2 * 64 * (8 * 4 + 16)


def _fall_behind(how):
    """These end the job, so they are no checks."""
    with session(model := nn.Linear(1, 1), momentum, (1, 0), timeout=3) as remote:
        if rank() == 0:
            model(rl.ones(1)).backward()
            remote.optimizers[0].step()
        elif how == "stalls":
            time.sleep(60)


def _main(folder, *names):
    # Small models are then cut into blocks, and move in several chunks.
    placement.SMALLEST_BLOCK, placement.CHUNK = 4, 64
    world, results = _world.world(), {}
    if world.trainers is None:
        return _serve()
    if names in (("stops",), ("stalls",)):
        return _fall_behind(*names)
    for name in names or CHECKS:
        placement.CHUNK = 1 << 20 if "traffic" in name else 64
        try:
            CHECKS[name](Path(folder, name))
        except BaseException:
            _failures.append(traceback.format_exc())
        results[name], _failures[:] = "\n".join(_failures) or None, []
        Path(folder, f"{rank()}.json").write_text(json.dumps(results))
        world.trainers.barrier()
    for server in range(TRAINERS, TRAINERS + SERVERS) if rank() == 0 else ():
        world.all.send_json(None, server, _CONTROL).wait()
    return None


if __name__ == "__main__":
    _main(*sys.argv[1:])
