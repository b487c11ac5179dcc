"""Stage 3: the range in which each metric is expected, from its earlier values."""
