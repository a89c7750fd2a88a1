"""Parameter servers under MPI. The checks themselves are in `support.server_checks`."""

import json
import sys
from pathlib import Path

import pytest

from benchmarks import servers as benchmark
from support import server_checks


def _job(folder, servers, *names):
    program = [sys.executable, server_checks.__file__, folder, *names]
    return benchmark.run_locally(program, server_checks.TRAINERS, servers, 0, timeout=400)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    job = _job(folder, server_checks.SERVERS)
    found = [json.loads(path.read_text()) for path in Path(folder).glob("*.json")]
    assert job.returncode == 0, (job.stderr, found)
    assert len(found) == server_checks.TRAINERS
    return found


def test_the_checks(results):
    assert all([*each] == [*server_checks.CHECKS] for each in results)
    failures = [f"{name}:\n{why}" for each in results for name, why in each.items() if why]
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(
    ("how", "reason"),
    [("stops", "other trainers have taken more steps"), ("stalls", "did not take part in a step")],
)
def test_a_server_names_the_trainer_that_the_others_wait_for(tmp_path, how, reason):
    job = _job(tmp_path, 1, how)
    assert job.returncode != 0
    assert any("rank 1 (trainer" in x and reason in x for x in job.stderr.splitlines()), job.stderr


def test_a_larger_table_costs_a_trainer_neither_traffic_nor_memory():
    small, large = (benchmark.measure(rows, trainers=1, steps=3) for rows in (1 << 17, 1 << 22))
    assert large.sent == pytest.approx(small.sent, rel=0.001)
    assert large.received == pytest.approx(small.received, rel=0.001)
    table = (1 << 22) * benchmark.WIDTH * 4
    assert large.peaks[0] - small.peaks[0] < table / 8
    # Each of the two has half of the table and of Adagrad's sums, and updates them in place.
    for old, new in zip(small.peaks[1:], large.peaks[1:], strict=True):
        assert 0.8 * table < new - old < 1.2 * table
