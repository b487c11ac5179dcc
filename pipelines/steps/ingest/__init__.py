"""Ingest: cut source files into fragments, and merge those into partitions."""
