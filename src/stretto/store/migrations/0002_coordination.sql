-- Set by another process, for the run's owner to see.
ALTER TABLE runs ADD COLUMN cancel_requested INTEGER NOT NULL DEFAULT 0;

CREATE INDEX runs_to_cancel ON runs (owner) WHERE cancel_requested;

-- Every version of every key. A key's value is its highest version.
CREATE TABLE board_writes (
    position    INTEGER PRIMARY KEY,
    -- The number of the run that the board belongs to; 0 for a board that runs share.
    owner       INTEGER NOT NULL,
    board       TEXT NOT NULL,
    key         TEXT NOT NULL,
    version     INTEGER NOT NULL,
    -- NULL for a deletion.
    value       TEXT,
    at          REAL NOT NULL,
    expires     REAL,
    run         TEXT NOT NULL,
    author      TEXT NOT NULL,
    -- The key of the write's own step, and the identity of the step that asked for it.
    step        TEXT NOT NULL,
    writer      TEXT NOT NULL,
    -- The confined steps that it was made in, the outermost first.
    confinement TEXT NOT NULL,
    -- The same when a resume repeats the write, which is then not made again.
    effect      TEXT NOT NULL UNIQUE,
    UNIQUE (owner, board, key, version)
);

CREATE INDEX confined_writes ON board_writes (owner, confinement) WHERE confinement != '';

CREATE TABLE questions (
    run      INTEGER NOT NULL REFERENCES runs (number),
    id       TEXT NOT NULL,
    step     TEXT NOT NULL,
    effect   TEXT NOT NULL,
    text     TEXT NOT NULL,
    schema   TEXT NOT NULL,
    asked    REAL NOT NULL,
    deadline REAL,
    -- open, answered, expired or withdrawn.
    state    TEXT NOT NULL,
    answer   TEXT,
    answered REAL,
    PRIMARY KEY (run, id),
    UNIQUE (run, effect)
);

CREATE INDEX open_questions ON questions (run, step) WHERE state = 'open';
