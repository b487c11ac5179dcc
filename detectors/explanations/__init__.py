"""Why rows scored as they did: contributions, reasons, and what a set of rows shares."""
