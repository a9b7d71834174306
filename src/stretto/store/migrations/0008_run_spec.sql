-- The run's budget, mode and the run that it reuses, as JSON. NULL for one begun in format 7.
ALTER TABLE runs ADD COLUMN spec TEXT;
-- Finds the runs that reuse one another, which must not repeat each other's effects.
CREATE INDEX runs_by_input ON runs (input_digest);
ALTER TABLE runs ADD COLUMN cached_tokens INTEGER NOT NULL DEFAULT 0;
-- What the finding said, which later reviews are told if it was rejected.
ALTER TABLE feedback ADD COLUMN message TEXT NOT NULL DEFAULT '';
-- The replies that a fleet's workers are in the middle of, by the key of their turn.
CREATE TABLE drafts (run INTEGER NOT NULL, step TEXT NOT NULL, text TEXT NOT NULL, PRIMARY KEY (run, step));
-- Each time that a step of `run` started or resumed the run `id`.
CREATE TABLE nested_runs (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    run      INTEGER NOT NULL,
    step     TEXT NOT NULL,
    id       TEXT NOT NULL,
    at       REAL NOT NULL
);
CREATE INDEX nested_in_run ON nested_runs (run, position);
-- For a question about a tool: the tool, its arguments and their schema, as JSON.
ALTER TABLE questions ADD COLUMN tool_call TEXT;

-- The runs that see a conversation, and so may hold its text.
CREATE TABLE conversation_runs (
    run          INTEGER NOT NULL UNIQUE,
    conversation TEXT NOT NULL,
    -- A dry run, a shadow and a nested run add nothing to it.
    is_turn      INTEGER NOT NULL,
    -- The position of the last message that it sees. NULL until it has begun.
    seen         INTEGER,
    -- The position of the store's last event at that moment. It knows of no later effect.
    horizon      INTEGER,
    -- The run's checksum when its journal was last read into `messages`.
    logged       INTEGER NOT NULL DEFAULT 0
);

CREATE INDEX runs_of_conversation ON conversation_runs (conversation, run);

CREATE TABLE messages (
    position     INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL,
    run          INTEGER NOT NULL,
    -- user, assistant, tool, handoff or summary.
    kind         TEXT NOT NULL,
    step         TEXT NOT NULL,
    at           REAL NOT NULL,
    value        TEXT NOT NULL,
    name         TEXT NOT NULL,
    arguments    TEXT NOT NULL,
    -- For a summary, the position of the last message that it stands for.
    covers       INTEGER NOT NULL,
    UNIQUE (run, step, at)
);

CREATE INDEX messages_in_order ON messages (conversation, position);
