-- Metrics replace the old profiles. Validations stay as they are until the next run redoes them.
DROP TABLE profiles;
CREATE TABLE profiles (
    monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, inputs VARCHAR NOT NULL, profile BLOB NOT NULL,
    feature_kinds VARCHAR NOT NULL
);
CREATE TABLE measurements (
    monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, inputs VARCHAR NOT NULL, measurements BLOB NOT NULL
);
ALTER TABLE validations ADD COLUMN findings VARCHAR DEFAULT '[]';
ALTER TABLE validations ALTER findings SET NOT NULL;
ALTER TABLE validations ADD COLUMN spoiled VARCHAR;
UPDATE validations SET spoiled = '{"rows": [], "columns": [], "everything": true}' WHERE outcome <> 'passed';
ALTER TABLE validations ADD COLUMN metrics_file VARCHAR;
ALTER TABLE checks ADD COLUMN segment VARCHAR;
ALTER TABLE results ADD COLUMN blocking_column VARCHAR;
ALTER TABLE results ADD COLUMN odd_rows BIGINT DEFAULT 0;
ALTER TABLE results ALTER odd_rows SET NOT NULL;
ALTER TABLE results ADD COLUMN alike_rows BIGINT DEFAULT 0;
ALTER TABLE results ALTER alike_rows SET NOT NULL;
ALTER TABLE results ADD COLUMN peak_score DOUBLE;
ALTER TABLE results ADD COLUMN median_score DOUBLE;

CREATE TABLE assessments (monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, inputs VARCHAR NOT NULL);
CREATE TABLE findings (
    monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, partition_key VARCHAR NOT NULL, number BIGINT NOT NULL,
    kind VARCHAR NOT NULL, column_names VARCHAR[] NOT NULL, segment VARCHAR, severity VARCHAR NOT NULL,
    reason VARCHAR NOT NULL, row_count BIGINT NOT NULL, started_at TIMESTAMPTZ NOT NULL, ended_at TIMESTAMPTZ NOT NULL,
    metric VARCHAR, conditions VARCHAR NOT NULL, sample_keys VARCHAR[] NOT NULL, evidence VARCHAR, peak_score DOUBLE,
    peak_row_key VARCHAR, incident_id VARCHAR NOT NULL
);
CREATE TABLE finding_rows (monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, number BIGINT NOT NULL, row_key VARCHAR);
CREATE TABLE incidents (
    monitor VARCHAR NOT NULL, incident_id VARCHAR NOT NULL, started_at TIMESTAMPTZ NOT NULL,
    ended_at TIMESTAMPTZ NOT NULL, segment VARCHAR, row_count BIGINT NOT NULL, peak_score DOUBLE, evidence VARCHAR,
    reason VARCHAR NOT NULL, peak_row_key VARCHAR, partition_key VARCHAR NOT NULL, first_partition VARCHAR NOT NULL,
    last_partition VARCHAR NOT NULL, kind VARCHAR NOT NULL, column_names VARCHAR[] NOT NULL, severity VARCHAR NOT NULL,
    ordinals BIGINT[] NOT NULL
);

-- Episodes become findings of kind `rows`, joined into the same incidents as before.
INSERT INTO findings
WITH marked AS (
    SELECT *, coalesce(started_at > max(open_until) OVER (
        PARTITION BY monitor, segment ORDER BY started_at ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ), true) AS opens
    FROM episodes
)
SELECT monitor, ordinal, partition_key, episode, 'rows', [], nullif(segment, ''), 'low', reason, rows, started_at,
    ended_at, NULL, '[]', [peak_row_key], evidence, peak_score, peak_row_key,
    left(md5(segment || epoch_us(
        max(started_at) FILTER (opens) OVER (PARTITION BY monitor, segment ORDER BY started_at)
    )), 10)
FROM marked;
INSERT INTO finding_rows SELECT monitor, ordinal, number, NULL FROM findings;
INSERT INTO incidents
SELECT monitor, incident_id, min(started_at), max(ended_at), segment, sum(row_count), max(peak_score),
    first(evidence ORDER BY peak_score DESC, started_at), first(reason ORDER BY peak_score DESC, started_at),
    first(peak_row_key ORDER BY peak_score DESC, started_at), first(partition_key ORDER BY peak_score DESC, started_at),
    arg_min(partition_key, ordinal), arg_max(partition_key, ordinal), 'rows', [], 'low',
    list(DISTINCT ordinal ORDER BY ordinal)
FROM findings GROUP BY monitor, incident_id, segment;
DROP TABLE episodes;

-- What was announced did not say its cause, so it stands for any cause at that time.
ALTER TABLE notices ADD COLUMN column_names VARCHAR[] DEFAULT [];
ALTER TABLE notices ALTER column_names SET NOT NULL;
UPDATE notices SET kind = '';
CREATE TABLE announced (monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, data_version VARCHAR NOT NULL);
INSERT INTO announced
SELECT monitor, ordinal, coalesce(fingerprint || ' ' || rejected || ' ' || unreadable, '')
FROM statuses LEFT JOIN partitions USING (monitor, ordinal) JOIN facts USING (monitor)
WHERE facts.name = 'announced_through' AND ordinal <= try_cast(facts.value AS BIGINT);
DELETE FROM facts WHERE name = 'announced_through';
