import csv
import gzip
import io
import os
import random
from datetime import datetime

import pytest

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import FileNotReady, ReadOptions, list_source, read_source
from oddlot.warehouse.sources.files import access as files
from oddlot.warehouse.sources.parsing import conform
from support.sources import read_all, read_text

CLEAN = "time,id,amount,city,fraud\n2024-01-13 09:30:00,007,1234.5,Zürich,1\n2024-01-14 18:00:00,010,-0.25,Köln,0\n"
SEMICOLONS = "time;id;amount;city;fraud\n13.01.2024 09:30;007;1.234,5;Zürich;yes\n14.01.2024 18:00;010;-0,25;Köln;no\n"
ROLES = {"time": "time", "key": ("id",), "label": "fraud"}
FORMS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "title": "Payments, January\nExported by finance\n\n" + SEMICOLONS,
    "padded title": "Payments,,,,\n,,,,\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "header case": CLEAN.replace("time,id", " TIME , Id"),
    "padding": CLEAN.replace("Zürich", "Zürich\0\0"),
    "spaces": CLEAN.replace(",", ", "),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "thousands": CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "($0.25)"),
    "no last line break": CLEAN.rstrip(),
}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 200)
    monkeypatch.setattr(conform, "HELD_BYTES", 500)


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, form):
    read = read_text(tmp_path, FORMS[form], **ROLES)
    assert read.rows.to_pydict() == {
        "time": [datetime(2024, 1, 13, 9, 30), datetime(2024, 1, 14, 18)],
        "id": ["007", "010"],
        "amount": [1234.5, -0.25],
        "city": ["Zürich", "Köln"],
        "fraud": [1, 0],
    }
    assert not read.rejects


@pytest.mark.parametrize("form", FORMS)
def test_the_header_is_found_without_any_configured_name(tmp_path, form):
    assert read_text(tmp_path, FORMS[form])["amount"] == [1234.5, -0.25]


def test_lines_count_titles_blank_lines_and_values_that_span_lines(tmp_path):
    read = read_text(tmp_path, 'Title\n\na,b,c\n1,"x\ny",2\n\n3,z\n4,w,5\n6,v,7,8\n9,u,1\n')
    assert (read.lines, read.rejected_lines) == ([4, 8, 10], [7, 9])
    assert (read.rejects[0].reason, read.rejects[0].text) == ("expected 3 fields but found 2", "3,z")
    assert read["b"] == ["x\ny", "w", "u"]


def test_a_stray_quote_costs_only_its_own_line(tmp_path):
    read = read_text(tmp_path, 'a,b\n1,x\n2,"open\n3,y\n4,"z"\n5,6" nail\n')
    assert (read["a"], read.rejected_lines) == ([1, 3, 4, 5], [3])


@pytest.mark.parametrize("seed", range(10))
def test_every_row_is_kept_or_rejected_across_blocks(tmp_path, small_blocks, seed):
    chance = random.Random(seed)
    notes = ["plain", "a,b", 'say "hi"', "two\nlines", "x\n\ny,z", "日本"]
    rows = [[n, chance.choice(notes), n / 8] if n < 5 or chance.random() > 0.05 else [n] for n in range(300)]
    csv.writer(text := io.StringIO()).writerows([["n", "note", "x"], *rows])
    read = read_text(tmp_path, text.getvalue())
    assert [list(row.values()) for row in read.rows.to_pylist()] == [row for row in rows if len(row) == 3]
    lines = text.getvalue().splitlines()
    assert [lines[line - 1].split(",")[0] for line in read.lines] == [str(n) for n in read["n"]]
    assert [lines[line - 1] for line in read.rejected_lines] == [str(row[0]) for row in rows if len(row) == 1]


def test_a_type_that_shows_late_holds_for_the_whole_file(tmp_path, small_blocks):
    read = read_text(tmp_path, "a,b,c,d\n" + "1,,5,\n" * 500 + "1.5,7,x1,\n" * 100)
    assert [str(kind) for kind in read.rows.schema.types] == ["double", "int64", "string", "null"]


def test_short_lines_still_come_in_bounded_chunks(tmp_path):
    (tmp_path / "a.csv").write_text("x\n" + "1\n" * 300_000)
    chunks = read_source(list_source("a.csv", tmp_path, ReadOptions())[0], ReadOptions())
    assert [(chunk.rows.num_rows, chunk.lines[0]) for chunk in chunks] == [(262_144, 2), (37_856, 262_146)]


def test_a_last_row_of_totals_is_a_reject(tmp_path):
    read = read_text(tmp_path, "n,x\n1,2\n2,3\nTotal,5\n\n")
    assert (read["x"], [(reject.line, reject.reason) for reject in read.rejects]) == ([2, 3], [(4, "a row of totals")])
    assert read_text(tmp_path, "n,x\nTotal,2\nShell,3\nTotal,5\n")["x"] == [2, 3, 5]


def test_names_are_made_unique_even_in_case(tmp_path):
    read = read_text(tmp_path, 'x,X,x_2,,"a;""b",Время\n1,2,3,4,5,6\n')
    assert read.rows.column_names == ["x", "X_3", "x_2", "column_4", 'a;"b', "Время"]


def test_a_configured_name_matches_its_spelling_in_words(tmp_path):
    read = read_text(tmp_path, "Unit Price,a b,a_b\n1,2,3\n", columns=("unit_price", "a_b"))
    assert read.rows.to_pylist() == [{"unit_price": 1, "a b": 2, "a_b": 3}]


def test_a_file_without_a_header_keeps_its_first_row(tmp_path):
    assert read_text(tmp_path, "1.5,2\n3.5,4\n").rows.to_pydict() == {"column_1": [1.5, 3.5], "column_2": [2, 4]}


def test_a_header_that_is_one_name_short_is_not_taken_for_a_title(tmp_path):
    read = read_text(tmp_path, '"x","y"\n"a",1.5,2\n"b",2.5,3\n"c",3.5,4\n')
    assert (read.rows.column_names, read.rejected_lines) == (["x", "y"], [2, 3, 4])


def test_one_column_of_decimal_commas_stays_one_column(tmp_path):
    assert read_text(tmp_path, "v\n1,5\n2\n4,25\n")["v"] == [1.5, 2, 4.25]


@pytest.mark.parametrize("content", ["", "\n\n", "time,a\n", "time,a"])
def test_an_empty_file_has_no_rows(tmp_path, content):
    read = read_text(tmp_path, content, time="time")
    assert (read.rows.num_rows, read.rejects) == (0, [])


def test_another_encoding_is_a_setting(tmp_path):
    assert read_text(tmp_path, "a,b\n1,Привет\n".encode("cp1251"), encoding="cp1251")["b"] == ["Привет"]


def test_a_last_line_cut_short_is_awaited_while_the_file_is_fresh(tmp_path):
    with pytest.raises(FileNotReady, match=r"data\.csv"):
        read_text(tmp_path, "a,b,c\n1,2,3\n4,5")
    os.utime(tmp_path / "data.csv", (0, 0))
    assert read_all(tmp_path / "data.csv").rejected_lines == [3]


def test_a_truncated_gzip_is_not_ready(tmp_path):
    with pytest.raises(FileNotReady):
        read_text(tmp_path, gzip.compress(CLEAN.encode() * 50)[:-20])


def test_a_file_that_grows_while_it_is_read_is_not_ready(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(CLEAN)
    chunks = read_source(list_source("a.csv", tmp_path, ReadOptions())[0], ReadOptions())
    next(chunks)
    path.write_text(CLEAN * 2)
    with pytest.raises(FileNotReady, match="changed"):
        list(chunks)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (",".join(f"c{n}" for n in range(6000)) + "\n", "limit is 5,000"),
        ("a,b\n1," + "x" * 4_100_000 + "\n", "4,000,000 characters"),
        (bytes(range(256)) * 4, "read.encoding"),
    ],
    ids=["columns", "line", "binary"],
)
def test_a_file_past_a_limit_is_refused(tmp_path, content, message):
    with pytest.raises(OddlotError, match=message):
        read_text(tmp_path, content)
