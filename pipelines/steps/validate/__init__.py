"""Validate: profile each partition, learn bounds from those before it, and let Great Expectations judge."""
