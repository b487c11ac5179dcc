import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

from oddlot.pipelines.cli.commands.init import init
from oddlot.pipelines.config.loading import load_config
from oddlot.warehouse.errors import OddlotError
from support.commands import invoke
from support.postgres import PASSWORD, postgres_server
from support.projects import day_rows

START = datetime(2024, 1, 1)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, times, **columns):
    Path(path).parent.mkdir(exist_ok=True)
    amounts = np.random.default_rng(0).normal(size=len(times))
    csv.write_csv(pa.table({**columns, "created_at": times, "amount": amounts}), path)


def every(step, count):
    return [START + step * place for place in range(count)]


def proposed(*arguments, config="oddlot.yaml"):
    invoke(init, *arguments, "--config", config)
    (monitor,) = load_config(Path(config)).monitors.values()
    return monitor


def test_roles_are_guessed_and_said():
    times = every(timedelta(hours=1), 2400)
    others = {"birth_date": times[::-1], "user_id": range(2400), "Payment ID": range(2400), "shop": ["a", "b"] * 1200}
    write("Sales 2024.csv", times, **others, is_fraud=["yes"] + ["no"] * 2399)
    said = invoke(init, "Sales 2024.csv").stderr
    monitor = load_config(Path("oddlot.yaml")).monitors["sales_2024"]
    assert (monitor.time, monitor.key, monitor.label) == ("created_at", ("Payment ID",), "is_fraud")
    assert monitor.features == ("shop", "amount")
    assert "2024-01-01 to 2024-04-09, 2,400 rows" in said


@pytest.mark.parametrize(
    ("step", "count", "size", "train"),
    [
        (timedelta(minutes=30), 48 * 100, "day", 28),
        (timedelta(minutes=5), 288 * 14, "day", 6),
        (timedelta(minutes=1), 1440 * 2, "hour", 22),
        (timedelta(days=1), 2000, "day", 504),
        (timedelta(weeks=1), 200, "week", 90),
        (timedelta(days=30.5), 60, "month", 28),
    ],
)
def test_partitions_and_windows_leave_history_to_score(step, count, size, train):
    write("a.csv", every(step, count))
    monitor = proposed("a.csv")
    assert (monitor.partition, monitor.windows.train) == (size, train)
    assert (train + monitor.windows.validate) * monitor.calendar.length < 0.65 * step * count


def test_a_stray_timestamp_does_not_stretch_the_history():
    write("a.csv", [datetime(1970, 1, 1), *every(timedelta(hours=1), 24 * 20), datetime(9999, 12, 31)])
    assert proposed("a.csv").windows.train == 9


def test_the_order_of_day_and_month_is_settled_across_files_and_written_down():
    for day in every(timedelta(days=1), 40):
        write(f"in/{day:%j}.csv", [f"{day:%d/%m/%Y} {hour}:00" for hour in range(24)])
    assert proposed("in").read.date_format == "%d/%m/%Y"


def test_dates_that_stay_ambiguous_ask_for_the_flag():
    write("a.csv", ["03/04/2026"] * 30)
    with pytest.raises(OddlotError, match=r"created_at.*--date-format"):
        proposed("a.csv")
    assert not Path("oddlot.yaml").exists()
    assert proposed("a.csv", "--date-format", "%m/%d/%Y").read.date_format == "%m/%d/%Y"


def test_dated_file_names_serve_where_there_is_no_time_column():
    Path("in").mkdir()
    for day in every(timedelta(days=1), 10):
        Path(f"in/sales_{day:%Y%m%d}.csv").write_text("a,b\n1.5,2\n2.5,3\n")
    assert proposed("in/*.csv").time == "file_date"


def test_a_table_without_times_points_to_scan():
    Path("a.csv").write_text("a,b\n1,2\n")
    with pytest.raises(OddlotError, match=r"--time.*oddlot scan"):
        proposed("a.csv")


def test_awkward_names_survive_the_yaml():
    names = ["no", "1e3", "a: b, #c", "q\"'", "цена", "two\nlines"]
    write("a.csv", every(timedelta(hours=1), 100), **{name: np.arange(100) / 7 for name in names})
    assert proposed("a.csv").features == (*names, "amount")


def test_paths_start_from_the_config():
    write("in/a.csv", every(timedelta(hours=1), 100))
    assert proposed("in/*.csv", config="project/oddlot.yaml").source == "../in/*.csv"


def test_a_glob_that_the_shell_expanded_also_covers_later_files():
    names = [f"in/sales_2024-01-0{day}.csv" for day in (1, 2, 3)]
    for name in names:
        write(name, every(timedelta(hours=1), 100))
    with pytest.raises(OddlotError, match="Give one source"):
        proposed(*names[:2])
    assert proposed(*names).source == "in/sales_*.csv"


def test_a_config_is_never_replaced():
    Path("oddlot.yaml").write_text("mine")
    with pytest.raises(OddlotError, match="never replaces"):
        proposed("a.csv")
    assert Path("oddlot.yaml").read_text() == "mine"


def test_epoch_times_in_a_database_are_recognised():
    with closing(sqlite3.connect("shop.db")) as connection, connection:
        connection.execute("CREATE TABLE orders (ts, total)")
        connection.executemany("INSERT INTO orders VALUES (?, ?)", [(17 * 10**8 + n * 600, n / 3) for n in range(999)])
    monitor = proposed("sqlite:///shop.db", "--table", "orders")
    assert (monitor.name, monitor.time, monitor.source.table) == ("orders", "ts", "orders")


@pytest.mark.server
def test_a_password_given_on_the_command_line_stays_out_of_the_config():
    query = "SELECT date '2024-02-01' - n * interval '1 hour' AS at,\n sqrt(n) AS x FROM generate_series(1, 99) n"
    with postgres_server() as server:
        said = invoke(init, server.url(PASSWORD.replace("%", "%25")), "--query", query).output
    assert "s3cr" not in said + Path("oddlot.yaml").read_text()
    source = load_config(Path("oddlot.yaml")).monitors["query"].source
    assert (source.database, source.query) == (server.url("${ODDLOT_DB_PASSWORD}"), query)


def test_a_code_that_is_digits_in_some_files_is_declared_text(site):
    for day, code in enumerate([[100] * 200, ["A10"] * 200]):
        site.land(f"{day}.csv", day_rows(day, code=code))
    invoke(init, site.folder / "landing", "--config", site.folder / "new.yaml")
    assert load_config(site.folder / "new.yaml").monitors["landing"].read.types == {"code": "text"}
