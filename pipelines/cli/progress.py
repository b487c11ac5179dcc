"""Progress on stderr: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oddlot.pipelines.cli.output import say

LOG_SECONDS = 3


@contextmanager
def show_progress(monitor: str) -> Iterator[Callable[[str, int, int], None]]:
    if not sys.stderr.isatty():
        yield _logger(monitor)
        return
    from rich import progress as rich
    from rich.console import Console

    columns = rich.SpinnerColumn(), rich.TextColumn("{task.description}"), rich.BarColumn(), rich.MofNCompleteColumn()
    with rich.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(f"{monitor}: reading the source", total=None)
        yield lambda step, done, total: bar.update(task, description=f"{monitor}: {step}", completed=done, total=total)


def _logger(monitor: str) -> Callable[[str, int, int], None]:
    last = time.monotonic()

    def log(step: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= LOG_SECONDS:
            last = time.monotonic()
            say(f"{monitor}: {step} {done:,}/{total:,}")

    return log
