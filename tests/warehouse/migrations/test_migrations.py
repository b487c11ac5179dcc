import shutil

import duckdb
import pytest

from oddlot.warehouse.engine import connect
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.migrations import SCRIPTS, migrate

CURRENT = len(SCRIPTS)
INSERT = "INSERT INTO facts VALUES ('m', '{}', '1')"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "home").mkdir()
    migrate(path := tmp_path / "home/ledger.duckdb")
    with connect(path) as ledger:
        ledger.execute(INSERT.format("a"))
    return path


def scripts_with(tmp_path, *texts):
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.sql").write_text(text)
    return [*SCRIPTS, *sorted(tmp_path.glob("*.sql"))]


def contents(path):
    with connect(path, read_only=True) as ledger:
        return ledger.execute("FROM format, facts ORDER BY name").fetchall()


def files_beside(path):
    return {file.name: file.read_bytes() for file in path.parent.iterdir()}


def test_scripts_are_numbered_without_gaps():
    assert [int(script.name[:4]) for script in SCRIPTS] == list(range(1, CURRENT + 1))


def test_a_migration_backs_up_and_then_applies_each_script_once(path, tmp_path):
    scripts = scripts_with(
        tmp_path, "ALTER TABLE facts ADD n INT DEFAULT 1 -- no end", INSERT.format("b")[:-1] + ", 2);"
    )
    migrate(path, scripts)
    migrate(path, scripts)
    assert contents(path) == [(CURRENT + 2, "m", "a", "1", 1), (CURRENT + 2, "m", "b", "1", 2)]
    assert contents(path.with_suffix(f".format-{CURRENT}.backup")) == [(CURRENT, "m", "a", "1")]


def test_a_failed_migration_leaves_the_ledger_as_it_was_and_can_be_tried_again(path, tmp_path):
    with pytest.raises(duckdb.Error):
        migrate(path, scripts_with(tmp_path, "DELETE FROM facts;", "FROM nowhere;"))
    assert contents(path) == [(CURRENT, "m", "a", "1")]
    assert files_beside(path).keys() == {"ledger.duckdb", f"ledger.format-{CURRENT}.backup"}
    path.with_suffix(".draft").write_text("what a kill left")
    migrate(path, scripts_with(tmp_path, "SELECT 1;", "SELECT 2;"))
    assert contents(path) == [(CURRENT + 2, "m", "a", "1")]


def test_commits_in_a_killed_run_s_log_reach_the_backup_and_the_new_format(path, tmp_path):
    with connect(path) as ledger:
        ledger.execute(INSERT.format("b"))
        killed = shutil.copytree(path.parent, tmp_path / "killed") / path.name
    assert "ledger.duckdb.wal" in files_beside(killed)
    migrate(killed, scripts_with(tmp_path, "SELECT 1;"))
    assert len(contents(killed)) == len(contents(killed.with_suffix(f".format-{CURRENT}.backup"))) == 2


def test_a_newer_format_is_refused_and_left_unchanged(path, tmp_path):
    migrate(path, scripts_with(tmp_path, "SELECT 1;"))
    before = files_beside(path)
    with pytest.raises(OddlotError, match=f"format {CURRENT + 1}, which is newer.*Upgrade oddlot"):
        migrate(path)
    assert files_beside(path) == before


@pytest.mark.parametrize("size", [0, 20_000])
def test_a_damaged_ledger_is_refused_and_left_unchanged(path, size):
    path.write_bytes(damaged := path.read_bytes()[:size])
    with pytest.raises(OddlotError, match=r"restore ledger\.duckdb from a backup"):
        migrate(path)
    assert files_beside(path) == {path.name: damaged}


def test_only_a_gone_file_whose_partition_had_copies_is_marked_as_overlapping(tmp_path):
    migrate(path := tmp_path / "ledger.duckdb", SCRIPTS[:1])
    with connect(path) as ledger:
        for monitor, name, present in [("m", "gone", False), ("m", "here", True), ("other", "gone", True)]:
            ledger.execute(
                "INSERT INTO sources VALUES (?, ?, '', ?, [], 0, 0, 0, NULL, NULL, NULL)", [monitor, name, present]
            )
            for ordinal in (1, 2):
                ledger.execute("INSERT INTO pieces VALUES (?, '', ?, ?, '', '', '', 1, '')", [monitor, name, ordinal])
        for row in [("m", 1, 5), ("m", 2, 0), ("other", 2, 5)]:
            ledger.execute(
                "INSERT INTO partitions VALUES (?, ?, '', '', [], '', '', '', '', 1, 0, ?, 0, '', '', [])", row
            )
    migrate(path)
    with connect(path) as ledger:
        marked = ledger.execute("SELECT monitor, source, ordinal FROM fragments WHERE overlaps_others").fetchall()
    assert marked == [("m", "gone", 1)]
