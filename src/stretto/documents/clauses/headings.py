"""Tells titles and signatures from terms, by their words alone."""

import re

from stretto.documents.lines import HAN

SIGNATURES = re.compile(
    r"(?![a-z])(?i:in witness where?of|as witness\b|(?:signed|executed) (?:by|for and|as a deed)"
    r"|[\[(](?:signatures?|remainder of)\b|signatures?:?$|agreed and accepted|accepted and agreed)"
    r"|By: ?(?:_|/s/|$)|[（(【]?(?:以下|本页|下接)[^，。]{0,12}(?:无正文|签[署字章]页)"
    r"|[甲乙丙]方(?=[：:（(盖签])[^，。]{0,40}(?:[盖签公]章|签[字名])[)）:：]"
)
NAME_OF_CONTRACT = re.compile(r"(?:合同|协议)书?$|\b(?:AGREEMENT|ADDENDUM|CONTRACT)$")
_SMALL_WORDS = set(
    "a an and or nor of to for in on at by the with without from upon under as into per after "
    "before between against during not no etc".split()
)
_VERB = re.compile(
    r"(?i)\b(?:shall|will|must|may|is|are|means|agrees?|has|hereby|whereas)\b|应当|不得|有权|同意|[□☐_]"
)
_TICK_BOX = re.compile(r"\[[\sxX]*\]")
_SUBJECT = re.compile(r"(?:The|This|These|Each|Either|Neither|Both|All|It|We|You|They) ")
_RUN_IN = re.compile(r"(.{2,120}?)(?:(?<!\b[A-Z])\.(?:\s|$)|:(?:\s|$)|\s[-–—]+\s|[：。])")
_CAPITALS = re.compile(r"([A-Z][A-Z ,;&/'’-]{3,120}) (?=[A-Z][a-z])")
_CHINESE_RUN_IN = re.compile(r"【[^】]{1,20}】|[\u3400-\u9fff、]{2,10}(?=[：:。]|\s\S{8})")


def has_verb(text: str) -> bool:
    return bool(_VERB.search(text))


def is_title(text: str) -> bool:
    if not 1 < len(text) <= 120 or has_verb(text) or text[-1] in ",;" or _TICK_BOX.match(text):
        return False
    if HAN.search(text):
        return len(text) <= 24 and not re.search("[，。；：:]", text)
    words = re.findall(r"[^\W\d_][\w'’()/-]*", text)
    if not 0 < len(words) <= 14 or not words[0][0].isupper():
        return False
    return all(word[0].isupper() or word in _SMALL_WORDS for word in words)


def heading_of(line: str, *, is_section: bool) -> str:
    """The title that a clause's first line is, or starts with.

    That of a numbered section may have only its first word in capitals.
    """
    if HAN.search(line[:4]):
        run_in = None if is_title(line) else _CHINESE_RUN_IN.match(line)
        title = run_in[0] if run_in else line
        return title if is_title(title) else ""
    run_in, capitals = _RUN_IN.match(line), _CAPITALS.match(line)
    title = (run_in[1] if run_in else line).rstrip()
    if is_title(title):
        return title
    if is_section and capitals and is_title(capitals[1]):
        return capitals[1].rstrip()
    is_short = len(title.split()) <= (4 if run_in else 8)
    is_label = is_section and is_short and title[:1].isupper() and is_title(title.title())
    return title if is_label and not _SUBJECT.match(title) else ""
