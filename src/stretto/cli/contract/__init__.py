"""`stretto contract`."""
