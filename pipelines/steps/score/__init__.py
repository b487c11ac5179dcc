"""Score: a verdict for each row, and what changed since the last one."""
