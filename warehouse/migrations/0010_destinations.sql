-- A notice was waiting for the one webhook or not. It now names destinations.
CREATE TABLE new_notices (
    monitor VARCHAR NOT NULL, notice_id VARCHAR NOT NULL, kind VARCHAR NOT NULL, segment VARCHAR NOT NULL,
    started_at TIMESTAMPTZ NOT NULL, ended_at TIMESTAMPTZ NOT NULL, payload VARCHAR NOT NULL,
    column_names VARCHAR[] NOT NULL, severity VARCHAR NOT NULL, owed VARCHAR[] NOT NULL, told VARCHAR[] NOT NULL,
    told_resolved VARCHAR[] NOT NULL
);
-- As `high`, it is old news to every destination. Whether one that is not waiting was ever sent is unknown, so
-- nobody is told of its end.
INSERT INTO new_notices
SELECT monitor, notice_id, kind, segment, started_at, ended_at, payload, column_names, 'high',
    CASE WHEN waiting THEN ['(webhook)'] ELSE [] END, [], []
FROM notices WHERE kind <> 'validation';
INSERT INTO new_notices
SELECT monitor, 'validation ' || notice_id, 'validation', segment, started_at, ended_at, payload, [], '', [],
    ['(webhook)'], []
FROM notices WHERE NOT waiting AND starts_with(payload, '{"type": "validation"');
INSERT INTO facts BY NAME
SELECT DISTINCT monitor, 'webhook_is_used' AS name, 'true' AS value FROM notices WHERE waiting AND kind = '';
DROP TABLE notices;
ALTER TABLE new_notices RENAME TO notices;
