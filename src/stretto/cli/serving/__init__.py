"""The commands that last: `serve` and `worker`."""
