-- Partitions from before this have no ranges, which only means that a refit reads their rows again.
CREATE TABLE value_ranges (monitor VARCHAR NOT NULL, ordinal BIGINT NOT NULL, ranges VARCHAR NOT NULL);
ALTER TABLE partitions ADD COLUMN unreadable BIGINT DEFAULT 0;
