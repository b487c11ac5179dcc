ALTER TABLE partitions ADD COLUMN long_numbers VARCHAR DEFAULT '{}';
ALTER TABLE partitions ALTER long_numbers SET NOT NULL;
