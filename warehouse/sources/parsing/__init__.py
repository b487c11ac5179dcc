"""From cells as they were written to typed columns."""
