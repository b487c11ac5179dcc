-- The published tables of the monitor named by the variable `monitor`. docs/tables.md describes them.
-- The ledger's tables are named in full, as a monitor's schema may be called `ledger` too.

CREATE TABLE partitions AS
SELECT s.partition_key, s.status, s.detail, coalesce(p.rows, 0) AS row_count, nullif(p.fingerprint, '') AS fingerprint,
    v.outcome AS validation, nullif(v.detail, '') AS validation_detail,
    CASE WHEN r.scores_file NOT NULL THEN r.model_id END AS model_id,
    CASE WHEN r.scores_file NOT NULL THEN r.flagged END AS anomalies,
    CASE WHEN r.scores_file NOT NULL THEN r.unscored END AS unscored,
    coalesce(p.copies, 0) AS copies, coalesce(p.sources, []) AS sources
FROM ledger.main.statuses s
LEFT JOIN ledger.main.partitions p USING (monitor, ordinal)
LEFT JOIN ledger.main.validations v USING (monitor, ordinal)
LEFT JOIN ledger.main.results r USING (monitor, ordinal)
WHERE monitor = getvariable('monitor') ORDER BY ordinal;

CREATE TABLE sources AS
SELECT name AS file, present, rows AS row_count, rejected, error
FROM ledger.main.sources WHERE monitor = getvariable('monitor') ORDER BY name;

CREATE TABLE validations AS
SELECT * EXCLUDE (monitor, ordinal) FROM ledger.main.checks WHERE monitor = getvariable('monitor');

CREATE TABLE models AS
SELECT model_id, detector, model_id IN (SELECT model_id FROM partitions WHERE model_id NOT NULL) AS is_current,
    first_partition, train_start, train_end, validate_start, validate_end, train_rows, validation_rows,
    validation_anomalies, threshold, CASE WHEN detector = 'gaussian' THEN exp(least(-threshold, 700)) END AS epsilon,
    method, note, precision, recall, f1, chance_rate, settings, columns, left_out, fit_id, file, created_at
FROM ledger.main.models WHERE monitor = getvariable('monitor') ORDER BY first_partition, created_at;

CREATE TABLE parameters AS
SELECT * EXCLUDE (monitor) FROM ledger.main.parameters WHERE monitor = getvariable('monitor');

CREATE TABLE lineage AS
SELECT model_id, partition_key, role, fingerprint, nullif(labels, '') AS labels_fingerprint, sources
FROM ledger.main.lineage WHERE monitor = getvariable('monitor');

CREATE TABLE labels AS
SELECT row_key, starts_at, CASE WHEN row_key IS NULL THEN ends_at END AS ends_at, is_anomaly, note, labelled_at,
    row_key NOT NULL AND label_id NOT IN (
        SELECT unnest(found_labels) FROM ledger.main.partitions WHERE monitor = getvariable('monitor')
    ) AS row_is_gone
FROM ledger.main.labels WHERE monitor = getvariable('monitor') ORDER BY starts_at, row_key;

CREATE TABLE verdict_changes AS
SELECT * EXCLUDE (monitor, change_id) REPLACE (nullif(new_model_id, '') AS new_model_id)
FROM ledger.main.verdict_changes WHERE monitor = getvariable('monitor');

-- A large partition gives a slice once for each batch of its rows.
CREATE TABLE score_slices AS
SELECT partition_key, starts_at, max(peak) AS peak_score, avg(median) AS median_score, sum(labelled)::BIGINT AS labelled
FROM ledger.main.score_slices JOIN ledger.main.results USING (monitor, ordinal)
WHERE monitor = getvariable('monitor') GROUP BY partition_key, starts_at ORDER BY starts_at, partition_key;

CREATE TABLE incidents AS
SELECT i.* EXCLUDE (monitor, ordinals, within), c.note AS status_note, c.changed_at AS status_at
FROM ledger.main.incidents i LEFT JOIN ledger.main.status_changes c USING (monitor, incident_id)
WHERE monitor = getvariable('monitor') ORDER BY i.started_at, i.segment, incident_id;

CREATE TABLE training_rules AS
SELECT * EXCLUDE (monitor) FROM ledger.main.training_rules WHERE monitor = getvariable('monitor') ORDER BY starts_at;

CREATE TABLE findings AS
SELECT incident_id, partition_key, kind, column_names, segment, severity, reason, row_count, metric, conditions,
    sample_keys
FROM ledger.main.findings WHERE monitor = getvariable('monitor') ORDER BY ordinal, number;

CREATE TABLE anomalies AS
WITH owned AS (
    FROM ledger.main.finding_rows JOIN ledger.main.findings USING (monitor, ordinal, number) WHERE monitor = getvariable('monitor')
)
SELECT f.* EXCLUDE (__oddlot_segment), m.threshold, m.model_id,
    coalesce(by_key.incident_id, by_time.incident_id) AS incident_id
FROM flagged f
JOIN partitions p ON p.partition_key = f.partition_key
JOIN models m ON m.model_id = p.model_id
LEFT JOIN owned by_key ON by_key.partition_key = f.partition_key AND by_key.row_key = f.row_key
LEFT JOIN (FROM owned WHERE row_key IS NULL) by_time ON by_time.partition_key = f.partition_key
    AND f.event_time BETWEEN by_time.started_at AND by_time.ended_at
    AND coalesce(by_time.segment, '') IN ('', f.__oddlot_segment)
ORDER BY f.event_time, f.row_key;
