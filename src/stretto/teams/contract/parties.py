"""Who the user is in a contract, which may call Acme Ltd only "Supplier" after its first line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from stretto import UsageError
from stretto.teams.contract.documents.model import Document

# How far a party's defined name may be from its full one: past an address and a company number.
_INTRODUCTION = 300
_MENTIONS = 50
# What follows a definition or a line's end is about someone else.
_NEXT_PARTY = re.compile(r"(?<=[\"”'’][)）])|\n")
_ACTOR = re.compile(
    r"\b((?:[A-Z][\w&'-]{1,30} ){0,2}[A-Z][\w&'-]{0,30})"
    r"(?: (?:shall|will|may|must|agrees)|['’]s)\b"
    r"|([甲乙丙丁]方|[^\W_a-zA-Z\d甲乙丙丁]{2}[方人])(?:应|有权|不得|须|可以|同意|承担)"
)
_ARTICLE = re.compile(r"^(?:the|a|an|if|when|each|either|neither|no|such|any|this) ", re.IGNORECASE)
_THING = re.compile(r"\b[Tt]his ([A-Z]\w+) (?:shall|will|may|must)\b")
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
    roles = _roles(text, name, actors)
    if len(roles) > 1:
        which = " or ".join(roles)
        raise UsageError(f"In {document.name}, the party {name!r} could be {which}. Give one.")
    if not roles:
        # Any actor may be the user, so none can be called the other side.
        return Parties(mention[0], None)
    you = roles[0]
    others = (actor for actor in actors if not (names(you, actor) or names(actor, you)))
    return Parties(you, next(others, None))


def names(text: str, party: str) -> bool:
    return bool(_mention(party).search(text))


def first_named(text: str, parties: Iterable[str]) -> str | None:
    places = {party: match.start() for party in parties if (match := _mention(party).search(text))}
    return min(places, key=places.__getitem__, default=None)


def _mention(name: str) -> re.Pattern[str]:
    words = r"\s+".join(map(re.escape, name.split()))
    return re.compile(rf"(?<![A-Za-z]){words}(?![A-Za-z])", re.IGNORECASE)


def _actors(text: str) -> list[str]:
    """Those that most often shall do, may do or own something. "This Agreement" is nobody."""
    found = (_ARTICLE.sub("", english or chinese) for english, chinese in _ACTOR.findall(text))
    counts = Counter(name.title() if name.isupper() else name for name in found)
    things = _NOBODY | {name.casefold() for name in _THING.findall(text)}
    ranked = (name for name, _ in counts.most_common() if name.casefold() not in things)
    return list(islice(ranked, _LIKELY_PARTIES))


def _roles(text: str, name: str, actors: list[str]) -> list[str]:
    """Each actor that the name may stand for."""
    if same := [actor for actor in actors if actor.casefold() == name.casefold()]:
        return same
    # "Provider" is short for "Service Provider", and 乙 for 乙方.
    endings = f" {name.casefold()}", f"{name}方"
    if longer := [actor for actor in actors if actor.casefold().endswith(endings)]:
        return longer
    roles = {role.casefold() for role in _introductions(text, name, actors)}
    return [actor for actor in actors if actor.casefold() in roles]


def _introductions(text: str, name: str, actors: list[str]) -> Iterator[str]:
    """From `Supplier: Acme`, `Supplier (Acme)` or `Acme Ltd, of London ("Supplier")`."""
    actor = "|".join(map(re.escape, actors))
    labelled = re.compile(
        rf"({actor})(?:[^\n:：|]{{0,20}}[:：|][^\n:：|]{{0,40}}| ?[(（])$", re.IGNORECASE
    )
    defined = re.compile(rf"[\"“'‘(（](?:the |以下简称|下称)?({actor})[\"”'’)）]", re.IGNORECASE)
    for mention in islice(_mention(name).finditer(text), _MENTIONS):
        before = text[max(mention.start() - _INTRODUCTION, 0) : mention.start()]
        after = _NEXT_PARTY.split(text[mention.end() : mention.end() + _INTRODUCTION])[0]
        if match := labelled.search(before) or defined.search(after):
            yield match[1]
