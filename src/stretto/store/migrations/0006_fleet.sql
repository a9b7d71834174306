-- The highest of the fleet's attempts that has claimed the run.
ALTER TABLE runs ADD COLUMN attempt_sequence INTEGER NOT NULL DEFAULT -1;
ALTER TABLE runs ADD COLUMN attempt_number INTEGER NOT NULL DEFAULT -1;

-- PostgreSQL does not take a number for a condition.
DROP INDEX IF EXISTS runs_to_cancel;
CREATE INDEX runs_to_cancel ON runs (owner) WHERE cancel_requested = 1;
