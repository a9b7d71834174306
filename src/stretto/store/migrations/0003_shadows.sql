-- For a shadow run, the id of the real run that it was tried beside.
ALTER TABLE runs ADD COLUMN shadow_of TEXT;

CREATE INDEX shadow_runs ON runs (shadow_of) WHERE shadow_of IS NOT NULL;
