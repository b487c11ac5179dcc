import json
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from oddlot.pipelines.triage.labels import Verdict, record_verdicts
from support.projects import day_rows, key

pytestmark = pytest.mark.slow
WIDE = 1_800_000_000_000_000_001


def with_texts(table, column, texts):
    cells = table[column].cast(pa.string()).to_pylist()
    for row, text in texts.items():
        cells[row] = text
    return table.set_column(table.schema.get_field_index(column), column, pa.array(cells))


def counted(day, **columns):
    """`n` holds whole numbers near 450."""
    return day_rows(day, n=np.random.default_rng(day).integers(440, 460, 200), **columns)


def as_text(table):
    return table.cast(pa.schema(dict.fromkeys(table.column_names, pa.string())))


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize("type_", [pa.uint64(), pa.decimal128(38, 0)], ids=str)
def test_wide_ids_are_exact(site, type_, keyed):
    site.configure(key="id" if keyed else None)
    for day in range(8):
        site.land(f"{day}.parquet", day_rows(day, id=pa.array(range(WIDE + 200 * day, WIDE + 200 * day + 200), type_)))
    site.build()
    assert sorted(map(int, site.column("SELECT id FROM raw"))) == list(range(WIDE, WIDE + 1600))
    assert site.rows("FROM rejects") == []
    assert site.value("SELECT count(DISTINCT row_key) FROM scores") == 400


def test_decimals_are_exact_in_raw_and_score_as_their_floats_do(site, tmp_path):
    floats = type(site)(tmp_path / "floats")
    for day in range(8):
        cents = np.random.default_rng(day).integers(1000, 2000, 200)
        cents[0] = 999_999
        site.land(
            f"{day}.parquet", day_rows(day, x=pa.array([Decimal(int(c)) / 100 for c in cents], pa.decimal128(12, 2)))
        )
        floats.land(f"{day}.parquet", day_rows(day, x=cents / 100))
    site.run()
    floats.build()
    assert site.value("SELECT max(x) FROM raw") == Decimal("9999.99")
    assert site.results()["scores"] == floats.results()["scores"]
    assert (site.home / "report.html").exists()


@pytest.mark.parametrize("detector", ["auto", "gaussian"])
def test_a_bad_number_keeps_its_text_and_its_row_is_scored(site, detector):
    site.configure(detector=detector)
    for day in range(7):
        site.land(f"{day}.csv", with_texts(day_rows(day), "x", {5: "11.0.1", 6: "unknown"} if day == 6 else {}))
    site.run()
    assert site.rows("FROM rejects") == []
    kept = site.rows("SELECT x, misfits->>'x' FROM raw WHERE misfits NOT NULL ORDER BY id")
    assert kept == [(None, "11.0.1"), (None, "unknown")]
    assert site.value("SELECT typeof(any_value(x)) FROM raw") == "DOUBLE"
    ((score, note),) = site.rows("SELECT score, note FROM scores WHERE row_key = '6000005'")
    assert score is not None
    assert note.startswith("x is '11.0.1', which is not a number")
    assert "'11.0.1'" in site.value("SELECT reason FROM anomalies WHERE row_key = '6000005'")


def test_a_gross_row_with_letters_in_its_postcode_is_flagged(site):
    site.configure(features=["x", "y"])
    for day in range(7):
        rows = with_texts(counted(day), "n", {9: "SW1A 1AA"} if day == 6 else {})
        site.land(f"{day}.csv", with_texts(rows, "x", {9: "80.5"} if day == 6 else {}))
    site.build()
    assert json.loads(site.value("SELECT misfits FROM anomalies WHERE id = 6000009")) == {"n": "SW1A 1AA"}


def test_a_code_column_that_gains_letters_is_scored_and_keeps_its_type(site):
    for day in range(7):
        site.land(f"{day}.csv", with_texts(counted(day), "n", dict.fromkeys(range(20 * (day == 6)), "C4'5")))
    site.build()
    assert site.value(f"SELECT count(*) FROM scores WHERE partition_key = '{key(6)}'") == 200
    assert site.rows("SELECT typeof(any_value(n)), count(n), count(misfits), max(misfits->>'n') FROM raw") == [
        ("BIGINT", 1380, 20, "C4'5")
    ]


def test_a_column_that_began_as_text_shows_every_later_cell(site):
    site.land("0.csv", with_texts(counted(0), "n", dict.fromkeys(range(50), "C1")))
    site.land("1.csv", with_texts(counted(1), "n", {0: "C2"}))
    site.build()
    assert site.rows("SELECT count(n), count(misfits), max(n) FROM raw") == [(400, 0, "C2")]


@pytest.mark.parametrize(
    ("column", "texts"),
    [
        ("n", {3: "0450"}),
        ("n", {3: "450.5"}),
        ("n", dict.fromkeys(range(200), "A1")),
        ("x", dict.fromkeys(range(200), "oops")),
        ("paid", dict.fromkeys(range(99), "maybe")),
        ("due", dict.fromkeys(range(99), "soon")),
        ("id", {3: "A-17"}),
    ],
)
def test_a_later_cell_of_a_growing_file_changes_nothing_before_it(site, column, texts):
    days = [as_text(counted(day, paid=["yes", "no"] * 100, due=[key(day + 30)] * 200)) for day in range(9)]
    site.land("all.csv", pa.concat_tables(days[:8]))
    site.build()
    earlier = f"WHERE partition_key < '{key(8)}' ORDER BY ALL"
    queries = [f"FROM scores {earlier}", f"SELECT id, n, x, paid, due FROM raw {earlier}"]
    before = list(map(site.rows, queries))
    site.land("all.csv", pa.concat_tables([*days[:8], with_texts(days[8], column, texts)]))
    assert len(site.build().scores.scored) == 1
    assert list(map(site.rows, queries)) == before
    assert site.value("SELECT count(*) FROM raw") == 1800


def test_one_day_of_text_does_not_make_later_models_take_a_number_for_text(site):
    for day in range(8):
        site.land(f"{day}.csv", with_texts(counted(day), "n", {3: "0450"} if day == 6 else {}))
    site.build()
    assert {json.loads(kinds)["n"] for kinds in site.column("SELECT columns FROM models")} == {"number"}


@pytest.mark.parametrize("keyed", [True, False])
def test_a_label_follows_its_row_from_a_rounded_reading_to_an_exact_one(site, keyed):
    site.configure(key="id" if keyed else None)
    ids = np.uint64(WIDE) + np.arange(200, dtype=np.uint64) * np.uint64(10_000)
    rounded = pa.array(ids.astype(float))
    site.land("0.parquet", day_rows(0, id=rounded.cast(pa.string()) if keyed else rounded))
    site.build()
    seventh = "SELECT row_key FROM raw ORDER BY ts LIMIT 1 OFFSET 7"
    with site.open() as session:
        record_verdicts(session, [Verdict(True, old_key := site.value(seventh))])
    site.land("0.parquet", day_rows(0, id=ids))
    site.build()
    assert site.value(seventh) != old_key
    assert site.rows("SELECT row_key, row_is_gone FROM labels") == [(site.value(seventh), False)]


@pytest.mark.parametrize("name", ["ledger", "memory"])
def test_a_monitor_may_be_named_like_one_of_our_databases(site, name):
    site.land_days(2).config.write_text(site.config.read_text().replace("  m:", f"  {name}:"))
    assert site.command("run").returncode == 0
    assert site.value(f"SELECT count(*) FROM {name}.raw") == 400
    with duckdb.connect(site.home / "warehouse.duckdb", read_only=True) as client:
        assert client.sql(f"SELECT count(*) FROM {name}.partitions").fetchall() == [(2,)]


def invoices(day, cancelled):
    numbers = 536_000 + np.random.default_rng(day).integers(9000, size=200)
    return day_rows(day, invoice=[f"C{n}" if at < cancelled else str(n) for at, n in enumerate(numbers)])


@pytest.mark.parametrize(("first", "shown"), [(0, "BIGINT"), (1, "VARCHAR")])
def test_codes_among_digits_are_neither_nulls_nor_a_change_of_type(site, first, shown):
    for day, cancelled in enumerate([first, *[0] * 8, 2, 20, 0, 30, 12, 12, 12, 12, 0]):
        site.land(f"{day:02}.csv", invoices(day, cancelled))
    site.build()
    assert site.value("SELECT typeof(any_value(invoice)) FROM raw") == shown
    assert site.value("SELECT max(value) FROM metrics WHERE metric = 'null_share'") == 0
    assert site.value("SELECT min(value) FROM metrics WHERE metric = 'schema'") == 1


@pytest.mark.parametrize("type_", [pa.string(), pa.uint64(), pa.float64()], ids=str)
@pytest.mark.parametrize("formats", [("parquet", "csv"), ("csv", "parquet")], ids="-".join)
def test_a_key_keeps_its_kind_when_the_format_changes(site, type_, formats):
    for day in range(3):
        rows = day_rows(day)
        site.land(f"{day}.{formats[day == 2]}", rows.set_column(0, "id", rows["id"].cast(type_)))
    site.build()
    assert site.value("SELECT min(value) FROM metrics WHERE metric = 'schema'") == 1


@pytest.mark.parametrize("order", [1, -1])
def test_digits_that_a_source_retypes_are_a_change_of_type(site, order):
    types = [pa.int64(), pa.string()][::order]
    for day in range(3):
        site.land(f"{day}.parquet", day_rows(day, n=pa.array(range(200)).cast(types[day == 2])))
    site.build()
    assert site.column("SELECT column_name FROM metrics WHERE metric = 'schema' AND value = 0") == ["n"]


@pytest.mark.parametrize("second_day", [0, 1], ids=["one partition", "two"])
@pytest.mark.parametrize(
    "cells",
    [
        ([0.1], [WIDE]),
        ([-WIDE], [0.5]),
        ([Decimal("12345678901234567.891")], [0.1]),
        ([Decimal(10**30 + 1)], [0.25]),
        (pa.array([Decimal("1.5")], pa.decimal128(38, 30)), pa.array([WIDE], pa.decimal128(38, 0))),
    ],
)
def test_numbers_stay_exact_where_files_differ_in_type(site, cells, second_day):
    site.land("a.parquet", first := day_rows(0, 1, v=cells[0]))
    site.land("b.parquet", second := day_rows(second_day, 1, id=[7], v=cells[1]))
    site.ingest()
    shown = site.column("SELECT v::VARCHAR FROM raw ORDER BY id")
    assert list(map(Decimal, shown)) == [Decimal(str(rows["v"][0])) for rows in (first, second)]


def test_a_float_that_no_decimal_holds_keeps_its_text_beside_wide_integers(site):
    site.land("0.parquet", day_rows(0, 1, v=[WIDE]))
    site.land("1.parquet", day_rows(1, 3, v=[1e-30, 1e30, 2.5]))
    site.build()
    assert site.column("SELECT misfits->>'v' FROM raw ORDER BY id") == [None, "1e-30", "1e+30", None]


def test_a_first_day_of_junk_does_not_make_a_measure_text_for_the_metrics(site):
    site.land("0.csv", with_texts(counted(0), "n", dict.fromkeys(range(20), "error")))
    for day in range(1, 16):
        site.land(f"{day}.csv", counted(day))
    site.build()
    assert "mean" in site.column(f"SELECT metric FROM metrics WHERE column_name = 'n' AND partition_key = '{key(15)}'")
