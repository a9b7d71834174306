"""The contract review team."""
