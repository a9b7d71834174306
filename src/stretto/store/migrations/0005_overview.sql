-- What lists and figures need of the journal, kept so that no page has to read it.

-- One short line of its input.
ALTER TABLE runs ADD COLUMN preview TEXT NOT NULL DEFAULT '';
-- Whether it has started a step, and is neither a dry run nor a shadow.
ALTER TABLE runs ADD COLUMN is_work INTEGER NOT NULL DEFAULT 0;
-- The time that it has run, up to `began`: its latest start or resume, or NULL once that has ended.
ALTER TABLE runs ADD COLUMN seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN began REAL;

CREATE INDEX runs_by_team ON runs (flow, number) WHERE shadow_of IS NULL;
CREATE INDEX runs_by_status ON runs (status, number) WHERE shadow_of IS NULL;
CREATE INDEX runs_by_team_and_status ON runs (flow, status, number) WHERE shadow_of IS NULL;
CREATE INDEX newest_shadows ON runs (number) WHERE shadow_of IS NOT NULL;
CREATE INDEX questions_by_age ON questions (asked) WHERE state = 'open';

-- The rowid is the run's number. Trigrams find a part of a word, and Chinese, which has no spaces.
CREATE VIRTUAL TABLE run_search USING fts5 (text, tokenize = 'trigram', columnsize = 0);

-- A task is one call of an agent.
CREATE TABLE open_tasks (
    run   INTEGER NOT NULL,
    step  TEXT NOT NULL,
    agent TEXT NOT NULL,
    PRIMARY KEY (run, step)
) WITHOUT ROWID;

CREATE TABLE ended_tasks (
    agent     TEXT NOT NULL,
    ended     REAL NOT NULL,
    run       INTEGER NOT NULL,
    step      TEXT NOT NULL,
    succeeded INTEGER NOT NULL,
    -- Without `queued`.
    seconds   REAL NOT NULL,
    queued    REAL NOT NULL,
    PRIMARY KEY (agent, ended, run, step)
) WITHOUT ROWID;

-- The pauses that hold tasks up. One that has ended is kept for a little while.
CREATE TABLE waits (
    run    INTEGER NOT NULL,
    -- The step that waits, and the task that it is a part of.
    step   TEXT NOT NULL,
    task   TEXT NOT NULL,
    -- A task that any of several agents could take has a row for each.
    agent  TEXT NOT NULL,
    reason TEXT NOT NULL,
    since  REAL NOT NULL,
    until  REAL
);

CREATE INDEX waits_by_end ON waits (until, run, step);

-- The fingerprint of each agent that a run used, or of the prompts that a step declared.
CREATE TABLE prompts (
    run         INTEGER NOT NULL,
    name        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    -- For a declaration, what the titles of the agents that it covers start with.
    covers      TEXT,
    PRIMARY KEY (run, name, fingerprint)
) WITHOUT ROWID;

CREATE TABLE routes (
    run   INTEGER NOT NULL,
    step  TEXT NOT NULL,
    layer TEXT NOT NULL,
    PRIMARY KEY (run, step)
) WITHOUT ROWID;

-- Sums that only grow, whatever is pruned. The rowid gives the order in which they began.
CREATE TABLE counters (
    name    TEXT NOT NULL,
    -- A team or an agent.
    subject TEXT NOT NULL,
    -- What else the sum is split by, such as a status.
    detail  TEXT NOT NULL,
    amount  REAL NOT NULL,
    UNIQUE (name, subject, detail)
);

-- One row: the last position of an event at the latest prune, so that none is given out twice.
CREATE TABLE pruned (position INTEGER NOT NULL);

INSERT INTO pruned VALUES (0);
