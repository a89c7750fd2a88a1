"""Where a loader stands in a pass."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rushlight.utils.data import _holders, _plain
from rushlight.utils.data._progress import Progress


class Report(NamedTuple):
    """Where a worker stood after it had made a batch."""

    #: The states of its copy of the dataset.
    holders: dict[str, Any]
    #: For an iterable dataset in mid-pass, the fields of its progress and the global generators.
    stream: tuple[dict[str, Any], list[Any]] | None = None


@dataclass
class Position:
    """It outlives the pass's iterator and workers, so it can be saved after a `break`."""

    #: What the workers' seeds count from, and how many passes those workers have begun.
    seed: int = 0
    passes: int = 0
    is_in_pass: bool = False
    #: That of the sampler, or without workers that of an iterable dataset.
    progress: Progress = field(default_factory=Progress)
    #: By their number, the keys of batches that have been ordered but not handed out.
    pending: dict[int, Any] = field(default_factory=dict)
    #: For each worker that has state, as of the last of its batches that was handed out.
    reports: dict[int, Report] = field(default_factory=dict)
    #: The worker whose part of an iterable dataset comes next.
    turn: int = 0

    def following(self, seed: int, *, keeps_workers: bool) -> Position:
        """The start of the next pass."""
        if not (keeps_workers and self.passes):
            return Position(seed, 1, True)
        reports = {worker: Report(each.holders) for worker, each in self.reports.items()}
        return Position(self.seed, self.passes + 1, True, reports=reports)

    def state(self) -> dict[str, Any]:
        """In JSON's values."""
        streams = [Progress(**each.stream[0]) for each in self.reports.values() if each.stream]
        for progress in (self.progress, *streams):
            progress.require_repeatable()
        for report in self.reports.values():
            _holders.require_saved(report.holders)
        reports = {worker: tuple(each) for worker, each in self.reports.items()}
        fields = vars(self) | {"progress": self.progress.state(), "reports": reports}
        state: dict[str, Any] = _plain.encode(fields)
        return state

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Position:
        fields = _plain.decode(state)
        if fields.keys() != vars(cls()).keys():
            raise ValueError(f"a position does not consist of {list(fields)}")
        reports = {worker: Report(*each) for worker, each in fields["reports"].items()}
        return cls(**fields | {"progress": Progress(**fields["progress"]), "reports": reports})
