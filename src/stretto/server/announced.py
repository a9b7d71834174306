"""The ids of the announcements that a webhook has taken, kept in a file for the next server."""

import logging
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

log = logging.getLogger("stretto")


class Announced:
    def __init__(self, file: Path) -> None:
        self._file = file

    def read(self) -> set[str]:
        with suppress(OSError, UnicodeError):
            return set(self._file.read_text("ascii").split())
        return set()

    def keep_only(self, ids: Set[str]) -> None:
        self._write("w", ids)

    def add(self, id: str) -> None:
        self._write("a", {id})

    def _write(self, mode: str, ids: Set[str]) -> None:
        try:
            with self._file.open(mode, encoding="ascii") as file:
                file.writelines(f"{id}\n" for id in ids)
        except OSError as error:
            log.warning("A restart may announce open questions again: %s", error)
