"""Models invent citations, so a statute is let through only if the user's own files name it."""

import re
from collections.abc import Iterable

_LAW = r"(?:Act|Code|Regulations?|Directive|Ordinance|Convention|Statute)"
_CITATION = re.compile(
    rf"\b[A-Z][\w-]{{1,30}} {_LAW}\b|\b{_LAW} (?:of \d{{4}}|\(\w+\) ?[\d/]+|\d+/[\w/]+)"
    r"|\b\d+ (?:U\.?S\.?C|C\.?F\.?R)\b|\b[A-Z][\w.]{1,30} v\.? [A-Z]\w+"
    r"|\b(?:GDPR|CCPA|CPRA|HIPAA|PIPL|U\.?C\.?C|FCPA|UCTA|CISG|DTSA|DMCA|ERISA|BGB|TUPE)\b"
    r"|《[^《》]{1,40}(?:法|典|条例|规定|解释)》|民法典|(?:合同|保护|安全|垄断|竞争|劳动|公司)法"
)
_ARTICLE = re.compile(r"\b(?:Art(?:icle|\.)? ?|§ ?)(\d+)|第([\d一二三四五六七八九十百千零]+)条")


class Statutes:
    def __init__(self, texts: Iterable[str]) -> None:
        text = "\n".join(texts)
        self._known = {*_CITATION.findall(text), *_ARTICLE.findall(text)}

    def unknown_in(self, text: str) -> str | None:
        """A citation that only the model vouches for. An article counts if a law is named too."""
        if not (laws := _CITATION.findall(text)):
            return None
        if any(article not in self._known for article in _ARTICLE.findall(text)):
            return str(laws[0])
        return next((law for law in laws if law not in self._known), None)
