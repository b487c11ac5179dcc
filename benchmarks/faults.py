"""Kills, interrupts and starves real runs, and counts what readers saw and how often the next run recovered.

    python benchmarks/faults.py [--kills 100] [--interrupts 20] [--full-disks 20] [--seed 0]

Half of the faults hit a first build, and half a repair after corrections. Full disks need the right to mount a tmpfs.
"""

import argparse
import random
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.disks import nearly_full, small_disk
from support.faults import Command, Scenario

# The innermost of these on the stack names the work that a signal hit.
PLACES = {
    "ingesting": "ingest",
    "validating": "validate",
    "fitting": "fit, tune, score",
    "tuning": "fit, tune, score",
    "scoring": "fit, tune, score",
    "dagster_home": "Dagster's creation",
    "in_process": "Dagster's run and events",
    "ledger": "ledger",
    "published": "publish",
    "collect": "collect",
}


def signalled(scenario, number, rng):
    while True:
        scenario.reset()
        outcome = Command(scenario.site, "run", signalled=(number, rng.uniform(0, scenario.cpu_seconds))).wait()
        # A signal that came when only the printing was left is drawn again.
        if "oddlot.pipelines.cli.commands.run" in outcome.stack and not outcome.stack[-1].endswith("output"):
            names = [module.rpartition(".")[2] for module in outcome.stack]
            return outcome, next((PLACES[name] for name in reversed(names) if name in PLACES), "elsewhere")


def kill(scenario, rng):
    outcome, place = signalled(scenario, signal.SIGKILL, rng)
    assert outcome.code == -signal.SIGKILL, outcome
    return f"in {place}", f"saw the {scenario.check_recovery()} result"


def interrupt(scenario, rng):
    outcome, place = signalled(scenario, signal.SIGINT, rng)
    assert outcome.code == 130 and "Interrupted" in outcome.output and "Traceback" not in outcome.output, outcome
    return f"in {place}", f"saw the {scenario.check_recovery()} result"


def fill_disk(scenario, rng):
    while True:
        with scenario.reset(small_disk(scenario.site.home)):
            with nearly_full(scenario.site.home, int(4_500_000 * rng.random() ** 2)):
                outcome = Command(scenario.site, "run").wait()
            if outcome.code:
                assert "disk" in outcome.output and "full" in outcome.output and "Traceback" not in outcome.output, (
                    outcome
                )
                return (f"saw the {scenario.check_recovery()} result",)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"kills": 100, "interrupts": 20, "full-disks": 20, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    rng, failed = random.Random(options.seed), 0
    with tempfile.TemporaryDirectory() as folder:
        scenarios = [Scenario(Path(folder, str(is_repair)), is_repair=is_repair) for is_repair in (False, True)]
        for fault, times in ((kill, options.kills), (interrupt, options.interrupts), (fill_disk, options.full_disks)):
            counts = Counter()
            for number in range(times):
                try:
                    counts.update(["recovered", *fault(scenarios[number % 2], rng)])
                except AssertionError as error:
                    failed += 1
                    print(f"{fault.__name__} {number} FAILED: {error}", flush=True)
            print(f"{fault.__name__}: {counts.pop('recovered', 0)} of {times} recovered")
            print("".join(f"  {count:3} {what}\n" for what, count in sorted(counts.items())), end="", flush=True)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
