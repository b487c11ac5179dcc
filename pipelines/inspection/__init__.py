"""Read-only answers about a monitor: explain, lineage, evaluate, export and status."""
