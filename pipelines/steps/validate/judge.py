"""Runs the statistics suite: in a second process where a command has started one, else in this one.

Great Expectations takes longer to load than the rest of a tick, so commands load it beside their own work.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

_pool: ContextVar[ProcessPoolExecutor | None] = ContextVar("pool", default=None)


def judge(statistics: dict[str, Any]) -> set[int]:
    """The positions at which `observed` is not between `low` and `high`."""
    if pool := _pool.get():
        # If its process has died, the same work done here either succeeds or shows why.
        with suppress(BrokenExecutor):
            return pool.submit(_out_of_bounds, statistics).result()
    return _out_of_bounds(statistics)


@contextmanager
def preloaded_judge() -> Iterator[None]:
    """Within it, `judge` uses a second process, which starts loading Great Expectations at once."""
    # Forking is safe only before Arrow starts its threads. Spawning would leave named semaphores after a kill.
    if "pyarrow" in sys.modules:
        yield
        return
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), initializer=_follow_parent) as pool:
        pool.submit(_load)
        workers, token = set(multiprocessing.active_children()) - others, _pool.set(pool)
        try:
            yield
        finally:
            _pool.reset(token)
            # The pool would wait for an import that nothing needs any more.
            for worker in workers:
                worker.kill()


def _out_of_bounds(statistics: dict[str, Any]) -> set[int]:
    from oddlot.pipelines.steps.validate.statistics_suite import out_of_bounds

    return set(out_of_bounds(statistics))


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it was killed."""

    def wait_and_exit() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait_and_exit, daemon=True).start()


def _load() -> None:
    # The import makes only lasting objects, which the collector would scan again and again.
    gc.disable()
    _out_of_bounds({"observed": [0.0], "low": [0.0], "high": [0.0]})
    gc.freeze()
    gc.enable()
