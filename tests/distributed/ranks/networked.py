"""Move 8 MB, say which ports this rank listens on, and go on reducing."""

import json
import time

import numpy as np
import psutil

from rushlight.distributed._world import world

group = world().all
assert (group.all_reduce(np.ones(1 << 20)) == 2).all()
own = psutil.Process().net_connections()
listening = group.gather_json([each.laddr for each in own if each.status == "LISTEN"])
if listening:
    traffic = {name: each.bytes_recv for name, each in psutil.net_io_counters(True).items()}
    print(json.dumps([listening, traffic]))
while True:
    group.barrier()
    time.sleep(0.05)
