ALTER TABLE partitions ADD COLUMN long_numbers VARCHAR DEFAULT '{}';
