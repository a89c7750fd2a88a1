"""Carry out `launch`: start the ranks, again if one fails, or be one that another has started."""

from __future__ import annotations

import dataclasses
import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rushlight.backends import registry
from rushlight.cli._app import main
from rushlight.distributed._launching import mpiexec, rank
from rushlight.distributed._launching.mpiexec import LaunchError, Network
from rushlight.distributed._plan import Plan, launcher_rank, launcher_size
from rushlight.settings import settings
from rushlight.train._signals import heeded


@dataclasses.dataclass
class Launch:
    command: list[str]
    #: Those of `train`, with its job.
    flags: dict[str, Any]
    plan: Plan
    network: Network
    max_restarts: int
    data_server_port: int | None
    data: list[Path]

    def run(self, trainers: int | None, trainer_id: int | None) -> int:
        own = launcher_rank()
        try:
            if trainer_id not in (None, own or 0):
                raise LaunchError(
                    f"--trainer-id is {trainer_id}, but the launcher has made this rank {own}"
                    if own is not None
                    else f"--trainer-id is {trainer_id}, but `launch` starts all trainers, from "
                    "0. The flag is for a process that mpiexec or srun has started"
                )
            return self._start(trainers) if own is None else self._join(trainers)
        except LaunchError as error:
            _say(f"error: {error}")
            return 1

    def _join(self, trainers: int | None) -> int:
        size, network = launcher_size() or 1, self.network
        if network.hosts or network.remote_shell or self.max_restarts or self.data_server_port:
            raise LaunchError(
                "--hosts, --remote-shell, --max-restarts and --data-server-port are for a "
                "`launch` that starts the ranks, and mpiexec or srun has done that"
            )
        if (wanted := (trainers or max(1, size - self.plan.servers)) + self.plan.servers) != size:
            raise LaunchError(f"the flags ask for {wanted} processes, and {size} were started")
        network.check(size)
        os.environ.update(self.plan.variables() | network.variables(size))
        return rank.run(lambda: main(self.command))

    def _start(self, trainers: int | None) -> int:
        from rushlight.distributed._launching.attempt import Attempt

        trainers = trainers or self._one_for_each_device() * max(1, len(self.network.hosts))
        size, words = trainers + self.plan.servers, self._with_folder()
        self.network.check(size)
        variables = self.network.variables(size, is_local=self.network.is_local) | {
            "MASTER_ADDR": self.network.address(),
            "MASTER_PORT": str(self.network.port),
            "TORCHELASTIC_MAX_RESTARTS": str(self.max_restarts),
        }
        signals: list[int] = []
        with ExitStack() as stack:
            for each in heeded():
                before = signal.signal(each, lambda number, _: signals.append(number))
                stack.callback(signal.signal, each, before)
            variables |= self._serve_data(stack)
            for restarts in range(self.max_restarts + 1):
                plan = dataclasses.replace(self.plan, restarts=restarts)
                resume = ["--resume"] if restarts and self._is_resumable else []
                program = [sys.executable, "-m", __name__, *words, *resume]
                command = mpiexec.command(self.network, plan, trainers, program)
                outcome = Attempt(plan, size, signals).run(command, variables | plan.variables())
                if outcome.failure is None:
                    break
                if restarts == self.max_restarts or signals:
                    _say(f"error: {outcome.failure}")
                    break
                _say(f"{outcome.failure}. Restart {restarts + 1} of {self.max_restarts}.")
        return outcome.status

    @property
    def _is_resumable(self) -> bool:
        return self.command[0] == "train"

    def _one_for_each_device(self) -> int:
        if "trainer_count" not in (flags := self.flags):
            return 1
        name = flags.get("device", settings.default_device)
        name = registry.best() if name == registry.AUTO else name
        is_gpu = flags.get("use_gpu") or "gpu_id" in flags or not name.startswith("cpu")
        return int(flags["trainer_count"]) if is_gpu else 1

    def _with_folder(self) -> list[str]:
        """All ranks and all restarts must agree on it."""
        from rushlight.train import _folder
        from rushlight.train._errors import JobError

        if not self._is_resumable:
            return self.command
        given, is_resumed = self.flags.get("save_dir"), self.flags.get("resume")
        try:
            if given is None:
                choose = _folder.newest_for if is_resumed else _folder.new_for
                return [*self.command, "--save-dir", str(choose(Path(self.flags["job"]).stem))]
            if not is_resumed:  # or a restart would go on with somebody else's run
                _folder.Folder(Path(given), _say).refuse_if_used()
        except JobError as error:
            raise LaunchError(str(error)) from None
        return self.command

    def _serve_data(self, stack: ExitStack) -> dict[str, str]:
        from rushlight.distributed._data import served

        if self.data_server_port is None:
            return {}
        try:
            address = self.network.address(), self.data_server_port
            return stack.enter_context(served(self.data, *address))
        except OSError as error:
            raise LaunchError(f"--data-server-port {address[1]}: {error.strerror}") from None


def _say(text: str) -> None:
    print(f"rushlight: {text}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.exit(rank.run(lambda: main(sys.argv[1:])))
