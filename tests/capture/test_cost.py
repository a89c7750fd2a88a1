"""How seldom a captured step runs its Python or builds anything."""

import weakref

import pytest

import rushlight as rl
from capture.lockstep import batches, network, snapshot, training_step
from rushlight import nn, optim
from rushlight.backends.interface import built

OPTIMIZERS = {
    "SGD": lambda params: optim.SGD(params, 0.1, momentum=0.9),
    "Adam": optim.Adam,
    "Adagrad": optim.Adagrad,
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_python_runs_only_on_powers_of_two_and_only_the_first_call_builds(engine, name):
    model = network(nn.LayerNorm(5), nn.Dropout(0.1))
    optimizer = OPTIMIZERS[name](model.parameters())
    train, ran, kept = training_step(model, optimizer), [], []
    step = rl.capture(lambda x, y, scale: (ran.append(call), train(x * scale, y)))
    for call, batch in enumerate(batches(34), 1):
        optimizer.param_groups[0]["lr"] *= 0.9
        kept.append(snapshot(model) if call % 5 == 0 else None)
        rl.synchronize()
        before = built.copy()
        step(*batch, 1 / call)
        assert call == 1 or built["schedules"] == before["schedules"]
        assert call == 1 or engine == "interpreted" or built == before
    assert ran == [1, 2, 4, 8, 16, 32]


def test_each_mode_keeps_its_recording():
    model, ran = network(nn.Dropout()), []
    step = rl.capture(lambda x: (ran.append(call), model(x)))
    for call, (x, _) in enumerate(batches(14)):
        model.train(call % 2 == 0)
        step(x)
    assert ran == [0, 1, 2, 3, 6, 7]


def test_weights_are_updated_in_place_by_checks_and_replays():
    model = network()
    step, addresses = rl.capture(training_step(model, optim.Adam(model.parameters()))), set()
    for batch in batches():
        step(*batch)
        addresses.add(model[0].weight._storage.value.data.address)
    assert len(addresses) == 1


def test_arguments_and_results_are_not_kept_alive():
    step = rl.capture(lambda x, s: x * s)
    for _ in range(5):
        x = rl.ones(3)
        tensors = weakref.ref(x), weakref.ref(step(x, 2.0))
        del x
        assert [each() for each in tensors] == [None, None]


def test_eager_mode_runs_the_python_every_time():
    step = rl.capture(lambda x: x.item())
    with rl.settings.override(eager=True):
        assert [step(rl.tensor(n)) for n in range(4)] == [0, 1, 2, 3]
