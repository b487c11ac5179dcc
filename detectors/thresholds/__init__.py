"""Choosing epsilon from the scores of validation rows."""
