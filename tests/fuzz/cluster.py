"""A Dask cluster on loopback, and the sudden death of one of its workers."""

import contextlib
import os
import signal
import threading

import distributed


@contextlib.contextmanager
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 2, "threads_per_worker": 1}
    with distributed.LocalCluster(**options) as local, distributed.Client(local, set_as_default=False) as client:
        yield client


@contextlib.contextmanager
def kill_a_worker_after(client, jobs):
    """Yields a list, which gets the id of the process that was killed."""
    killed, over = [], threading.Event()

    def watch():
        while not over.wait(0.05):
            states = client.run(
                lambda dask_worker: (dask_worker.state.executed_count, dask_worker.state.executing_count, os.getpid())
            )
            busy = [pid for _, running, pid in states.values() if running]
            if busy and sum(done for done, _, _ in states.values()) >= jobs:
                killed.append(busy[0])
                return os.kill(busy[0], signal.SIGKILL)
        return None

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield killed
    finally:
        over.set()
        watcher.join()
