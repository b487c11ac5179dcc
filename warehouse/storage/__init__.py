"""The immutable bulk files, and the ledger that records them."""
