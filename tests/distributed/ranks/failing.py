"""Two ranks reduce until rank 1 fails in the way that is named. After a restart, they finish."""

import os
import signal
import subprocess
import sys
import time

import numpy as np

from rushlight.distributed._world import world

how, group = sys.argv[1], world().all
if world().plan.restarts:
    print("finished", os.environ["TORCHELASTIC_RESTART_COUNT"])
    sys.exit()

stops = []
signal.signal(signal.SIGTERM, lambda *_: stops.append(True))
signal.signal(signal.SIGINT, lambda *_: stops.append(True))
subprocess.Popen(["sleep", "600"], start_new_session=True)  # which must not be left behind
group.barrier()
if group.rank == 0:
    print("ready")
elif how in ("SIGKILL", "SIGSTOP"):
    os.kill(os.getpid(), getattr(signal, how))
elif how == "raise":
    raise ValueError("no good")
elif how == "exit":
    sys.exit()
elif how == "sleep":
    time.sleep(600)
while not group.all_reduce(np.array(len(stops))):
    time.sleep(0.02)
time.sleep(1 - group.rank)
print("saved", group.rank)
sys.exit(128 + signal.SIGTERM)
