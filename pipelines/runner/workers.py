"""Where step functions run: on threads here, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from importlib.util import find_spec
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from oddlot.warehouse.errors import OddlotError

T = TypeVar("T")
R = TypeVar("R")

# Called with a step's name, and the items done and in all.
Progress = Callable[[str, int, int], None]

MOST_THREADS = 8


def no_progress(step: str, done: int, total: int) -> None:
    """For callers with nowhere to show it."""


class Workers(ExitStack):
    def __init__(self, threads: int | None, scheduler: str | None) -> None:
        super().__init__()
        self._threads, self._scheduler = threads or min(os.cpu_count() or 1, MOST_THREADS), scheduler
        self._map: Callable[..., Iterator[Any]] | None = None

    def map(self, step: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
        """Results in the order of the tasks. Nothing is started until there is a task."""
        if not (listed := list(tasks)):
            return iter(())
        self._map = self._map or (self._cluster(self._scheduler) if self._scheduler else self._local())
        return self._map(step, listed)

    def _local(self) -> Callable[..., Iterator[Any]]:
        # The threads are spent across partitions, not inside BLAS.
        self.enter_context(threadpool_limits(1))
        pool = ThreadPoolExecutor(self._threads)
        self.callback(pool.shutdown, cancel_futures=True)
        return pool.map

    def _cluster(self, address: str) -> Callable[..., Iterator[Any]]:
        if not find_spec("distributed"):
            raise OddlotError("`scheduler` needs Dask; install oddlot with its `dask` extra.")
        from oddlot.pipelines.runner.cluster import Cluster

        return self.enter_context(closing(Cluster(address))).map
