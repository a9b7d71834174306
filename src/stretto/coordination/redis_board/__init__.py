"""Shared boards in Redis. docs/redis.md describes the layout, which other programs rely on."""
