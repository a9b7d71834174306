"""The built-in teams. They use the public API alone."""
