ALTER TABLE sources DROP COLUMN first_time;
ALTER TABLE sources ADD COLUMN kept_until BIGINT;
ALTER TABLE fragments ADD COLUMN unreadable BIGINT DEFAULT 0;
ALTER TABLE fragments ADD COLUMN key_range DOUBLE[];
ALTER TABLE partitions ADD COLUMN superseded BIGINT DEFAULT 0;
ALTER TABLE replaced ADD COLUMN ordinal BIGINT;
ALTER TABLE replaced ADD COLUMN "rows" BIGINT;
ALTER TABLE replaced ALTER ordinal TYPE BIGINT USING regexp_extract(file, '^raw-(-?\d+)-', 1)::BIGINT;
ALTER TABLE replaced ALTER ordinal SET NOT NULL;
ALTER TABLE partitions ALTER superseded SET NOT NULL;
ALTER TABLE partitions ALTER unreadable SET NOT NULL;
ALTER TABLE fragments ALTER unreadable SET NOT NULL;

CREATE TABLE forgotten (
    monitor VARCHAR NOT NULL, forgotten_id VARCHAR NOT NULL, source VARCHAR NOT NULL, ordinal BIGINT NOT NULL,
    file VARCHAR, "columns" VARCHAR NOT NULL, "rows" BIGINT NOT NULL, fingerprint VARCHAR NOT NULL,
    forgotten_at TIMESTAMPTZ NOT NULL
);
