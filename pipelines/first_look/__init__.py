"""What `scan` and `init` do with a table that has no config yet."""
