"""Log records and OpenTelemetry spans, made from a run's events as they are written."""

import json
import logging
from datetime import UTC, datetime

__all__ = ["JsonFormatter"]

FIELDS = "stretto"
"""The attribute of a record that holds an event's fields."""


class JsonFormatter(logging.Formatter):
    """Writes any record as one JSON object. One that is no run's event is a `notice`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="microseconds"),
            "level": record.levelname.lower(),
            **getattr(record, FIELDS, {"event": "notice", "logger": record.name}),
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        # As ASCII, so that no character can end the line or drive a terminal.
        return json.dumps(line)
