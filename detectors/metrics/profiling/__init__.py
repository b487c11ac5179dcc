"""Stage 1: what one pass over a partition keeps, knowing nothing of other partitions."""
