ALTER TABLE incidents ADD COLUMN status VARCHAR DEFAULT 'open';
ALTER TABLE incidents ALTER status SET NOT NULL;
ALTER TABLE incidents ADD COLUMN is_gone BOOLEAN DEFAULT false;
ALTER TABLE incidents ALTER is_gone SET NOT NULL;
ALTER TABLE incidents ADD COLUMN within VARCHAR[] DEFAULT [];
ALTER TABLE incidents ALTER within SET NOT NULL;
ALTER TABLE findings ADD COLUMN within VARCHAR[] DEFAULT [];
ALTER TABLE findings ALTER within SET NOT NULL;
ALTER TABLE assessments ADD COLUMN data_version VARCHAR DEFAULT '';
ALTER TABLE assessments ALTER data_version SET NOT NULL;

CREATE TABLE status_changes (
    monitor VARCHAR NOT NULL, incident_id VARCHAR NOT NULL, status VARCHAR NOT NULL, note VARCHAR,
    changed_at TIMESTAMPTZ NOT NULL, by_user BOOLEAN NOT NULL, kind VARCHAR NOT NULL, column_names VARCHAR[] NOT NULL,
    segment VARCHAR, started_at TIMESTAMPTZ NOT NULL, ended_at TIMESTAMPTZ NOT NULL
);
CREATE TABLE training_rules (
    monitor VARCHAR NOT NULL, incident_id VARCHAR NOT NULL, action VARCHAR NOT NULL, starts_at TIMESTAMPTZ NOT NULL,
    ends_at TIMESTAMPTZ NOT NULL, note VARCHAR, made_at TIMESTAMPTZ NOT NULL
);
