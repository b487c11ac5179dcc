"""`oddlot init`: a first config, guessed from the source."""
