"""Reading a Word file, and writing tracked changes into it."""
