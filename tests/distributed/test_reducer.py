from itertools import pairwise

import rushlight as rl
from rushlight import nn
from rushlight.distributed._group import Group
from rushlight.distributed._reducer import Reducer
from support.launching import RANKS, passed


def test_reduced_gradients_are_those_of_the_joined_batch():
    lines = passed("-n", 2, "run", RANKS / "reducing.py", "cpu")
    assert sorted(lines) == ["checked 0", "checked 1"]


def test_gradients_on_a_device_go_through_the_host(device):
    lines = passed("-n", 2, "run", RANKS / "reducing.py", device)
    assert sorted(lines) == ["checked 0", "checked 1"]


def test_a_bucket_starts_while_backward_has_work_left(capsys):
    model = nn.Sequential(*(nn.Linear(23, 23) for _ in range(4)))
    reducer = Reducer(model.parameters(), Group(), bucket_bytes=23 * 24 * 4)
    reducer._arrange()
    rl.synchronize()
    with rl.settings.override(engine="compiled", debug=True):
        model(rl.ones(5, 23)).square().sum().backward()
        reducer._reduce_dense(rl.tensor(1.0)._storage.value)
        rl.synchronize()
    schedule = capsys.readouterr().err.partition("\nreturn ")[2].splitlines()
    starts = [n for n, line in enumerate(schedule) if line == "host start_all_reduce"]
    assert len(starts) == 4
    assert all(later - earlier > 2 for earlier, later in pairwise(starts)), schedule
    assert schedule.index("host finish_all_reduce") > starts[-1]
