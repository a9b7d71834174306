"""Reading a Word file, and writing tracked changes into it."""

from stretto.documents.word.reading import read_word
from stretto.documents.word.redlining import redline

__all__ = ["read_word", "redline"]
