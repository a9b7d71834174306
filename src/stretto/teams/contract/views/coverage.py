"""Accounts for every clause and every page, in a few lines however long the contract is."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from stretto.teams.contract.documents.model import Document
from stretto.teams.contract.report import Coverage, Report
from stretto.teams.contract.text import Text
from stretto.teams.contract.views.words import CLAUSES, counted, listed
from stretto.teams.review.language import Language

MAX_RANGES_SHOWN = 12
MAX_REASONS_SHOWN = 5
MAX_CAVEATS_SHOWN = 5
LONGEST_CAVEAT = 160

_REVIEWED = Text("The model read {clauses}.", "模型审阅了 {clauses}。")
_ABRIDGED = Text(
    "Of those, it read only the parts that a search matched in {clauses}: {which}.",
    "其中 {clauses}只审阅了匹配检索词的部分：{which}。",
)
_SCREENED = Text(
    "A search set aside {clauses}: {which}. To have the model read all, add --thorough.",
    "{clauses}经关键词检索筛除，模型未审阅：{which}。如需模型审阅全部条款，请加 --thorough。",
)
_HEADINGS = Text("{n} heading{s} had no text to review.", "{n} 个标题没有正文，无需审阅。")
_FAILED = Text(
    "{clauses} could not be reviewed: {which}. Cause: {reason}.",
    "{clauses}未能完成审查：{which}。原因：{reason}。",
)
_SHORTFALLS = {"reviewed": _ABRIDGED, "screened": _SCREENED, "failed": _FAILED}
_OTHER_REASONS = Text("various; --format json has each", "多种，详见 --format json")
_NO_REASON = Text("unknown", "不明")
_UNDECIDED = Text(
    "Required and not found, but perhaps in what was not reviewed: {titles}.",
    "以下必备条款未找到，但可能位于未审查的部分：{titles}。",
)
_UNREAD_PAGES = Text("Not read: {what} on page{s} {pages}.", "未能读取：第 {pages} 页的{what}。")
_UNREAD = Text("Not read: {what}.", "未能读取：{what}。")
_CAUSES = {
    "scanned": Text("scanned text", "扫描内容"),
    "garbled": Text("garbled text", "乱码内容"),
    "picture": Text("{n} picture{s}", "{n} 张图片"),
    "embedded": Text("{n} embedded file{s}", "{n} 个嵌入文件"),
}
_TRACKED = Text(
    "The file has {n} tracked change{s}, read as accepted.", "文件含 {n} 处修订，均按已接受读取。"
)
_CAVEATS = {
    "hidden": Text("Hidden text was not reviewed: {quotes}", "隐藏文字未予审查：{quotes}"),
    "struck": Text(
        "Struck-out text counts as deleted: {quotes}",
        "带删除线的文字视为已删除：{quotes}",
    ),
    "margin": Text(
        "Headers and footers were not reviewed: {quotes}", "页眉和页脚未予审查：{quotes}"
    ),
    "comment": Text("Comments were not reviewed: {quotes}", "批注未予审查：{quotes}"),
    "picture": Text("Linked pictures were not read: {quotes}", "链接的图片未读取：{quotes}"),
}
_AND_MORE = Text("{shown} and {n:,} more", "{shown}，另有 {n:,} 个")


@dataclass(frozen=True)
class Account:
    text: str
    is_gap: bool = False
    """Whether it tells of something that makes the review incomplete."""


def accounts(report: Report) -> Iterator[Account]:
    language, states = report.language, Counter(entry.state for entry in report.coverage)
    yield Account(_REVIEWED.fill(language, clauses=counted(states["reviewed"], CLAUSES, language)))
    for (state, reason), runs in _shortfalls(report).items():
        line = _SHORTFALLS[state].fill(
            language,
            clauses=counted(sum(map(len, runs)), CLAUSES, language),
            which=_ranges(runs, language),
            reason=reason.rstrip(".。"),
        )
        yield Account(line, is_gap=state == "failed")
    if states["heading"]:
        yield Account(counted(states["heading"], _HEADINGS, language))
    yield from reading_accounts(report.document, language)
    if report.undecided:
        titles = listed(report.undecided, language)
        yield Account(_UNDECIDED.fill(language, titles=titles), is_gap=True)


def reading_accounts(document: Document, language: Language) -> Iterator[Account]:
    """What became of the parts of the file that are not plain text."""
    for cause, name in _CAUSES.items():
        if pages := [part.page for part in document.unread if part.cause == cause]:
            what, known = counted(len(pages), name, language), sorted(set(filter(None, pages)))
            line = (_UNREAD_PAGES if known else _UNREAD).fill(
                language, what=what, s="s" * (len(known) > 1), pages=_page_ranges(known, language)
            )
            yield Account(line, is_gap=True)
    if document.tracked_changes:
        yield Account(counted(document.tracked_changes, _TRACKED, language))
    for kind, sentence in _CAVEATS.items():
        if texts := [caveat.text for caveat in document.caveats if caveat.kind == kind]:
            yield Account(sentence.fill(language, quotes=_quotes(texts, language)))


def _quotes(texts: Sequence[str], language: Language) -> str:
    """The longest, which are the likeliest to be terms."""
    longest = sorted(texts, key=len, reverse=True)[:MAX_CAVEATS_SHOWN]
    cut = (text[:LONGEST_CAVEAT] + "…" * (len(text) > LONGEST_CAVEAT) for text in longest)
    shown, left = listed((f"“{text}”" for text in cut), language), len(texts) - len(longest)
    return _AND_MORE.fill(language, shown=shown, n=left) if left else shown


def _shortfalls(report: Report) -> dict[tuple[str, str], list[list[str]]]:
    """By state and reason, the clauses that were not read in full, as runs of neighbours."""
    failures = Counter(entry.reason for entry in report.coverage if entry.state == "failed")
    told = {reason for reason, _ in failures.most_common(MAX_REASONS_SHOWN)}

    def end_of(entry: Coverage) -> tuple[str, str]:
        if entry.state != "failed":
            return entry.state, entry.reason or ""
        if entry.reason not in told:
            return entry.state, _OTHER_REASONS(report.language)
        return entry.state, entry.reason or _NO_REASON(report.language)

    runs = defaultdict(list)
    for end, run in groupby((e for e in report.coverage if e.state != "heading"), end_of):
        if end != ("reviewed", ""):
            runs[end].append([report.document.clause(entry.clause).citation for entry in run])
    return dict(sorted(runs.items(), key=lambda item: list(_SHORTFALLS).index(item[0][0])))


def _ranges(runs: Sequence[Sequence[str]], language: Language) -> str:
    shown = listed(map(_range, runs[:MAX_RANGES_SHOWN]), language)
    left = sum(map(len, runs[MAX_RANGES_SHOWN:]))
    return _AND_MORE.fill(language, shown=shown, n=left) if left else shown


def _page_ranges(pages: Iterable[int], language: Language) -> str:
    """All of them, since someone has to read those pages instead."""
    runs = groupby(enumerate(pages), lambda placed: placed[1] - placed[0])
    return listed((_range([str(page) for _, page in run]) for _, run in runs), language)


def _range(run: Sequence[str]) -> str:
    return run[0] if len(run) == 1 else f"{run[0]}–{run[-1]}"
