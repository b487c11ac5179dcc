"""Runs the statistics suite, in a second process when Great Expectations can load there during ingest."""

import json
import subprocess
import sys
from contextlib import suppress

from oddlot.pipelines.validation import statistics_suite


class Judge:
    # A process that builds more than once does better to import it itself.
    _has_warmed_up = False

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None

    def warm_up(self) -> None:
        if not Judge._has_warmed_up and "great_expectations" not in sys.modules:
            Judge._has_warmed_up = True
            # -P keeps the user's folder off the import path. It ends with its input, so even with a killed parent.
            command, pipe = [sys.executable, "-P", "-m", statistics_suite.__name__], subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)

    def __call__(self, statistics: dict[str, list[float]]) -> set[int]:
        if (process := self._process) and process.stdin and process.stdout:
            # If it has died, the same work done here either succeeds or shows why.
            with suppress(BrokenPipeError, json.JSONDecodeError):
                print(json.dumps(statistics), file=process.stdin, flush=True)
                return set(json.loads(process.stdout.readline()))
        return set(statistics_suite.out_of_bounds(statistics))

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(BrokenPipeError):
                process.communicate()
