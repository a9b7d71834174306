"""`stretto review`."""
