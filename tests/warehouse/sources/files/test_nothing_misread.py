import bz2
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import ReadOptions, list_source, read_source
from oddlot.warehouse.sources.files import access, delta
from oddlot.warehouse.sources.model import CHUNK_BYTES
from support.sources import read_all, read_text

LINES = [f"2024-01-01 00:{row // 60:02}:{row % 60:02},{row},shop" for row in range(200)]


def test_files_named_like_notes_are_data_and_what_is_skipped_is_told(tmp_path):
    data, others = ["licenses_2024-01-01.csv", "readme_views.csv"], ["LICENSE", "README.txt", "_2024.csv", "a.csv.tmp"]
    for name in data + others:
        (tmp_path / name).touch()
    (tmp_path / "_staging").mkdir()
    skipped = []
    assert [file.name for file in list_source(".", tmp_path, ReadOptions(), passed_over=skipped)] == data
    assert sorted(skipped) == sorted([*others, "_staging/"])


@pytest.mark.parametrize("time", ["ts", None])
@pytest.mark.parametrize("at", [20, 60])
def test_a_wider_header_further_down_loses_no_line(tmp_path, time, at):
    lines = ["ts,n,shop", *LINES[:at], "ts,n,shop,note", *(f"{line},x" for line in LINES[at:])]
    read = read_text(tmp_path, "\n".join(lines) + "\n", time=time)
    assert sorted(read.lines + read.rejected_lines) == list(range(2, 203))


def test_rows_above_the_only_header_are_rejects(tmp_path):
    read = read_text(tmp_path, "\n".join([*LINES[:60], "ts,n,shop", *LINES[60:]]) + "\n", time="ts")
    assert (len(read.lines), read.rejected_lines) == (140, list(range(1, 61)))


@pytest.mark.parametrize("last", [31, 170])
def test_two_stray_quotes_swallow_no_rows(tmp_path, last):
    lines = [*LINES]
    lines[30], lines[last] = lines[30].replace("shop", '"shop'), lines[last] + '"'
    read = read_text(tmp_path, "\n".join(["ts,n,shop", *lines]) + "\n", time="ts")
    assert (len(read.lines), read.rejected_lines) == (199, [32])


def test_prose_with_commas_may_span_lines(tmp_path):
    assert read_text(tmp_path, 'n,note\n1,"Dear Ann\nthanks, and\nsee you, Bo"\n')["n"] == [1]


@pytest.mark.parametrize("block", [8_000_000, 100])
def test_a_stray_byte_does_not_garble_utf_8(tmp_path, monkeypatch, block):
    monkeypatch.setattr(access, "BLOCK", block)
    read = read_text(tmp_path, ("n,town\n" + "1,Zürich\n" * 50).encode() + b"2,Caf\xe9\n")
    assert set(read["town"]) == {"Zürich", "Café"}


@pytest.mark.parametrize("level", [1, 9])
def test_bzip2_is_read_at_any_level(tmp_path, level):
    assert read_text(tmp_path, bz2.compress(b"a,b\n1,2\n", level), "data.csv.bz2")["b"] == [2]


@pytest.mark.parametrize(("stored", "is_read"), [("<v/>", False), ("", False), ("<v>4</v>", True)])
def test_a_formula_with_no_stored_value_is_named(tmp_path, stored, is_read):
    names = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    relation = '<Relationships><Relationship Id="r1" Type="{}" Target="{}"/></Relationships>'.format
    header = '<row r="1"><c r="A1" t="inlineStr"><is><t>n</t></is></c></row>'
    rows = f'{header}<row r="2"><c r="A2"><v>2</v></c></row><row r="3"><c r="A3"><f>A2*2</f>{stored}</c></row>'
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("_rels/.rels", relation(f"{kind}/officeDocument", "xl/workbook.xml"))
        sheets = '<sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets>'
        book.writestr("xl/workbook.xml", f'<workbook {names} xmlns:r="{kind}">{sheets}</workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", relation(f"{kind}/worksheet", "worksheets/sheet1.xml"))
        book.writestr("xl/worksheets/sheet1.xml", f"<worksheet {names}><sheetData>{rows}</sheetData></worksheet>")
    if is_read:
        assert read_all("book.xlsx", tmp_path)["n"] == [2, 4]
    else:
        with pytest.raises(OddlotError, match="cell A3 of sheet 'S' holds a formula with no stored value"):
            read_all("book.xlsx", tmp_path)


def test_a_delta_table_without_its_library_is_refused_with_the_command(tmp_path, monkeypatch):
    monkeypatch.setattr(delta, "find_spec", lambda _: None)
    (tmp_path / "sales" / "_delta_log").mkdir(parents=True)
    with pytest.raises(OddlotError, match=r"sales: it is a Delta table.*pip install 'oddlot\[delta\]'"):
        read_all("sales", tmp_path)


def test_long_texts_come_in_chunks_of_bounded_size(tmp_path):
    texts = pa.DictionaryArray.from_arrays([0] * 20_000, ["x" * 10_000])
    pq.write_table(pa.table({"text": texts}), tmp_path / "long.parquet", store_schema=False)
    (file,) = list_source("long.parquet", tmp_path, ReadOptions())
    sizes = [(len(chunk.rows), chunk.rows.get_total_buffer_size()) for chunk in read_source(file, ReadOptions())]
    assert sum(rows for rows, _ in sizes) == 20_000
    assert max(size for _, size in sizes) < 2 * CHUNK_BYTES
