"""Time the dashboard in Chromium: `python -m benchmarks.dashboard`.

Each visit has an empty cache and a server that has not been asked anything about a run. The time is
from the start of navigation to the frame that shows the result.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.browsing import ask, chromium, serving
from rushlight import runs

_NOTE_WHEN_SHOWN = """
new MutationObserver((_, observer) => {
  if (!document.querySelector("SELECTOR")) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => (window.shownAt = performance.now())));
}).observe(document, { childList: true, subtree: true, attributeFilter: ["class"] });
"""


def record(folder, steps, seed):
    rng = np.random.default_rng(seed)
    losses = 2 / np.arange(1, steps + 1) ** 0.2 * rng.lognormal(0, 0.1, steps)
    flags = {f"flag_{n}": n for n in range(40)} | {"seed": seed, "learning_rate": rng.random()}
    with runs.Run(folder, flags=flags, comment=f"Seed {seed}") as run:
        for step, loss in enumerate(losses.tolist(), 1):
            values = {"loss": loss, "accuracy": 1 - loss / 3}
            run.log(step, values, epoch=step / 1000)
            if step % 1000 == 0:
                run.log(step, values, "test", epoch=step / 1000)
                run.flush()


def seconds_until(browser, folder, page_name, selector):
    with serving(folder) as address, browser.new_context() as context:
        ask(address, "/")  # the server's own start is not timed
        page = context.new_page()
        page.add_init_script(_NOTE_WHEN_SHOWN.replace("SELECTOR", selector))
        page.goto(address + page_name, wait_until="commit")
        return page.wait_for_function("() => window.shownAt", polling=250).json_value() / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=200, choices=range(1, 201), metavar="1..200")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, chromium() as browser:
        long, many = Path(temporary, "long"), Path(temporary, "many")
        record(long, given.steps, 0)
        for seed in range(given.runs):
            record(many / f"run-{seed}", 1000, seed)
        cases = {
            f"First chart of {given.steps:,} steps": (long, "overview", ".plot.drawn"),
            f"Table of {given.runs} runs": (many, "runs", f".list tr:nth-child({given.runs})"),
        }
        for title, case in cases.items():
            times = [seconds_until(browser, *case) for _ in range(given.rounds)]
            middle = statistics.median(times)
            print(f"{title}: {middle:.2f} s (from {min(times):.2f} to {max(times):.2f})")


if __name__ == "__main__":
    main()
