"""Incidents: the problems that a person should look at."""
