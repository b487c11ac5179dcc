"""A project of format 1 opens whole, and every command that only looks at it works."""

import pytest

pytestmark = pytest.mark.slow
each_monitor = pytest.mark.parametrize("monitor", ["orders", "readings"])
RELATIONS = (
    *("raw", "row_keys", "scores", "rejects", "replaced", "anomalies", "incidents", "partitions", "sources"),
    *("validations", "models", "parameters", "lineage", "labels", "verdict_changes", "score_slices"),
)


@pytest.fixture(scope="module")
def project(unpack):
    project = unpack()
    project.oddlot("sql", "SELECT 1")
    return project


def first(project, monitor, relation, where="true"):
    return project.rows(f"FROM {project.recorded(monitor, relation)} WHERE {where} ORDER BY ALL LIMIT 1")[0]


@pytest.mark.parametrize(
    ("monitor", "relation", "where"),
    [
        ("orders", "labels", "row_key IS NULL"),
        ("orders", "labels", "row_key NOT NULL"),
        ("readings", "labels", "row_is_gone"),
        ("readings", "models", "NOT is_current"),
        ("readings", "sources", "NOT present"),
        ("readings", "raw", "serial > 2 ** 53"),
        ("orders", "validations", "NOT success"),
        *(("orders", relation, "true") for relation in RELATIONS),
    ],
)
def test_the_fixture_has_something_of_each_kind_to_lose(project, monitor, relation, where):
    assert first(project, monitor, relation, where)


@each_monitor
@pytest.mark.parametrize("relation", RELATIONS)
def test_every_relation_keeps_its_rows_and_columns(project, monitor, relation):
    assert project.lost(monitor, relation) == []


def test_the_old_ledger_is_backed_up(project):
    assert (project.home / "ledger.format-1.backup").read_bytes() == project.first_ledger
    assert (project.home / "ledger.duckdb").read_bytes() != project.first_ledger


def test_the_warehouse_has_the_relations_and_columns_of_a_new_one(project, site):
    site.land_days(8).build()
    columns = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema IN ('main', '{}')"
    new = {(table, column) for table, column in site.rows(columns.format("m")) if column not in ("id", "ts", "x", "y")}
    assert new <= {tuple(row.values()) for row in project.rows(columns.format("orders"))}


def test_sql_reads_rows_whose_source_is_gone(project):
    gone = first(project, "orders", "sources", "NOT present")
    day = gone["file"].removeprefix("orders/").removesuffix(".csv")
    query = f"SELECT count(amount) AS rows FROM orders.raw WHERE partition_key = '{day}'"
    assert project.table("sql", query) == [{"rows": gone["row_count"]}]


def test_status_knows_every_scored_partition(unpack):
    project = unpack()
    shown = {(line["monitor"], line["first"]): line["status"] for line in project.table("status", "--all")}
    for monitor in ("orders", "readings"):
        scored = project.rows(f"FROM {project.recorded(monitor, 'partitions')} WHERE status = 'scored'")
        # Stale where an algorithm has changed since.
        assert {shown[monitor, each["partition_key"]] for each in scored} in (
            {"scored"},
            {"stale"},
            {"scored", "stale"},
        )


@each_monitor
def test_explain_gives_the_old_verdict_and_its_features(project, monitor):
    row = first(project, monitor, "anomalies", "incident_id NOT NULL AND top_feature IN ('amount', 'cost')")
    lines = project.table("explain", row["row_key"], "--monitor", monitor)
    assert (lines[0]["is_anomaly"], lines[0]["model_id"]) == (True, row["model_id"])
    assert lines[0]["score"] == pytest.approx(row["score"])
    assert lines[0]["feature"] == row["top_feature"]


@each_monitor
def test_lineage_traces_a_superseded_model(project, monitor):
    model = first(project, monitor, "models", "NOT is_current")["model_id"]
    traced = project.oddlot("lineage", "--model", model, "--monitor", monitor, "--format", "csv")
    learned = project.rows(f"FROM {project.recorded(monitor, 'lineage')} WHERE model_id = '{model}'")
    assert learned and all(each["partition_key"] in traced for each in learned)


def test_the_report_shows_the_old_incidents(project):
    project.oddlot("report")
    page = (project.home / "report.html").read_text()
    for monitor in ("orders", "readings"):
        assert all(
            each["incident_id"] in page for each in project.rows(f"FROM {project.recorded(monitor, 'incidents')}")
        )
