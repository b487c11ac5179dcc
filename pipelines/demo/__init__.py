"""A generated project to try oddlot on."""
