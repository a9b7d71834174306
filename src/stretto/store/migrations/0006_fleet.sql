-- The highest of the fleet's attempts that has claimed the run.
ALTER TABLE runs ADD COLUMN attempt_sequence INTEGER NOT NULL DEFAULT -1;
ALTER TABLE runs ADD COLUMN attempt_number INTEGER NOT NULL DEFAULT -1;

-- PostgreSQL does not take a number for a condition.
DROP INDEX IF EXISTS runs_to_cancel;
CREATE INDEX runs_to_cancel ON runs (owner) WHERE cancel_requested = 1;

-- For a run that is with a fleet, its queue. While it has no owner, it waits for a worker.
ALTER TABLE runs ADD COLUMN queue TEXT;
-- What else its worker needs to know, as JSON.
ALTER TABLE runs ADD COLUMN submission TEXT;
-- How many open questions its workflow sleeps on. If another number are open, it must be woken.
ALTER TABLE runs ADD COLUMN awaited INTEGER;
-- Rises whenever `awaited` is set.
ALTER TABLE runs ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
-- How many of its attempts in a row have lost their worker.
ALTER TABLE runs ADD COLUMN deaths INTEGER NOT NULL DEFAULT 0;

CREATE INDEX runs_asleep ON runs (queue) WHERE awaited IS NOT NULL;

-- At most one row: a random name, which tells apart the stores that share a Temporal namespace.
CREATE TABLE store_identity (slot INTEGER NOT NULL UNIQUE, id TEXT NOT NULL);

-- What each process holds and wants under a limit that a fleet shares.
CREATE TABLE permits (
    name TEXT NOT NULL,
    holder TEXT NOT NULL,
    held INTEGER NOT NULL,
    wanted INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    priority REAL NOT NULL,
    since REAL NOT NULL,
    renewed REAL NOT NULL,
    PRIMARY KEY (name, holder)
);

-- The last minute's requests to each model that has a rate.
CREATE TABLE permit_uses (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    holder TEXT NOT NULL,
    at REAL NOT NULL,
    tokens INTEGER NOT NULL
);
CREATE INDEX permit_uses_by_name ON permit_uses (name, at);

CREATE TABLE model_pauses (name TEXT PRIMARY KEY, until REAL NOT NULL);

-- The model calls of agents that are placed on another queue.
CREATE TABLE placed_calls (
    ticket TEXT PRIMARY KEY,
    run INTEGER NOT NULL,
    step TEXT NOT NULL,
    errand TEXT NOT NULL,
    attempt INTEGER NOT NULL DEFAULT 0,
    working INTEGER NOT NULL DEFAULT 0,
    outcome TEXT,
    UNIQUE (run, step)
);
