"""The version of each step's algorithm. Raise one whenever the same input would give another result.

Each stored result rests on its step's version, so an upgrade makes stale exactly what it changes. Detectors carry
their own versions, on which models rest.
"""

VALIDATION = 1
SCORES = 1
