"""Where runs and their journals are kept."""
