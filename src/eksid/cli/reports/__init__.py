"""Prints the results of the commands. Each module serves its namesake in `commands/`."""
