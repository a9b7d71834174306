"""From paragraphs to numbered clauses."""
