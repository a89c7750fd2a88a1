"""Press Ctrl-C at many moments: `python -m support.interrupted SCENARIO TRIALS`.

It runs in a process of its own, since what it looks for includes crashes and deadlocks.
"""

import faulthandler
import os
import random
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import rushlight as rl
import rushlight.nn.functional as F
from rushlight import nn

_FUNCTIONS = "sin", "cos", "tanh", "abs", "square", "negative"


def interrupt(work, delay):
    """Whether Ctrl-C came before the work had ended. It must not get lost."""
    pressed, ignored = [], []
    sys.unraisablehook = lambda caught: ignored.append(caught.exc_type)

    def press(*_):
        pressed.append(True)
        signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGALRM, press)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(delay, 1e-6))
        work()
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, lambda *_: None)  # one may be on its way to another thread
    except KeyboardInterrupt:
        # A signal can come just as `no_grad` is entered or left, and Python then skips the rest.
        rl.set_grad_enabled(True)
        return True
    # Python drops an exception that is raised in a finaliser, and the user presses again.
    assert ignored == [KeyboardInterrupt] * len(pressed), "Ctrl-C was lost"
    return False


def duration(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def novel(rng):
    """A pending tensor that needs a new kernel, and its values."""
    values = np.linspace(-1, 1, 5000, dtype=np.float32)
    x = rl.tensor(values)
    for name in rng.choices(_FUNCTIONS, k=6):
        x, values = getattr(rl, name)(x), getattr(np, name)(values)
    return x, values


def assert_right(x, values):
    np.testing.assert_allclose(x.cpu().numpy(), values, atol=1e-5)


def assert_other_threads_compute(rng):
    """They would wait for ever on a lock that the interrupt left held."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: assert_right(*novel(rng))).result()


def compiling(rng, trials):
    assert_right(*novel(rng))
    longest, hits = duration(lambda: assert_right(*novel(rng))), 0
    for _ in range(trials):
        x, values = novel(rng)
        # The same work is stopped again and again, and then allowed to finish.
        hits += sum(interrupt(rl.synchronize, rng.uniform(0, longest)) for _ in range(3))
        assert_right(x, values)
    assert_other_threads_compute(rng)
    return hits


def starting(rng, trials):
    """The first kernel of a process also imports the compiler and starts the threads."""

    def in_child(delay):
        if (child := os.fork()) == 0:
            faulthandler.dump_traceback_later(60, exit=True)
            x, values = novel(rng)
            was_hit = interrupt(rl.synchronize, delay)
            assert_right(x, values)
            assert_other_threads_compute(rng)
            os._exit(10 + was_hit)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (10, 11), f"the child ended with {status}"
        return status - 10

    faulthandler.cancel_dump_traceback_later()  # its thread would not survive the fork
    longest = duration(lambda: in_child(1000))
    return sum(in_child(rng.uniform(0, longest)) for _ in range(trials))


def _training(rng, trials, wrap):
    rl.manual_seed(0)
    model = nn.Sequential(nn.Linear(48, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Linear(64, 5))
    optimizer = rl.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    images, labels = rl.randn(64, 48), rl.randint(5, (64,))

    @wrap
    def step(x):
        optimizer.zero_grad()
        (loss := F.cross_entropy(model(x), labels)).backward()
        optimizer.step()
        return loss

    def train():
        return [step(images).item() for _ in range(3)]

    def from_the_start():
        model.load_state_dict(start)
        for each in optimizer.state.values():
            each["momentum_buffer"].zero_()
        rl.synchronize()
        return train()

    train()
    start = {name: each.clone() for name, each in model.state_dict().items()}
    expected, longest, hits = from_the_start(), duration(train), 0
    for _ in range(trials):
        hits += interrupt(train, rng.uniform(0, longest))
        assert all(np.isfinite(each.tolist()).all() for each in model.state_dict().values())
        assert from_the_start() == expected
    assert_other_threads_compute(rng)
    return hits


def training(rng, trials):
    return _training(rng, trials, lambda step: step)


def replaying(rng, trials):
    return _training(rng, trials, rl.capture)


def recording(rng, trials):
    """The first call of a captured step also makes the optimizer's state."""

    def fresh():
        w = rl.ones(3000, requires_grad=True)
        optimizer = rl.optim.SGD([w], lr=0.25, momentum=0.5)

        @rl.capture
        def step():
            optimizer.zero_grad()
            w.sum().backward()
            optimizer.step()

        return w, step

    fresh()[1]()
    longest, hits = 2 * duration(fresh()[1]), 0
    for _ in range(trials):
        w, step = fresh()
        hits += interrupt(step, rng.uniform(0, longest))
        for _ in range(3):
            step()
        assert w.min().item() == w.max().item() < 0
    return hits


def writing(rng, trials):
    """An update in place happens once or not at all."""
    x, hits = rl.zeros(1 << 14), 0

    def count():
        for _ in range(5):
            x.add_(1)[0].item()

    count()
    longest = duration(count)
    for _ in range(trials):
        before = x[0].item()
        hits += interrupt(count, rng.uniform(0, longest))
        assert before <= x.min().item() == x.max().item() <= before + 5
    return hits


if __name__ == "__main__":
    faulthandler.enable()
    faulthandler.dump_traceback_later(600, exit=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
    rl.settings.cache_dir = None
    print(globals()[sys.argv[1]](random.Random(0), int(sys.argv[2])))
