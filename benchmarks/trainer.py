"""What the trainer adds to a bare loop, in time and in memory: `python -m benchmarks.trainer`."""

import itertools
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import psutil

import rushlight as rl
from rushlight.train import Data, Job, Trainer, _finding, _options, _setup, _team
from rushlight.train._display import Display

#: The two take turns of so many steps, so that a busy spell slows both alike.
_TURN = 5
#: Steps that compile are left out: the first hundred, which end with the second observation.
_WARM_UP = 100


def _bare_loop(recipe, flags):
    """The recipe's model, loader and optimizer in a captured loop that only reads the loss."""
    found = _finding.find(recipe)
    setup = _setup.fresh(found, _options.checked(flags), lambda _: None, _team.Team())
    model, job, options = setup.model, setup.job, setup.options
    optimizer = job.optimizer(model)
    batches = itertools.chain.from_iterable(itertools.repeat(setup.data.train))

    @rl.capture
    def step(batch):
        optimizer.zero_grad()
        (loss := job.forward(model, batch)["loss"]).backward()
        if options.clip_norm:
            rl.nn.utils.clip_grad_norm_(model.parameters(), options.clip_norm)
        optimizer.step()
        return loss

    return lambda: step(next(batches)).item()


class _Race(Display):
    """Runs the bare loop between the trainer's steps, until each has done as many."""

    def __init__(self, bare, steps):
        self._bare, self._steps, self._since = bare, steps, 0.0
        self.seconds = {"trainer": 0.0, "bare": 0.0}

    def line(self, text):
        pass

    def advance(self, done, total):
        if done % _TURN:
            return
        start = time.perf_counter()
        with rl.random.fork_rng():
            for _ in range(_TURN):
                self._bare()
        if done > _WARM_UP:
            self.seconds["trainer"] += start - self._since
            self.seconds["bare"] += time.perf_counter() - start
        if done == _WARM_UP + self._steps:
            raise StopIteration
        self._since = time.perf_counter()


def _overhead(recipe, steps, folder, **flags):
    trainer = Trainer(recipe, save_dir=folder / recipe, num_passes=1000, **flags)
    trainer._display = race = _Race(_bare_loop(recipe, flags), steps)
    try:
        trainer.train()
    except StopIteration:
        ours, bare = (each / steps * 1e3 for each in race.seconds.values())
        print(f"{recipe}: {ours:.2f} ms a step, bare {bare:.2f} ms, {ours / bare - 1:+.1%}")


class _Small(Job):
    def data(self, source):
        return Data((rl.randn(80_000, 16), rl.randint(4, (80_000,))))

    def model(self):
        return rl.nn.Sequential(rl.nn.Linear(16, 32), rl.nn.ReLU(), rl.nn.Linear(32, 4))


class _Gauge(Display):
    def line(self, text):
        pass

    def advance(self, done, total):
        if done % 20_000 == 0:
            print(f"step {done:7,}: {psutil.Process().memory_info().rss / 1e6:.1f} MB resident")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, full_set = Path(name), Path("/usr/share/datasets/fashion-mnist")
        (text := folder / "text.txt").write_text("".join(topics.values()) * 4, encoding="utf-8")
        _overhead("cnn", 800, folder, **({"data": full_set} if full_set.is_dir() else {}))
        _overhead("gpt", 200, folder, data=text)
        trainer = Trainer(_Small, save_dir=folder / "small", batch_size=8, capture=True)
        trainer._display = _Gauge()
        trainer.train()


if __name__ == "__main__":
    main()
