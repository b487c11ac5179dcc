"""Step functions on a Dask cluster. Tasks name files, and only summaries come back."""

import concurrent.futures
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError

from oddlot.warehouse.errors import OddlotError

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 5
# Long enough for a cluster that scales on demand to start a machine.
WORKERLESS_SECONDS = 900
UNREMARKED_SECONDS = 10
LOOK_SECONDS = 2
LOST = (concurrent.futures.CancelledError, CommClosedError, KilledWorker)

log = logging.getLogger(__name__)


class Cluster:
    def __init__(self, address: str) -> None:
        self._address = address
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise self._unusable(str(error)) from None
        self._is_checked = False

    def close(self) -> None:
        with suppress(OSError):
            self._client.close()

    def map(self, step: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
        """Results in the order of the tasks. A dead worker's tasks are run again by the others."""
        with self._losses_explained():
            if not self._is_checked and self._client.nthreads():
                self._check_workers()
            # A cluster that scales on demand starts no worker until it has tasks.
            futures = self._client.map(_Call.run, [_Call(step, task) for task in tasks], pure=False)[::-1]
            if not self._is_checked:
                self._check_workers()
            while futures:
                yield self._result(futures.pop())

    def _check_workers(self) -> None:
        self._wait_for_a_worker()
        ours = version("oddlot")
        for worker, theirs in self._client.run(version, "oddlot", on_error="return").items():
            # A worker that cannot be reached has just died, which is no reason to stop.
            if theirs != ours and not isinstance(theirs, OSError):
                raise self._unusable(f"its worker {worker} does not have oddlot {ours} installed")
        self._is_checked = True

    def _wait_for_a_worker(self) -> None:
        began, has_said = time.monotonic(), False
        while not self._client.nthreads():
            waited = time.monotonic() - began
            if waited > UNREMARKED_SECONDS and not has_said:
                log.warning("Waiting up to %s minutes for a Dask worker to start.", WORKERLESS_SECONDS // 60)
                has_said = True
            if waited > WORKERLESS_SECONDS:
                raise self._unusable(f"it has had no workers for {WORKERLESS_SECONDS} seconds")
            time.sleep(0.1)

    def _result(self, future: Future) -> Any:
        while True:
            try:
                return future.result(timeout=LOOK_SECONDS)
            except TimeoutError:
                if future.status == "error":
                    return future.result()
            if future.status == "pending":
                self._wait_for_a_worker()

    @contextmanager
    def _losses_explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, KilledWorker):
                raise self._unusable("one task ended several workers in turn; they may need more memory") from None
            if isinstance(error, LOST) or self._client.status != "running":
                raise self._unusable("the connection was lost") from None
            raise

    def _unusable(self, why: str) -> OddlotError:
        return OddlotError(
            f"The Dask scheduler at {self._address} cannot be used: {why}. Nothing was lost; the next run resumes."
        )


class _Call:
    """Opaque to Dask, which would take tuples and dataclasses apart in search of futures."""

    def __init__(self, step: Callable[[Any], Any], task: object) -> None:
        self._step, self._task = step, task

    def run(self) -> Any:
        return self._step(self._task)
