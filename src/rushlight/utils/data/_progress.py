"""Follow an iterator, so that a new one can be brought to the same place.

An iterator cannot be saved, but it can be run again. It then does the same if its samplers or
datasets start from the same state, and each of its steps finds the global generators as it did
before. Training draws from those too, so a journal has their state wherever a step drew after
something else had. Most iterators draw only in their first step, or have a generator to
themselves, and leave one entry.
"""

from __future__ import annotations

import contextlib
import json
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from rushlight.utils.data import _holders, _plain, _randomness
from rushlight.utils.data._loading import Loading

_MOST_JOURNAL_BYTES = 32 << 20
#: So many of a sampler's last results are compared with those of its repetition.
_COMPARED = 8
_NO_MORE = object()


@dataclass
class Progress:
    """How far an iterator has come. It does not hold the iterator, which may have files open."""

    steps: int = 0
    #: The holders' states before the first step.
    start: dict[str, Any] = field(default_factory=dict)
    #: A step, a generator, and its state as JSON text. None once that has grown too long.
    journal: list[list[Any]] | None = field(default_factory=list)
    has_ended: bool = False
    #: Of the last results, if they are a sampler's.
    checksum: int | None = None

    def __post_init__(self) -> None:
        self._journal_bytes = sum(len(text) for _, _, text in self.journal or ())
        self._left_at: dict[int, Any] = {}
        self._recent: deque[Any] = deque(maxlen=_COMPARED)

    def step(
        self, iterator: Iterator[Any], holders: Sequence[Any], *, may_draw: bool = True
    ) -> Any:
        """The iterator's next item. It must do nothing before it is first asked for one."""
        if self.has_ended:
            raise StopIteration
        if not self.steps:
            self.start = _holders.states_of(holders)
        before = _randomness.global_states() if may_draw and self.journal is not None else None
        try:
            return next(iterator)
        except StopIteration:
            self.has_ended = True
            raise
        finally:
            if before is not None:
                self._note_draws(before)
            self.steps += 1

    def _note_draws(self, before: list[Any]) -> None:
        assert self.journal is not None
        for which, (old, new) in enumerate(zip(before, _randomness.global_states(), strict=True)):
            if old == new:
                continue
            if old != self._left_at.get(which):
                self.journal.append([self.steps, which, text := json.dumps(_plain.encode(old))])
                self._journal_bytes += len(text)
            self._left_at[which] = new
        if self._journal_bytes > _MOST_JOURNAL_BYTES:
            self.journal = None

    def remember(self, keys: Any) -> None:
        """Have a repetition checked against this, the result of the last step."""
        self._recent.append(keys)

    def state(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "start": self.start,
            "journal": self.journal and self.journal[:],
            "has_ended": self.has_ended,
            "checksum": _checksum(self._recent) if self._recent else self.checksum,
        }

    def require_repeatable(self) -> None:
        if self.has_ended:
            return
        _holders.require_saved(self.start)
        if self.journal is None:
            raise RuntimeError(
                "DataLoader.state_dict: the sampler or iterable dataset has shared a global random "
                "generator with other code for too long to be repeated; let it draw from a "
                "generator that it keeps as an attribute"
            )

    def repeat(self, iterator: Iterator[Any], holders: Sequence[Any]) -> None:
        """Take a new iterator through the same steps. Nothing else is left changed."""
        if self.has_ended or not self.steps:
            return
        generators, current = _randomness.global_states(), _holders.states_of(holders)
        try:
            _holders.restore(holders, self.start)
            self._run(iterator)
            if _holders.states_of(holders) != current:
                _holders.restore(holders, current)  # the training loop has been steering it
            elif self.checksum not in (None, _checksum(self._recent)):
                raise _unrepeatable("gave other indices than it had")
        finally:
            _randomness.restore_globals(generators)

    def _run(self, iterator: Iterator[Any]) -> None:
        journal = deque(self.journal or ())
        for step in range(self.steps):
            while journal and journal[0][0] == step:
                _, which, text = journal.popleft()
                _randomness.restore(_randomness.GLOBAL[which], _plain.decode(json.loads(text)))
            with Loading():
                item = next(iterator, _NO_MORE)
            if item is _NO_MORE:
                raise _unrepeatable(f"ended after {step} of the {self.steps} batches that it had")
            if self.checksum is not None:
                self.remember(own_copy(item))


def own_copy(keys: Any) -> Any:
    """A sampler may fill one list again and again."""
    return keys[:] if type(keys) is list else keys


def _checksum(results: deque[Any]) -> int | None:
    with contextlib.suppress(TypeError):  # keys may be objects of any kind
        return zlib.crc32(json.dumps(_plain.encode(list(results))).encode())
    return None


def _unrepeatable(what: str) -> RuntimeError:
    return RuntimeError(
        f"DataLoader: the saved pass cannot be resumed, since the sampler or iterable dataset "
        f"{what} given; if it has state of its own, give it state_dict and load_state_dict"
    )
