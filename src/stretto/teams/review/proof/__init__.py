"""Proof by running: the changed code is run before and after the change, in the sandbox."""
