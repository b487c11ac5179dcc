"""The coordinator: it hands stale work to the workers and commits what they return."""
