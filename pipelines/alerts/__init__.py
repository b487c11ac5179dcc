"""Telling people of new incidents, and that they are resolved."""
