-- How far back a fit reads to follow a moving level. No earlier fit did.
ALTER TABLE fits ADD COLUMN memory_seconds DOUBLE DEFAULT 0;
ALTER TABLE fits ALTER memory_seconds SET NOT NULL;
