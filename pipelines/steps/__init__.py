"""The work on rows. Steps are plain functions that write files and return small records."""
