"""What readers get: the warehouse snapshot, and exports from it."""
