"""Telling people of new incidents."""
