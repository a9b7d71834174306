"""What a contract's words refer to: its parties, its defined terms and its other clauses."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

from stretto import UsageError
from stretto.teams.contract.documents.lines import CHINESE_NUMERAL, chinese
from stretto.teams.contract.documents.model import Clause, Document
from stretto.teams.contract.search import sentences

# How far a party's defined name may be from its full one: past an address and a company number.
_INTRODUCTION = 300
_MENTIONS = 50
# What follows a definition or a line's end is about someone else.
_NEXT_PARTY = re.compile(r"(?<=[\"”'’][)）])|\n")
_ACTOR = re.compile(
    r"\b((?:[A-Z][\w&'-]{1,30} ){0,2}[A-Z][\w&'-]{0,30})"
    r"(?: (?:shall|will|may|must|agrees)|['’]s)\b"
    r"|([甲乙丙丁]方|[^\W_a-zA-Z\d甲乙丙丁]{2}[方人])"
    r"(?:[应應须須]|有[权權]|不得|可以|同意|承[担擔])"
)
# A word that has its capital only because it starts the sentence is no part of a name.
_DETERMINER = re.compile(
    r"^(?:(?:the|a|an|if|when|where|while|unless|until|once|only|then|each|either|neither|no"
    r"|such|any|this) )+",
    re.IGNORECASE,
)
_THING = re.compile(r"\b[Tt]his ([A-Z]\w+) (?:shall|will|may|must)\b")
_NOBODY = frozenset(
    "party parties agreement it this there which neither each term notice services section "
    "任何一方 何一方 另一方 第三方 当事人 违约方 守约方 乙双方 "
    "當事人 違約方 守約方 乙雙方".split()
)
_LIKELY_PARTIES = 4
# A thing "shall be" or "shall include". Only a party acts.
_DEED = (
    r"(?: (?:shall|will|may|must) (?!(?:not )?(?:be|mean|include|apply|remain|survive)\b)| agrees"
    r"|[应應须須]|有[权權]|不得|可以|同意|承[担擔])"
)
_EITHER_SIDE = re.compile(r"\w+(?:ing|ed) Party|Both Parties|Discloser|.?[双雙]方", re.IGNORECASE)
_SHARE_OF_A_PARTY = 0.15
_OPENING = 2500
_BRACKETED = re.compile(r"[\"“]([A-Z][^\"“”\n]{1,30}?)[,.]?[\"”](?=[^()\n]{0,100}\))")

_MAX_RELATED = 12
_LEAD_IN = 300
_LONGEST_TERM = 5
_DEFINITION = re.compile(
    r"[\"“]([^\"“”\n]{2,50}?) ?[\"”] ?(?:[)）]|means|shall mean|has the meaning|，?[是系係]?指)"
)
_KIND = r"(?:sections?|clauses?|articles?|paragraphs?|§)"
_CITATION = re.compile(
    rf"{_KIND} ?((?:\d+(?:\.\d+)*|[IVXL]+\b)(?: ?\(\w{{1,4}}\))*)"
    rf"|(第(?:{CHINESE_NUMERAL}|[\d.]{{1,8}})[条條]"
    r"|(?:exhibit|schedule|annex|appendix) \w{1,3}\b)",
    re.IGNORECASE,
)
_WORD = re.compile(r"[\w'-]+", re.ASCII)
_MID_NUMBER = re.compile(r".\.|\w\w", re.ASCII)


@dataclass(frozen=True)
class Parties:
    """As the clauses call them."""

    you: str
    them: str | None


class References:
    """What a clause relies on: the headings above it, the clauses that it cites, definitions."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._numbered: dict[str, Clause] = {}
        self._children: dict[int | None, list[Clause]] = {}
        self._defined: dict[str, tuple[int, str]] = {}
        for clause in document.clauses:
            self._numbered.setdefault(_bare(clause.number), clause)
            self._children.setdefault(clause.parent, []).append(clause)
            for sentence in sentences(clause.text):
                for term in _DEFINITION.findall(sentence):
                    self._defined.setdefault(term, (clause.id, sentence))
        self._lengths = {len(term) for term in self._defined if not term.isascii()}
        self._used_by = cache(self._find_used_by)  # Each specialist asks about the same text.

    def lead_in(self, clause: Clause) -> str:
        """What a sub-clause continues, such as `Liability. Neither party is liable for:`."""
        if clause.parent is None:
            return ""
        parent = self._document.clause(clause.parent)
        opens_a_list = not parent.text.endswith((".", "。"))
        last = sentences(parent.text)[-1:] if opens_a_list and not parent.is_heading else []
        return " ".join(dict.fromkeys([parent.heading, *last])).strip()[-_LEAD_IN:]

    def of(self, clause: Clause, text: str) -> list[tuple[int, str]]:
        """The id and the words of what `text`, a part of `clause`, cites or uses."""
        return [entry for entry in self._used_by(text) if entry[0] != clause.id][:_MAX_RELATED]

    def named(self, text: str) -> list[int]:
        """The clause that has this number, with its sub-clauses, or that defines this term."""
        ids = [self._defined[term][0]] if (term := text.strip(' "“”')) in self._defined else []
        if _bare(text) and (clause := self._numbered.get(_bare(text))):
            ids += [clause.id, *(child.id for child in self._children.get(clause.id, ()))]
        return ids

    def _find_used_by(self, text: str) -> list[tuple[int, str]]:
        found = [(other.id, other.text) for other in self._cited(text)]
        found += [self._defined[term] for term in self._terms(text) if term in self._defined]
        return list(dict.fromkeys(found))

    def _cited(self, text: str) -> Iterator[Clause]:
        for number, named in _CITATION.findall(text):
            cited = _bare(number or named)
            clause = self._numbered.get(cited) or self._numbered.get(cited.partition("(")[0])
            if clause and clause.is_heading:
                yield from self._children.get(clause.id, [])[:_MAX_RELATED]
            elif clause:
                yield clause

    def _terms(self, text: str) -> Iterator[str]:
        """Every run of words that could be a term, so that more definitions cost no more time."""
        words = _WORD.findall(text)
        for start, word in enumerate(words):
            if word[0].isupper():
                for end in range(start + 1, min(start + _LONGEST_TERM, len(words)) + 1):
                    yield " ".join(words[start:end])
        for length in sorted(self._lengths):
            yield from (text[start : start + length] for start in range(len(text)))


def likely_parties(document: Document) -> list[str]:
    """Those that a user may well be, as the clauses spell them. The most active comes first."""
    text = "\n".join(clause.text for clause in document.clauses)
    deeds: Counter[str] = Counter()
    introduced = _introduced(text)
    for actor in dict.fromkeys([*_actors(text), *introduced]):
        found = Counter(re.findall(f"({_mention(actor).pattern}){_DEED}", text, re.IGNORECASE))
        if found:
            deeds[found.most_common(1)[0][0]] = found.total()
    own = [name for name in deeds if not _EITHER_SIDE.fullmatch(name)] or list(deeds)
    named = {name.casefold() for name in introduced}
    if len(known := [name for name in own if name.casefold() in named]) > 1:
        own = known
    own.sort(key=deeds.__getitem__, reverse=True)
    least = max((deeds[name] for name in own), default=0) * _SHARE_OF_A_PARTY
    return [*own[:2], *(name for name in own[2:] if deeds[name] >= least)]


def require_party(document: Document, name: str) -> None:
    parties_of(document, name)


def parties_of(document: Document, name: str) -> Parties:
    """Who the user is in a contract, which may call Acme Ltd "Supplier" after its first line."""
    text = "\n".join(clause.text for clause in document.clauses)
    actors, name = _actors(text), _DETERMINER.sub("", " ".join(name.strip(" \"'“”").split()))
    if not (name and (mention := _mention(name).search(text))):
        hint = f" Try {' or '.join(actors[:2])}." if actors else ""
        raise UsageError(f"{document.name} never mentions the party {name!r}.{hint}")
    roles = _roles(text, name, actors)
    if len(roles) > 1:
        which = " or ".join(roles)
        raise UsageError(f"In {document.name}, the party {name!r} could be {which}. Give one.")
    if not roles:
        # Any actor may be the user, so none can be called the other side.
        return Parties(mention[0], None)
    you = roles[0]
    others = (actor for actor in actors if not (_mentions(you, actor) or _mentions(actor, you)))
    return Parties(you, next(others, None))


def is_called(document: Document, party: str, roles: Collection[str]) -> bool:
    """By its own name, or by the role that follows it in brackets, as in `Acme (Buyer)`."""
    role = "|".join(map(re.escape, roles))
    if re.fullmatch(role, party, re.IGNORECASE):
        return True
    name = re.escape(party)
    both = re.compile(rf"{name} ?[(（](?:{role})[)）]|(?:{role}) ?[(（]{name}[)）]", re.IGNORECASE)
    return any(both.search(clause.text) for clause in document.clauses)


def own_number(document: Document, clause: Clause) -> str:
    """As it stands on the page: `(a)` of `7.1(a)`, `1.1` of `Exhibit A 1.1`, but all of `7.1`."""
    above = clause
    while above.parent and clause.number:
        above = document.clause(above.parent)
        scope = above.number or above.text.partition("\n")[0].rstrip(":：")
        if scope and clause.number.startswith(scope):
            rest = clause.number.removeprefix(scope)
            if not _MID_NUMBER.match(scope[-1] + rest):
                return rest.strip()
    return clause.number


def first_named(text: str, parties: Iterable[str]) -> str | None:
    places = {party: match.start() for party in parties if (match := _mention(party).search(text))}
    return min(places, key=places.__getitem__, default=None)


def _mentions(text: str, party: str) -> bool:
    return bool(_mention(party).search(text))


def _mention(name: str) -> re.Pattern[str]:
    words = r"\s+".join(map(re.escape, name.split()))
    return re.compile(rf"(?<![A-Za-z]){words}(?![A-Za-z])", re.IGNORECASE)


def _actors(text: str) -> list[str]:
    """Those that most often shall do, may do or own something. "This Agreement" is nobody."""
    found = (_DETERMINER.sub("", english or chinese) for english, chinese in _ACTOR.findall(text))
    counts = Counter(name.title() if name.isupper() else name for name in found)
    things = _things(text)
    ranked = (name for name, _ in counts.most_common() if name.casefold() not in things)
    return list(islice(ranked, _LIKELY_PARTIES))


def _introduced(text: str) -> list[str]:
    """What the opening defines in brackets, as `Acme Ltd ("Supplier")` does."""
    names, things = _BRACKETED.findall(text, 0, _OPENING), _things(text)
    return [name for name in names if name.casefold() not in things]


def _things(text: str) -> frozenset[str]:
    return _NOBODY | {name.casefold() for name in _THING.findall(text)}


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
    defined = re.compile(
        rf"[\"“'‘(（](?:the |以下[简簡][称稱]|下[称稱])?({actor})[\"”'’)）]", re.IGNORECASE
    )
    for mention in islice(_mention(name).finditer(text), _MENTIONS):
        before = text[max(mention.start() - _INTRODUCTION, 0) : mention.start()]
        after = _NEXT_PARTY.split(text[mention.end() : mention.end() + _INTRODUCTION])[0]
        if match := labelled.search(before) or defined.search(after):
            yield match[1]


def _bare(number: str) -> str:
    """`Section 7.1 (a)`, `7.1(a)` and `第7.1条` are cited alike, as are 一百零一 and 一〇一."""
    bare = re.sub(rf"^{_KIND}|[\s第条條]|\.$", "", number.lower())
    return re.sub(CHINESE_NUMERAL, lambda numeral: f"第{chinese(numeral[0])}", bare)
