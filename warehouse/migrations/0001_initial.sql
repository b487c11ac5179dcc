-- One table for each class in records.py.

CREATE TABLE revisions (monitor VARCHAR NOT NULL, revision BIGINT NOT NULL);

CREATE TABLE facts (
    monitor VARCHAR NOT NULL, name VARCHAR NOT NULL, "value" VARCHAR NOT NULL
);

CREATE TABLE sources (
    monitor VARCHAR NOT NULL, name VARCHAR NOT NULL, stamp VARCHAR NOT NULL, present BOOLEAN NOT NULL,
    covers BIGINT[] NOT NULL, first_time BIGINT,
    "rows" BIGINT NOT NULL, rejected BIGINT NOT NULL, rejects_file VARCHAR,
    rejects_digest VARCHAR, error VARCHAR
);

CREATE TABLE pieces (
    monitor VARCHAR NOT NULL, piece_id VARCHAR NOT NULL, source VARCHAR NOT NULL, ordinal BIGINT NOT NULL,
    partition_key VARCHAR NOT NULL, file VARCHAR, "columns" VARCHAR NOT NULL, "rows" BIGINT NOT NULL,
    fingerprint VARCHAR NOT NULL
);

CREATE TABLE replaced (
    monitor VARCHAR NOT NULL, file VARCHAR NOT NULL, source VARCHAR NOT NULL, "columns" VARCHAR NOT NULL,
    replaced_at TIMESTAMPTZ NOT NULL
);

CREATE TABLE partitions (
    monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, partition_key VARCHAR NOT NULL, inputs VARCHAR NOT NULL,
    sources VARCHAR[] NOT NULL, file VARCHAR, sample_file VARCHAR, rejects_file VARCHAR, "columns" VARCHAR NOT NULL,
    "rows" BIGINT NOT NULL, rejected BIGINT NOT NULL, copies BIGINT NOT NULL, labelled_anomalies BIGINT NOT NULL,
    fingerprint VARCHAR NOT NULL, order_fingerprint VARCHAR NOT NULL, found_labels VARCHAR[] NOT NULL
);

CREATE TABLE profiles (
    monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, profile VARCHAR NOT NULL
);

CREATE TABLE validations (
    monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, inputs VARCHAR NOT NULL, outcome VARCHAR NOT NULL,
    detail VARCHAR NOT NULL
);

CREATE TABLE checks (
    monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, partition_key VARCHAR NOT NULL, expectation VARCHAR NOT NULL,
    column_name VARCHAR, success BOOLEAN NOT NULL, blocking BOOLEAN NOT NULL, observed DOUBLE, low DOUBLE,
    high DOUBLE, detail VARCHAR
);

CREATE TABLE summaries (
    monitor VARCHAR NOT NULL, summary_id VARCHAR NOT NULL, file VARCHAR NOT NULL
);

CREATE TABLE fits (
    monitor VARCHAR NOT NULL, fit_id VARCHAR NOT NULL, file VARCHAR NOT NULL, train_rows BIGINT NOT NULL
);

CREATE TABLE models (
    monitor VARCHAR NOT NULL, model_id VARCHAR NOT NULL, fit_id VARCHAR NOT NULL, detector VARCHAR NOT NULL,
    first_partition VARCHAR NOT NULL, train_start VARCHAR NOT NULL, train_end VARCHAR NOT NULL,
    validate_start VARCHAR NOT NULL, validate_end VARCHAR NOT NULL, train_rows BIGINT NOT NULL,
    validation_rows BIGINT NOT NULL, validation_anomalies BIGINT NOT NULL, threshold DOUBLE NOT NULL,
    method VARCHAR NOT NULL, note VARCHAR NOT NULL, "precision" DOUBLE, recall DOUBLE, f1 DOUBLE,
    chance_rate DOUBLE NOT NULL, settings VARCHAR NOT NULL, "columns" VARCHAR NOT NULL, left_out VARCHAR NOT NULL,
    file VARCHAR NOT NULL, created_at TIMESTAMPTZ NOT NULL
);

CREATE TABLE parameters (
    monitor VARCHAR NOT NULL, model_id VARCHAR NOT NULL, feature VARCHAR NOT NULL, segment VARCHAR,
    transform VARCHAR NOT NULL, mean DOUBLE, variance DOUBLE, "count" DOUBLE NOT NULL
);

CREATE TABLE lineage (
    monitor VARCHAR NOT NULL, model_id VARCHAR NOT NULL, partition_key VARCHAR NOT NULL, role VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL, labels VARCHAR NOT NULL, sources VARCHAR[] NOT NULL
);

CREATE TABLE results (
    monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, partition_key VARCHAR NOT NULL, inputs VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL, model_id VARCHAR NOT NULL, scored_at TIMESTAMPTZ NOT NULL, problem VARCHAR,
    scores_file VARCHAR, anomalies_file VARCHAR, "columns" VARCHAR NOT NULL, flagged BIGINT NOT NULL,
    unscored BIGINT NOT NULL
);

CREATE TABLE episodes (
    monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, partition_key VARCHAR NOT NULL, episode BIGINT NOT NULL,
    segment VARCHAR NOT NULL, started_at TIMESTAMPTZ NOT NULL, ended_at TIMESTAMPTZ NOT NULL,
    open_until TIMESTAMPTZ NOT NULL, "rows" BIGINT NOT NULL, peak_score DOUBLE NOT NULL,
    peak_row_key VARCHAR NOT NULL, evidence VARCHAR NOT NULL, reason VARCHAR NOT NULL
);

CREATE TABLE score_slices (
    monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, starts_at TIMESTAMPTZ NOT NULL, peak DOUBLE NOT NULL,
    median DOUBLE, labelled BIGINT NOT NULL
);

CREATE TABLE verdict_changes (
    monitor VARCHAR NOT NULL, change_id VARCHAR NOT NULL, partition_key VARCHAR NOT NULL, row_key VARCHAR NOT NULL,
    was_anomaly BOOLEAN NOT NULL, is_anomaly BOOLEAN, old_model_id VARCHAR NOT NULL, new_model_id VARCHAR,
    old_score DOUBLE, new_score DOUBLE, old_reason VARCHAR, changed_at TIMESTAMPTZ NOT NULL
);

CREATE TABLE labels (
    monitor VARCHAR NOT NULL, label_id VARCHAR NOT NULL, row_key VARCHAR, key_digest VARCHAR NOT NULL,
    starts_at TIMESTAMPTZ NOT NULL,
    ends_at TIMESTAMPTZ NOT NULL, is_anomaly BOOLEAN NOT NULL, note VARCHAR, labelled_at TIMESTAMPTZ NOT NULL
);

CREATE TABLE statuses (
    monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, partition_key VARCHAR NOT NULL, status VARCHAR NOT NULL,
    detail VARCHAR NOT NULL
);

CREATE TABLE reported (
    monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, raw VARCHAR NOT NULL, validation VARCHAR NOT NULL,
    model VARCHAR NOT NULL, epsilon VARCHAR NOT NULL, scores VARCHAR NOT NULL
);

CREATE TABLE notices (
    monitor VARCHAR NOT NULL, notice_id VARCHAR NOT NULL, kind VARCHAR NOT NULL, segment VARCHAR NOT NULL,
    started_at TIMESTAMPTZ NOT NULL, ended_at TIMESTAMPTZ NOT NULL, payload VARCHAR NOT NULL,
    waiting BOOLEAN NOT NULL
);

CREATE TABLE retired (
    monitor VARCHAR NOT NULL, file VARCHAR NOT NULL, since TIMESTAMPTZ NOT NULL
);
