"""One module for each command. Heavy imports stay inside the commands, so that `--help` is quick."""
