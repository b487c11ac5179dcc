"""Stage 2: a partition's metric values, from its profile and a window of earlier ones."""
