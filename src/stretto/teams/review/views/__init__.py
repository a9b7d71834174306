"""What every format says of a report."""
