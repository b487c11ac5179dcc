-- Format 1 counted two files' equal rows once if most were equal. Where one of them is gone, they still count once.
ALTER TABLE fragments ADD COLUMN overlaps_others BOOLEAN;
UPDATE fragments SET overlaps_others = true
WHERE (monitor, source) IN (SELECT (monitor, name) FROM sources WHERE NOT present)
    AND (monitor, ordinal) IN (SELECT (monitor, ordinal) FROM partitions WHERE copies > 0);
