"""A contract review as people read it: the wording of every format, the page and the redline."""
