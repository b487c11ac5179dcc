"""The version of each step's algorithm. Raise one whenever the same input would give another result.

Each stored result rests on its step's version, so an upgrade makes stale exactly what it changes. Detectors carry
their own versions, on which models rest.
"""

# The metrics carry versions of their own, on which validations rest too.
VALIDATION = 2
SCORES = 2
INCIDENTS = 2
