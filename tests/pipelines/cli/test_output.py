import csv
import io
import json
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa

from oddlot.pipelines.cli.options import Format
from oddlot.pipelines.cli.output import print_table, say


def test_users_text_is_neither_markup_nor_a_terminal_escape(capsys):
    print_table(pa.table({"[bold]a": ["[red]x[/] :smile: \x1b[2J"]}), Format.TABLE)
    say("[red]y\x1b]0;title\x07")
    out, err = capsys.readouterr()
    assert "[bold]a" in out
    assert r"[red]x[/] :smile: \x1b[2J" in out
    assert err == "[red]y\\x1b]0;title\\x07\n"


def test_a_narrow_terminal_wraps_long_values_and_cuts_nothing(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "40")
    print_table(pa.table({"n": [1], "text": ["z" * 200]}), Format.TABLE)
    assert capsys.readouterr().out.count("z") == 200
    print_table(pa.table({f"column_{n}": [n] for n in range(30)}), Format.TABLE)
    assert "column_29: 29" in capsys.readouterr().out


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(capsys):
    texts = ["=1+1", "@SUM(A1)", "-2+3", " =x", "-5", 'a;=b,"c"\nd', None]
    print_table(pa.table({"=name": texts, "n": [-1.5] * 7}), Format.CSV)
    rows = list(csv.reader(io.StringIO(capsys.readouterr().out)))
    assert [row[0] for row in rows] == ["'=name", "'=1+1", "'@SUM(A1)", "'-2+3", "' =x", "-5", texts[5], ""]
    assert {row[1] for row in rows[1:]} == {"-1.5"}


def test_json_is_valid_whatever_the_values(capsys):
    values = {"nan": float("nan"), "inf": float("inf"), "at": datetime(2024, 1, 1, tzinfo=UTC), "d": Decimal("1.50")}
    print_table(pa.Table.from_pylist([values | {"list": [float("nan"), 1.0]}]), Format.JSON)
    assert json.loads(capsys.readouterr().out) == [
        {"nan": None, "inf": "Infinity", "at": "2024-01-01T00:00:00+00:00", "d": 1.5, "list": [None, 1]}
    ]


def test_an_empty_table_prints_in_every_format(capsys):
    printed = []
    for format in Format:
        print_table(pa.table({"a": pa.array([], pa.int64())}), format)
        printed.append(capsys.readouterr().out)
    assert printed[0].startswith("a")
    assert printed[1:] == ["a\n", "[]\n"]
