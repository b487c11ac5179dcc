"""What the report asks of one monitor's published tables. No question reads the bulk files."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from oddlot.warehouse.engine import Connection, identifier, literal
from oddlot.warehouse.storage.records import ACTIVE, SEVERITIES

# Users' text can be of any length, and the page cannot.
LONGEST_TEXT = 500
FIRST_OF_PARTITION = 25
MOST_FAILED_CHECKS = MOST_SOURCES = 20
IS_ACTIVE = f"status IN ({', '.join(map(literal, ACTIVE))})"


def published_monitors(connection: Connection) -> set[str]:
    return set(published_revisions(connection))


def published_revisions(connection: Connection) -> dict[str, int]:
    """A monitor's revision rises whenever its published tables change."""
    return dict(connection.execute("SELECT monitor, revision FROM warehouse.main.snapshots").fetchall())


def _clipped(column: str) -> str:
    return f"if(length({column}) > {LONGEST_TEXT}, left({column}, {LONGEST_TEXT}) || '…', {column}) AS {column}"


_INCIDENT = f"* REPLACE ({_clipped('reason')}, {_clipped('segment')}, {_clipped('status_note')})"


@dataclass(frozen=True)
class ReportQueries:
    connection: Connection
    monitor: str

    def _ask(self, query: str) -> pa.Table:
        self.connection.execute(f"USE warehouse.{identifier(self.monitor)}")
        return self.connection.sql(query).to_arrow_table()

    def partitions(self) -> pa.Table:
        """In calendar order."""
        return self._ask(
            f"SELECT partition_key, status, {_clipped('detail')}, row_count, fingerprint, validation, "
            "anomalies FROM partitions ORDER BY rowid"
        )

    def partition_incidents(self, partitions: int) -> pa.Table:
        """For each of the newest partitions that has any: its incidents, and the severity of the worst active one."""
        return self._ask(
            "SELECT f.partition_key, list(DISTINCT incident_id ORDER BY incident_id) AS incidents, "
            f"arg_max(f.severity, {_rank('f.severity')}) FILTER ({IS_ACTIVE}) AS severity "
            f"FROM findings f JOIN incidents USING (incident_id) WHERE f.partition_key IN ({_newest_keys(partitions)}) "
            "GROUP BY ALL"
        )

    def failed_checks(self, partitions: int) -> pa.Table:
        """For each of the newest partitions that has any, what failed."""
        return self._ask(
            f"SELECT partition_key, list(DISTINCT detail ORDER BY detail)[:{MOST_FAILED_CHECKS}] AS checks FROM ("
            f"SELECT partition_key, {_clipped('detail')} FROM validations "
            f"WHERE NOT success AND partition_key IN ({_newest_keys(partitions)})) GROUP BY ALL"
        )

    def totals(self) -> pa.Table:
        return self._ask(
            f"""SELECT count(*) AS partitions, count(model_id) AS scored_partitions,
                coalesce(sum(row_count - unscored), 0)::BIGINT AS scored,
                coalesce(sum(unscored), 0)::BIGINT AS unscored,
                coalesce(sum(anomalies), 0)::BIGINT AS anomalies,
                count(DISTINCT model_id) AS models,
                count(*) FILTER (validation <> 'passed' OR status = 'blocked') AS failed,
                (SELECT count(*) FROM incidents) AS incidents,
                (SELECT count(*) FROM incidents WHERE {IS_ACTIVE}) AS active,
                (SELECT coalesce(sum(rejected), 0)::BIGINT FROM sources WHERE present) AS rejected
            FROM partitions"""
        )

    def unreadable_sources(self, most: int) -> pa.Table:
        return self._ask(f"SELECT {_clipped('error')} FROM sources WHERE present AND error NOT NULL LIMIT {most}")

    def active_severities(self) -> dict[str, int]:
        counts = self._ask(f"SELECT severity, count(*) AS count FROM incidents WHERE {IS_ACTIVE} GROUP BY ALL")
        return {row["severity"]: row["count"] for row in counts.to_pylist()}

    def incidents(self, most: int) -> pa.Table:
        """The newest, active ones first."""
        return self._ask(f"SELECT {_INCIDENT} {_newest_incidents(most)}")

    def incident(self, incident_id: str) -> pa.Table:
        return self._ask(f"SELECT {_INCIDENT} FROM incidents WHERE incident_id = {literal(incident_id)}")

    def findings(self, incident_ids: Sequence[str]) -> pa.Table:
        """In calendar order, each with how many flagged rows it has."""
        wanted = f"incident_id IN ({', '.join(map(literal, incident_ids)) or 'NULL'})"
        return self._ask(
            "SELECT incident_id, partition_key, kind, column_names, segment, metric, conditions, row_count, "
            f"{_clipped('reason')}, coalesce(flagged, 0) AS flagged FROM findings f LEFT JOIN ("
            f"SELECT incident_id, partition_key, count(*) AS flagged FROM anomalies WHERE {wanted} GROUP BY ALL"
            f") USING (incident_id, partition_key) WHERE {wanted} ORDER BY f.rowid"
        )

    def row_labels(self, row_keys: Sequence[str]) -> pa.Table:
        wanted = ", ".join(map(literal, row_keys)) or "NULL"
        return self._ask(f"SELECT row_key, starts_at, is_anomaly FROM labels WHERE row_key IN ({wanted})")

    def training_rules(self, most: int) -> pa.Table:
        """Newest first."""
        return self._ask(
            f"SELECT * REPLACE ({_clipped('note')}) FROM training_rules ORDER BY starts_at DESC LIMIT {most}"
        )

    def anomalous_labels(self, start: datetime, end: datetime) -> int:
        """How many of the users' labels keep rows of a half-open time out of training."""
        first, last = (f"{literal(time.isoformat())}::TIMESTAMPTZ" for time in (start, end))
        within = f"starts_at < {last} AND coalesce(ends_at, starts_at) >= {first}"
        return int(self._ask(f"SELECT count(*) FROM labels WHERE is_anomaly AND {within}")[0][0].as_py())

    def anomalies(self, newest: int, strongest: int, incidents: int) -> pa.Table:
        """The newest, the strongest, and the peaks of the newest incidents. Newest first.

        Among the newest, each partition's highest scores come first, so that one flood does not crowd out the rest.
        `label_stamp` changes when a label that may cover the row does.
        """
        columns = "row_key, partition_key, event_time, score, threshold, reason, top_feature, model_id, incident_id"
        return self._ask(
            f"""WITH recent AS (
                SELECT partition_key, row_key, event_time,
                    row_number() OVER (PARTITION BY partition_key ORDER BY score DESC, row_key) AS place
                FROM anomalies SEMI JOIN (
                    SELECT partition_key FROM partitions WHERE anomalies > 0 ORDER BY rowid DESC LIMIT {newest}
                ) USING (partition_key)
            ), chosen AS (
                (SELECT partition_key, row_key FROM recent
                    ORDER BY (place - 1) // {FIRST_OF_PARTITION}, event_time DESC, row_key LIMIT {newest})
                UNION (SELECT partition_key, row_key FROM anomalies
                    ORDER BY score DESC, event_time DESC, row_key LIMIT {strongest})
                UNION (SELECT partition_key, peak_row_key {_newest_incidents(incidents)})
            ), listed AS (SELECT {columns} FROM anomalies SEMI JOIN chosen USING (partition_key, row_key))
            SELECT * REPLACE ({_clipped("reason")}), (
                SELECT bit_xor(hash(l.row_key, l.starts_at, l.labelled_at, l.is_anomaly)) FROM labels l
                WHERE l.row_key = listed.row_key OR event_time BETWEEN l.starts_at AND l.ends_at
            ) AS label_stamp
            FROM listed ORDER BY event_time DESC, row_key"""
        )

    def timeline(self, most_points: int, slice_microseconds: int) -> pa.Table:
        """Score slices, merged until no more than about `most_points` remain."""
        return self._ask(
            f"""WITH step AS (
                SELECT (epoch_us(max(starts_at)) - epoch_us(min(starts_at))) // {slice_microseconds} AS slices,
                    (slices // {most_points} + 1) * {slice_microseconds} AS width FROM score_slices
            )
            SELECT min(starts_at) AS starts_at, max(starts_at) + to_microseconds({slice_microseconds}) AS ends_at,
                max(peak_score) AS peak, median(median_score) AS median, sum(labelled)::BIGINT AS labelled,
                arg_max(threshold, (peak_score - threshold, starts_at)) AS threshold, max(first_partition) AS model
            FROM score_slices JOIN partitions USING (partition_key) JOIN models USING (model_id), step
            GROUP BY epoch_us(starts_at) // width ORDER BY 1"""
        )

    def labels(self, most: int) -> pa.Table:
        """The newest of the users' labels; those of one verdict in the same minute count as one."""
        return self._ask(
            "SELECT min(starts_at) AS starts_at, is_anomaly FROM labels WHERE NOT row_is_gone "
            f"GROUP BY date_trunc('minute', starts_at), is_anomaly ORDER BY 1 DESC, 2 LIMIT {most}"
        )

    def models(self, most: int) -> pa.Table:
        """Those that some partition's scores rest on, newest first."""
        return self._ask(f"SELECT * {_newest_models(most)}")

    def parameters(self, models: int) -> pa.Table:
        """The overall parameters of the newest models, oldest first."""
        return self._ask(
            "SELECT model_id, first_partition, feature, transform, mean, variance FROM parameters p "
            f"JOIN (SELECT model_id, first_partition {_newest_models(models)}) USING (model_id) "
            "WHERE segment IS NULL AND isfinite(mean) AND isfinite(variance) ORDER BY first_partition, p.rowid"
        )

    def lineage(self, model_id: str) -> pa.Table:
        return self._ask(
            "SELECT partition_key, role, fingerprint, len(sources) AS source_count, "
            f"sources[:{MOST_SOURCES}] AS sources FROM lineage WHERE model_id = {literal(model_id)} "
            "ORDER BY role, partition_key"
        )

    def expectations(self) -> pa.Table:
        return self._ask(
            "SELECT expectation, count(*) AS checked, count(*) FILTER (NOT success) AS failed FROM validations "
            "GROUP BY expectation ORDER BY failed DESC, expectation"
        )

    def failed_partitions(self, most: int) -> pa.Table:
        """Newest first."""
        return self._ask(
            f"SELECT partition_key, is_blocked, {_clipped('why')} FROM ("
            "SELECT rowid AS place, partition_key, status = 'blocked' AS is_blocked, "
            "if(is_blocked, detail, validation_detail) AS why FROM partitions "
            "WHERE validation <> 'passed' OR is_blocked"
            f") ORDER BY place DESC LIMIT {most}"
        )


def _newest_incidents(most: int) -> str:
    return f"FROM incidents ORDER BY {IS_ACTIVE} DESC, ended_at DESC, incident_id LIMIT {most}"


def _newest_keys(most: int) -> str:
    return f"SELECT partition_key FROM partitions ORDER BY rowid DESC LIMIT {most}"


def _rank(severity: str) -> str:
    return f"list_position([{', '.join(map(literal, SEVERITIES))}], {severity})"


def _newest_models(most: int) -> str:
    return f"FROM models WHERE is_current ORDER BY first_partition DESC, created_at DESC LIMIT {most}"
