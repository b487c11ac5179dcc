"""`oddlot scan`: the odd rows of one table that has no config."""
