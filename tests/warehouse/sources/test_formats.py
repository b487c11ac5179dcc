import json
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.misfits import MISFITS
from oddlot.warehouse.sources import FileNotReady
from support.sources import read_all, read_text

SPREADSHEET = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def write_workbook(path, **sheets):
    def cell(value):
        if isinstance(value, datetime):
            return f'<c s="1"><v>{(value - datetime(1899, 12, 30)).total_seconds() / 86400}</v></c>'
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if isinstance(value, str) else f"<c><v>{value}</v></c>"

    def relations(*targets):
        items = (f'<Relationship Id="{i}" Type="{RELATIONS}/{kind}" Target="{to}"/>' for i, kind, to in targets)
        return f"<Relationships>{''.join(items)}</Relationships>"

    with zipfile.ZipFile(path, "w") as book:
        listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        book.writestr("_rels/.rels", relations(("book", "officeDocument", "xl/workbook.xml")))
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{RELATIONS}"><sheets>{listed}</sheets></workbook>')
        book.writestr("xl/styles.xml", '<styleSheet><cellXfs><xf/><xf numFmtId="22"/></cellXfs></styleSheet>')
        book.writestr(
            "xl/_rels/workbook.xml.rels", relations(*((n, "worksheet", f"worksheets/{n}.xml") for n in sheets))
        )
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            sheet = f'<worksheet xmlns="{SPREADSHEET}"><sheetData>{data}</sheetData></worksheet>'
            book.writestr(f"xl/worksheets/{name}.xml", sheet)


def test_parquet_columns_take_their_plainest_types(tmp_path):
    table = pa.table(
        {
            "Time": pa.array([1_704_067_200_000_000_999, None], pa.timestamp("ns", "Asia/Tokyo")),
            "id": pa.array([1.0, 2.0]),
            "price": pa.array([Decimal("19.99"), None]),
            "small": pa.array([1, 2], pa.int8()),
            "shop": pa.array(["a", "b"]).dictionary_encode(),
            "day": [date(2024, 1, 1), None],
            "empty": pa.array([None, None], pa.string()),
            "fraud": [True, None],
        }
    )
    parquet.write_table(table, tmp_path / "a.parquet")
    read = read_all(tmp_path / "a.parquet", time="time", key=("id",), label="fraud")
    assert list(read.rows.to_pylist()[0].values()) == [
        *(datetime(2024, 1, 1, tzinfo=UTC), "1", Decimal("19.99"), 1, "a", date(2024, 1, 1), None, 1)
    ]
    assert [str(kind) for kind in read.rows.schema.types] == [
        *("timestamp[us, tz=UTC]", "string", "decimal128(4, 2)", "int64", "string", "date32[day]", "null", "int8")
    ]
    assert [(reject.line, reject.reason) for reject in read.rejects] == [(2, "time is empty")]


@pytest.mark.parametrize("time", [["2024-01-31 00:00Z"], [1706659200], [1706659200000.0]])
def test_parquet_times_may_be_text_or_epoch_counts(tmp_path, time):
    parquet.write_table(pa.table({"t": time}), tmp_path / "a.parquet")
    assert read_all(tmp_path / "a.parquet", time="t")["t"] == [datetime(2024, 1, 31, tzinfo=UTC)]


def test_truncated_parquet_is_not_ready_and_garbage_is_corrupt(tmp_path):
    parquet.write_table(pa.table({"a": range(100)}), tmp_path / "a.parquet")
    with pytest.raises(FileNotReady):
        read_text(tmp_path, (tmp_path / "a.parquet").read_bytes()[:-9], "b.parquet")
    with pytest.raises(OddlotError, match=r"c\.parquet.*corrupt"):
        read_text(tmp_path, "garbage", "c.parquet")


def test_json_lines_gather_late_fields_and_reject_broken_lines(tmp_path):
    lines = [
        '{"t": "2024-01-01T01:00+01:00", "x": 1, "tags": {"a": 1}}',
        "",
        '{"t": oops',
        "[1]",
        '{"x": 2.5, "t": "2024-01-02T00:00Z", "a/b": true, "tags": null}',
    ]
    read = read_text(tmp_path, "\n".join(lines) + "\n", "a.jsonl", time="t")
    assert read.rows.to_pydict() == {
        "t": [datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 2, tzinfo=UTC)],
        "x": [1, 2.5],
        "tags": ['{"a":1}', None],
        "a/b": [None, True],
    }
    assert (read.lines, read.rejected_lines) == ([1, 5], [3, 4])


def test_a_json_array_reads_like_json_lines(tmp_path):
    assert read_text(tmp_path, '[\n {"a": 1},\n {"a": 2}\n]', "a.json")["a"] == [1, 2]


def test_a_workbook_reads_past_its_title_and_notes(tmp_path):
    data = [["Report"], [], ["Time", "id", "x"], [datetime(2024, 1, 2, 6), "007", 1.234], [datetime(2024, 1, 3), 8, 2]]
    write_workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Data=data)
    read = read_all(tmp_path / "a.xlsx", time="time", key=("id",))
    assert read.rows.to_pydict() == {
        "time": [datetime(2024, 1, 2, 6), datetime(2024, 1, 3)],
        "id": ["007", "8"],
        "x": [1.234, 2],
    }
    assert read.lines == [4, 5]


def test_several_sheets_of_data_need_a_choice(tmp_path):
    write_workbook(tmp_path / "a.xlsx", May=[["x"], [1]], June=[["x"], [2]])
    with pytest.raises(OddlotError, match=r"read\.sheet.*May.*June"):
        read_all(tmp_path / "a.xlsx")
    assert read_all(tmp_path / "a.xlsx", sheet="June")["x"] == [2]


@pytest.mark.parametrize(
    "name",
    ["day=2024-03-05/part-0.csv", "year=2024/month=3/day=5/a.csv", "sales_20240305.csv", "2024/03/05/a.csv"],
)
def test_the_time_may_come_from_the_path(tmp_path, name):
    time = "day" if name.startswith("day") else "date"
    assert read_text(tmp_path, "x,y\n1,2\n", name, time=time)[time] == [datetime(2024, 3, 5)]


def test_hive_folders_become_columns(tmp_path):
    read = read_text(tmp_path, "x,y\n1,2\n", "shop=New%20York/till=4/a.csv")
    assert read.rows.to_pylist() == [{"x": 1, "y": 2, "shop": "New York", "till": 4}]


def test_the_date_in_the_name_does_not_hide_a_misspelt_time_column(tmp_path):
    with pytest.raises(OddlotError, match="Did you mean 'created_at'"):
        read_text(tmp_path, "created_at,x\n2024-01-01,1\n", "2024-01-01.csv", time="create_at")


@pytest.mark.parametrize("layout", ["{}\n", "[\n {}\n]"], ids=["lines", "array"])
@pytest.mark.parametrize("number", ["12345678901234567.89", "-0.01234567890123456789", "1.234567890123456789"])
def test_json_keeps_the_digits_that_a_float_drops(tmp_path, layout, number):
    note = f'"x": {number},'
    text = f'{{"x": {number}, "note": {json.dumps(note)}, "odd": ":{number},", "inner": {{"y": {number}}}}}'
    read = read_text(tmp_path, layout.format(text), "a.json")
    assert (read["x"], read[MISFITS]) == ([float(number)], [[("x", number)]])
    assert (read["note"], read["odd"]) == ([note], [f":{number},"])
    assert json.loads(read["inner"][0]) == {"y": float(number)}
