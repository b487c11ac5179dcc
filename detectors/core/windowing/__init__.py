"""Rows turned into points together with their past, for `Window` and for any point detector with `trailing`."""
