import rushlight as rl
import rushlight.nn.functional as F
from rushlight.compiler.symbols import hint
from support.schedules import program_of, schedule_of


def arena_bytes(function):
    return hint(schedule_of(program_of(function)).placement.arena_bytes)


def test_fused_values_take_no_memory():
    x = rl.randn(100, 100)
    assert arena_bytes(lambda: (x.exp() + 1).log()) == 0


def test_the_arena_does_not_grow_with_depth():
    x, w = rl.randn(100, 64), rl.randn(64, 64)

    def layers(depth):
        y = x
        for _ in range(depth):
            y = (y @ w).relu()
        return y

    assert arena_bytes(lambda: layers(20)) == arena_bytes(lambda: layers(4))


def test_an_update_takes_the_memory_of_the_old_value():
    x = rl.randn(100, 100)
    assert len(schedule_of(program_of(lambda: x.mul_(2))).placement.donors) == 1


def test_an_update_that_reads_other_positions_does_not():
    x = rl.randn(100, 100)
    assert not schedule_of(program_of(lambda: x.copy_(x.flip(1)))).placement.donors


def test_channels_last_spreads_from_a_convolution():
    images, w = rl.randn(2, 4, 6, 6), rl.randn(4, 4, 1, 1)
    (output,) = schedule_of(program_of(lambda: images + F.conv2d(images, w))).outputs
    assert output.order == (0, 2, 3, 1)
