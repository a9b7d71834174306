"""The commands that work on the store alone, and run no flow."""
