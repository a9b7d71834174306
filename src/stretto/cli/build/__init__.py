"""`stretto build`."""
