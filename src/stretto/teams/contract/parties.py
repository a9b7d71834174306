"""Who the user is in a contract, which may call Acme Ltd only "Supplier" after its first line."""

import re
from collections import Counter
from dataclasses import dataclass

from stretto import UsageError
from stretto.documents.outline import Document

# How far a party's defined name may be from its full one: past an address and a company number.
_INTRODUCTION = 300
_ACTOR = re.compile(
    r"\b((?:[A-Z][\w&'-]{1,30} ){0,2}[A-Z][\w&'-]{0,30}) (?:shall|will|may|must|agrees)\b"
    r"|([甲乙丙丁]方|[^\W_a-zA-Z\d]{2}[方人])(?:应|有权|不得|须|可以|同意|承担)"
)
_ARTICLE = re.compile(r"^(?:the|a|an|if|when|each|either|neither|no|such|any|this) ", re.IGNORECASE)
_NOBODY = frozenset(
    "party parties agreement it this there which neither each term notice services section "
    "任何一方 何一方 另一方 第三方 当事人 违约方 守约方 乙双方".split()
)
_LIKELY_PARTIES = 4


@dataclass(frozen=True)
class Parties:
    """As the clauses call them."""

    you: str
    them: str | None


def require_party(document: Document, name: str) -> None:
    parties_of(document, name)


def parties_of(document: Document, name: str) -> Parties:
    text = "\n".join(clause.text for clause in document.clauses)
    actors, name = _actors(text), _ARTICLE.sub("", " ".join(name.strip(" \"'“”").split()))
    if not (name and (mention := _mention(name).search(text))):
        hint = f" Try {' or '.join(actors[:2])}." if actors else ""
        raise UsageError(f"{document.name} never names the party {name!r}.{hint}")
    you = next((actor for actor in actors if actor.casefold() == name.casefold()), None)
    you = you or _introduced_as(text, name, actors) or mention[0]
    others = (a for a in actors if not (_mention(a).search(you) or _mention(you).search(a)))
    return Parties(you, next(others, None))


def names(text: str, party: str) -> bool:
    return bool(_mention(party).search(text))


def _mention(name: str) -> re.Pattern[str]:
    words = r"\s+".join(map(re.escape, name.split()))
    return re.compile(rf"(?<![A-Za-z]){words}(?![A-Za-z])", re.IGNORECASE)


def _actors(text: str) -> list[str]:
    """Those that most often shall or may do something."""
    found = (_ARTICLE.sub("", english or chinese) for english, chinese in _ACTOR.findall(text))
    counts = Counter(name.title() if name.isupper() else name for name in found)
    ranked = (name for name, _ in counts.most_common() if name.casefold() not in _NOBODY)
    return [name for name, _ in zip(ranked, range(_LIKELY_PARTIES), strict=False)]


def _introduced_as(text: str, name: str, actors: list[str]) -> str | None:
    """From `Supplier: Acme` or `Acme Ltd, of London ("Supplier")`."""
    if not actors:
        return None
    known = {actor.casefold(): actor for actor in actors}
    actor = "|".join(map(re.escape, actors))
    labelled = re.compile(rf"({actor})[^\n:：|]{{0,20}}[:：|][^\n:：|]{{0,40}}$", re.IGNORECASE)
    defined = re.compile(rf"[\"“'‘(（](?:the |以下简称|下称)?({actor})[\"”'’)）]", re.IGNORECASE)
    for mention in _mention(name).finditer(text):
        before = text[max(mention.start() - _INTRODUCTION, 0) : mention.start()]
        after = text[mention.end() : mention.end() + _INTRODUCTION].partition("\n")[0]
        if match := labelled.search(before) or defined.search(after):
            return known.get(match[1].casefold())
    return None
