"""Metrics of the table as a whole."""
