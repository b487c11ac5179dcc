"""How time and memory grow with history and rows, and what each command takes.

python benchmarks/speed_scaling.py BASELINE_FOLDER [history|rows|partition|csv|commands|shapes ...]
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import ODDLOT, SAME_JOB, Cost, measure, write_config, write_workload

from oddlot.warehouse.engine import literal

Costs = Iterator[tuple[str, Cost]]
SHORT = "detector: gaussian, train: 1, validate: 1"


def copy_days(folder: Path, columns: str, target: str, copies: int = 1, options: str = "") -> None:
    """In a process of its own, as a child's peak memory starts from its parent's."""
    rows = f"SELECT {columns} FROM read_parquet({literal(str(folder / 'days/*.parquet'))}), range({copies}) t(copy)"
    program = "import sys; from oddlot.warehouse.engine import connect; connect().execute(sys.argv[1])"
    measure([sys.executable, "-c", program, f"COPY ({rows}) TO {literal(str(folder / target))} {options}"], folder)


def history(baseline: Path, root: Path) -> Costs:
    """Daily partitions from 2024 would run into the future, so each file's day becomes an hour."""
    for count in (365, 3650):
        write_workload(baseline, folder := root / str(count), 1, 1000 * (count + 1), 10, seed=1)
        hours = (
            "* EXCLUDE (copy) REPLACE (TIMESTAMP '2024-01-01' + to_milliseconds(id * 3600) AS ts), id // 1000 AS file"
        )
        copy_days(folder, hours, "hours", options="(FORMAT parquet, PARTITION_BY file)")
        settings = f"{SAME_JOB}, partition: hour, features: [{', '.join(f'f{i}' for i in range(10))}]"
        run = [*ODDLOT, "run", *write_config(folder, "home", settings, "hours")]
        held = (folder / f"hours/file={count}").rename(folder / "held")
        yield f"First run, {count:,} partitions of 1,000 rows", measure(run, folder)
        held.rename(folder / f"hours/file={count}")
        yield f"Tick after {count:,} partitions", measure(run, folder)
        yield f"Nothing to do, {count:,} partitions", measure(run, folder)


def rows(baseline: Path, root: Path) -> Costs:
    for count in (25_000, 250_000):
        write_workload(baseline, folder := root / str(count), 45, count, 12, seed=2)
        yield f"45 days of {count:,} rows", measure([*ODDLOT, "run", *write_config(folder, "home", SAME_JOB)], folder)


def partition(baseline: Path, folder: Path) -> Costs:
    write_workload(baseline, folder, 3, 200_000, 10, seed=3)
    (last := folder / "big").mkdir()
    (last / "days").mkdir()
    (folder / "days/2024-01-03.parquet").rename(last / "days/day.parquet")
    copy_days(last, "* EXCLUDE (copy) REPLACE (id * 100 + copy AS id)", "../days/big.parquet", copies=100)
    yield "One partition of 20 million rows", measure([*ODDLOT, "run", *write_config(folder, "home", SHORT)], folder)


def csv(baseline: Path, folder: Path) -> Costs:
    write_workload(baseline, folder, 40, 50_000, 10, seed=4)
    copy_days(folder, "* EXCLUDE (copy) REPLACE (id * 7 + copy AS id)", "all.csv", copies=7)
    run = [*ODDLOT, "run", *write_config(folder, "home", SAME_JOB, "all.csv")]
    yield f"One CSV file of {(folder / 'all.csv').stat().st_size / 1e9:.1f} GB", measure(run, folder)


def commands(baseline: Path, root: Path) -> Costs:
    yield "`--help`", measure([*ODDLOT, "--help"], root)
    for count in (10_000, 100_000):
        write_workload(baseline, folder := root / str(count), 42, count, 8, seed=5)
        yield f"`scan`, {count:,} rows", measure([*ODDLOT, "scan", "days/2024-01-01.parquet"], folder)
        for line in ("init days", "run", "status", f"explain {count * 41}", "evaluate", "report", "export -o a.csv"):
            yield f"`{line.split()[0]}`, 42 days of {count:,} rows", measure([*ODDLOT, *line.split()], folder)


def shapes(baseline: Path, folder: Path) -> Costs:
    write_workload(baseline, folder, 42, 50_000, 6, seed=6)
    copy_days(folder, "* EXCLUDE (copy), 's' || hash(id) % 10000 AS shop, 'e' || hash(f0) % 12 AS event", "all.parquet")
    numbers = "features: [f0, f1, f2, f3, f4, f5]"
    for number, (name, settings) in enumerate(
        {
            "10,000 segments": f"detector: gaussian, segment: shop, {numbers}",
            "Windows of 12": f"detector: {{kind: window, size: 12}}, {numbers}",
            "Sequences in 10,000 entities": "detector: {kind: sequence, event: event, entity: shop}",
        }.items()
    ):
        run = [*ODDLOT, "run", *write_config(folder, f"home{number}", settings, "all.parquet")]
        yield f"{name}, 42 days of 50,000 rows", measure(run, folder)


if __name__ == "__main__":
    cases = {case.__name__: case for case in (history, rows, partition, csv, commands, shapes)}
    for chosen in sys.argv[2:] or cases:
        with tempfile.TemporaryDirectory() as scratch:
            for title, cost in cases[chosen](Path(sys.argv[1]).resolve(), Path(scratch)):
                print(f"| {title} | {cost.seconds:.1f} s | {cost.gigabytes:.2f} GB |", flush=True)
