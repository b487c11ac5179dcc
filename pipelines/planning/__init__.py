"""What each result should rest on. A result is stale exactly when it rests on something else."""
