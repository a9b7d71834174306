"""A seeded campaign of faults. docs/faults.md gives its method."""
