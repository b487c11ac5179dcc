"""The report as a local web page, with buttons that act."""
