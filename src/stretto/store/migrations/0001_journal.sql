CREATE TABLE runs (
    number        INTEGER PRIMARY KEY AUTOINCREMENT,
    id            TEXT NOT NULL UNIQUE,
    flow          TEXT NOT NULL,
    status        TEXT NOT NULL,
    created       REAL NOT NULL,
    updated       REAL NOT NULL,
    input         TEXT NOT NULL,
    input_digest  TEXT NOT NULL,
    -- How the command line started the run, as JSON; NULL if a program did.
    launch        TEXT,
    problems      TEXT NOT NULL DEFAULT '[]',
    owner         TEXT,
    fence         INTEGER NOT NULL DEFAULT 0,
    -- Sums over the run's events, kept here so that listing runs reads no journal.
    calls         INTEGER NOT NULL DEFAULT 0,
    input_tokens  INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    cost          REAL DEFAULT 0,
    reused_calls  INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    run      INTEGER NOT NULL REFERENCES runs (number),
    body     TEXT NOT NULL,
    value    TEXT
);

CREATE INDEX events_of_run ON events (run, position);

-- Long text, stored once however many values hold it.
CREATE TABLE contents (
    digest TEXT PRIMARY KEY,
    text   TEXT NOT NULL
);
