"""Questions put to the published warehouse."""
