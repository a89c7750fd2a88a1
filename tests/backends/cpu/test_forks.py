import dataclasses

import rushlight as rl
from rushlight.backends.cpu.backend import CpuBackend
from rushlight.backends.cpu.target import host
from rushlight.engine import execute
from support.schedules import program_of, schedule_of


def test_threads_share_a_recurrent_layer_by_rows_with_the_same_bits(monkeypatch):
    def run(cores):
        planner = CpuBackend(dataclasses.replace(host(), cores=cores))
        rl.manual_seed(0)
        layer, x = rl.nn.GRU(5, 19, bidirectional=True), rl.randn(6, 29, 5)
        packed = rl.nn.utils.rnn.pack_padded_sequence(x, [6] * 20 + [2] * 9)
        rl.synchronize()
        with monkeypatch.context() as patch:
            patch.setattr(execute, "backend", lambda *_, **__: planner)
            layer(packed)[0].data.square().sum().backward()
            return [each.grad.numpy().tobytes() for each in layer.parameters()]

    assert run(3) == run(8)
    layer = rl.nn.GRU(5, 19)
    program = program_of(lambda: layer(rl.ones(6, 29, 5))[0])
    for cores, forks in (3, 1), (8, 0):
        listing = str(schedule_of(program, dataclasses.replace(host(), cores=cores)))
        assert listing.count("fork:") == forks
