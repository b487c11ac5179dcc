"""`oddlot run` beside the usual build of the same job, as whole processes, with a check that the scores agree.

python benchmarks/speed_pipeline.py BASELINE_FOLDER
"""

import sys
import tempfile
from pathlib import Path

from timing import ODDLOT, SAME_JOB, Cost, measure, write_config, write_workload

from oddlot.warehouse.engine import connect, literal


def show(name: str, theirs: Cost, ours: Cost) -> None:
    times = f"{theirs.seconds:.1f} s | {ours.seconds:.1f} s | {theirs.seconds / ours.seconds:.1f}x"
    print(f"| {name} | {times} | {theirs.gigabytes:.2f} GB | {ours.gigabytes:.2f} GB |", flush=True)


def agreement(folder: Path) -> str:
    with connect() as database:
        for name in ("theirs", "ours"):
            database.execute(f"ATTACH {literal(str(folder / name / 'warehouse.duckdb'))} AS {name} (READ_ONLY)")
        query = (
            "SELECT count(*), max(abs(score + log_p)), count_if(a.is_anomaly), count_if(b.is_anomaly), "
            "count_if(score IS NULL OR log_p IS NULL) "
            "FROM theirs.scored a FULL JOIN ours.bench.scores b ON id = row_key::BIGINT"
        )
        ((rows, difference, theirs, ours, unmatched),) = database.execute(query).fetchall()
    if unmatched or difference > 1e-6:
        raise SystemExit(f"The scores disagree: {unmatched} rows unmatched, largest difference {difference}")
    return f"{folder.name}: {rows:,} scores agree within {difference:.0e}; flagged {theirs:,} and {ours:,}"


def compare(baseline: Path, folder: Path, with_tick: bool) -> str:
    """With a tick, the last day is held back from the first run of both."""
    days = sorted((folder / "days").iterdir())
    conventional = [sys.executable, baseline / "conventional.py", "days", "theirs"]
    same_job = [*ODDLOT, "run", *write_config(folder, "ours", SAME_JOB)]
    held = days[-1].rename(folder / days[-1].name) if with_tick else None
    theirs = measure(conventional, folder)
    show(folder.name, theirs, measure(same_job, folder))
    show(f"{folder.name}, default settings", theirs, measure([*ODDLOT, "run", *write_config(folder, "auto")], folder))
    if held:
        held.rename(days[-1])
        show("Tick", measure([*conventional, held.stem, held.stem], folder), measure(same_job, folder))
    return f"{agreement(folder)}; a run with nothing to do takes {measure(same_job, folder).seconds:.2f} s"


def main(baseline: Path) -> None:
    print("| Workload | Baseline | oddlot | Ratio | Baseline's memory | oddlot's |\n|---|---|---|---|---|---|")
    notes = []
    for name, sizes in {"Year": (365, 10_000, 10), "Large": (50, 250_000, 20)}.items():
        with tempfile.TemporaryDirectory() as scratch:
            write_workload(baseline, Path(scratch, name), *sizes)
            notes.append(compare(baseline, Path(scratch, name), with_tick=name == "Large"))
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
