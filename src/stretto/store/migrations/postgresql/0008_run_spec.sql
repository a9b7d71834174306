-- Drafts are rewritten many times a second, and nothing is lost with them.
ALTER TABLE drafts SET UNLOGGED;
