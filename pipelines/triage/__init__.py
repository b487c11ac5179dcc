"""Users' verdicts on what was found."""
