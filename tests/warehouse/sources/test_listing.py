import os
import shutil

import pytest

from oddlot.warehouse.sources import ReadOptions, list_source

DATA = ["in/a.csv", "in/b.parquet", "in/day=1/c.csv", "in/day=1/deep/d.csv"]
CLUTTER = ["in/.e.csv", "in/_SUCCESS", "in/f.csv.tmp", "in/~$g.xlsx", "in/_temporary/h.csv", "in/README.md"]


@pytest.fixture
def base(tmp_path):
    for name in [*DATA, *CLUTTER, "in/home/raw.parquet"]:
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text("x\n1\n")
    return tmp_path / "project"


def names(source, base):
    return [file.name for file in list_source(source, base, ReadOptions(), skip=base / "in/home")]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("in", DATA),
        ("./in/", DATA),
        ("in/**", DATA),
        ("in/*.csv", DATA[:1]),
        ("in/**/*.csv", [DATA[0], *DATA[2:]]),
        ("*/day=?/*", DATA[2:3]),
        ("in/a.csv", DATA[:1]),
        ("in/.e.csv", ["in/.e.csv"]),
        ("in/*.json", []),
        ("absent/*.csv", []),
    ],
)
def test_a_source_lists_its_data_files_and_no_clutter(base, source, expected):
    assert names(source, base) == expected


def test_names_survive_a_move_and_an_absolute_spelling(base):
    assert names(str(base / "in"), base) == names("in", shutil.move(base, base.with_name("moved"))) == DATA


def test_a_link_back_up_lists_nothing_twice(base):
    (base / "in/loop").symlink_to(base / "in")
    assert names("in", base) == DATA


def test_brackets_in_a_real_name_are_no_pattern(base):
    (base / "sales [old].csv").write_text("x\n")
    assert names("sales [old].csv", base) == ["sales [old].csv"]


def test_the_stamp_changes_with_the_content(base):
    (before,) = list_source("in/a.csv", base, ReadOptions())
    assert list_source("in/a.csv", base, ReadOptions()) == [before]
    (base / "in/a.csv").write_text("x\n2\n")
    os.utime(base / "in/a.csv", (1, 1))
    assert list_source("in/a.csv", base, ReadOptions())[0].stamp != before.stamp
