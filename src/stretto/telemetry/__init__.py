"""Log records and OpenTelemetry spans, made from a run's events as they are written."""

from stretto.telemetry.json_lines import JsonFormatter

__all__ = ["JsonFormatter"]
