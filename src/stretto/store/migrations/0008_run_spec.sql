-- The run's budget, mode and the run that it reuses, as JSON. NULL for one begun in format 7.
ALTER TABLE runs ADD COLUMN spec TEXT;
