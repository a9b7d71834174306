"""Reads what is to be reviewed from files, folders, diffs and git."""
