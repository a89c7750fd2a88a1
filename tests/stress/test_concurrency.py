"""Training in several threads and processes at once gives the bits that it gives alone."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import rushlight as rl
from support.children import python
from support.small_training import trained


@pytest.mark.usefixtures("engine")
def test_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # so that threads interleave inside ops
    try:
        with rl.settings.override(threads=2), ThreadPoolExecutor(6) as pool:
            together = list(pool.map(trained, range(12)))
    finally:
        sys.setswitchinterval(interval)
    assert together == list(map(trained, range(12)))


@pytest.mark.usefixtures("cpu_engine")
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_processes_that_start_amid_training_and_share_an_empty_cache(method, tmp_path):
    source = f"""
        import multiprocessing, threading
        from support.small_training import trained

        def train_on():
            while not done.is_set():
                trained(5)

        first, done = trained(0), threading.Event()
        (thread := threading.Thread(target=train_on, daemon=True)).start()
        with multiprocessing.get_context("{method}").Pool(3, maxtasksperchild=1) as pool:
            found = pool.map_async(trained, range(6), chunksize=1).get(600)
        done.set()
        thread.join()
        print(found == [first, *map(trained, range(1, 6))])
    """
    assert python("-c", source, RUSHLIGHT_CACHE_DIR=tmp_path, RUSHLIGHT_THREADS=2) == "True\n"
