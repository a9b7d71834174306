"""Finds runs by a part of their id, their team or the start of their input."""

from collections.abc import Iterator, Sequence

from stretto.store.database import Database

INPUT_CHARACTERS = 500
MAX_WORDS = 10
_TRIGRAM = 3

Entry = tuple[int, str]


def entry_of(number: int, run_id: str, flow: str, given: object) -> Entry:
    """`given` is the run's input, as plain JSON data."""
    start = ""
    for text in _texts(given):
        start += f" {text[:INPUT_CHARACTERS]}"
        if len(start) > INPUT_CHARACTERS:
            break
    return number, _folded(f"{run_id} {flow}{start[: INPUT_CHARACTERS + 1]}")


def index(db: Database, entries: Sequence[Entry]) -> None:
    """Give them all at once: SQLite writes out its index anew whenever a run is added between."""
    db.execute_many("INSERT INTO run_search (rowid, text) VALUES (?, ?)", entries)


def conditions_for(db: Database, text: str) -> list[tuple[str, str]]:
    """What a row of `run_search` must meet to hold every word: SQL, each with its parameter."""
    words = _folded(text).split()[:MAX_WORDS]
    if db.is_server:
        return [("strpos(run_search.text, ?) > 0", word) for word in words]
    conditions = [("instr(run_search.text, ?) > 0", w) for w in words if len(w) < _TRIGRAM]
    # Quoted, so that no word is read as an operator.
    if phrases := ['"{}"'.format(w.replace('"', '""')) for w in words if len(w) >= _TRIGRAM]:
        conditions.append(("run_search MATCH ?", " ".join(phrases)))
    return conditions


def forget_deleted(db: Database) -> None:
    """SQLite's index keeps the trigrams of deleted text until its parts are merged."""
    if not db.is_server:
        db.execute("INSERT INTO run_search (run_search) VALUES ('optimize')")


def _folded(text: str) -> str:
    return text.casefold().replace("\0", " ").encode(errors="replace").decode()


def _texts(value: object) -> Iterator[str]:
    match value:
        case str():
            yield value
        case int() | float() if not isinstance(value, bool):
            yield str(value)
        case list() | dict():
            for item in value.values() if isinstance(value, dict) else value:
                yield from _texts(item)
