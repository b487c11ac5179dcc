"""Stage 4: one finding for each cause behind a partition's failed metrics."""
