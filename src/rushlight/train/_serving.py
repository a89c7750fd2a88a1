"""What `train` does on a rank that is a parameter server."""

from __future__ import annotations

from rushlight.distributed._servers import Status, serve
from rushlight.distributed._world import World
from rushlight.runs._relay import RelayedRun
from rushlight.train._folder import Report
from rushlight.train._recording import Courier
from rushlight.train._signals import Interruption


def serve_and_record(world: World, report: Report) -> None:
    courier = Courier(RelayedRun(world.all.rank), world)

    def note(status: Status) -> None:
        report(f"Server {world.all.rank}: {status}")
        figures = {
            "updates_per_second": status.updates_per_second,
            "peer_waiting_share": status.waiting_share,
            "staleness": status.mean_staleness,
            "bytes_per_update": status.received + status.sent,
        }
        courier.run.log(status.step, figures, "progress")
        courier.run.flush()
        courier.carry()

    with Interruption():  # the trainers decide when to stop
        serve(world, note)
    courier.close("finished")
