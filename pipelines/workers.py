"""Where step functions run: on threads here, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from oddlot.warehouse.errors import OddlotError

T = TypeVar("T")
R = TypeVar("R")

# Called with a step's name, and the items done and in all.
Progress = Callable[[str, int, int], None]

CONNECT_SECONDS = 10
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
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise OddlotError("`scheduler` needs Dask; install oddlot with its `dask` extra.") from None
        try:
            client = self.enter_context(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
            client.wait_for_workers(1, timeout=3 * CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise OddlotError(f"The Dask scheduler at {address} cannot be used: {error}. Nothing was lost.") from None

        def run(step: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
            from concurrent.futures import CancelledError

            # Wrapped, because Dask would take tuples and dataclasses apart in search of futures.
            futures = [client.submit(_Call(step, task), pure=False) for task in tasks][::-1]
            try:
                while futures:
                    yield futures.pop().result()
            except (CancelledError, KilledWorker) as error:
                raise OddlotError(f"The Dask cluster at {address} failed: {error}. The next run resumes.") from None

        return run


class _Call:
    def __init__(self, step: Callable[[Any], Any], task: object) -> None:
        self._step, self._task = step, task

    def __call__(self) -> Any:
        return self._step(self._task)
