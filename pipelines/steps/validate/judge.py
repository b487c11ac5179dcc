"""Runs the statistics suite: in a second process where a command has started one, else in this one.

Great Expectations takes longer to load than the rest of a tick, so commands load it beside their own work.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

SUITE = "oddlot.pipelines.steps.validate.statistics_suite"

_started: list[subprocess.Popen[str]] = []


@cache
def _warm_up() -> None:
    """Once in a process: one that builds again does better to import it itself."""
    if "great_expectations" not in sys.modules:
        # -P keeps the user's folder off the import path. It ends with its input, so even with a killed parent.
        command, pipe = [sys.executable, "-P", "-m", SUITE], subprocess.PIPE
        _started.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True))


def judge(statistics: dict[str, list[float]]) -> set[int]:
    for process in _started:
        # If it has died, the same work done here either succeeds or shows why.
        with suppress(BrokenPipeError, json.JSONDecodeError):
            print(json.dumps(statistics), file=process.stdin, flush=True)
            return set(json.loads(process.stdout.readline() if process.stdout else ""))
    from oddlot.pipelines.steps.validate.statistics_suite import out_of_bounds

    return set(out_of_bounds(statistics))


def _dismiss() -> None:
    while _started:
        process = _started.pop()
        process.kill()
        with suppress(BrokenPipeError):
            process.communicate()


@contextmanager
def warmed_up() -> Iterator[None]:
    _warm_up()
    try:
        yield
    finally:
        _dismiss()
