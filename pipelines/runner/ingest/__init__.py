"""The parts of the ingest stage: what to read, reading it, and assembling partitions."""
