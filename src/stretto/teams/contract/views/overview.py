"""What a report opens with: the verdict, a count, and the basis on which it was judged."""

from collections import Counter

from stretto.teams.contract.report import Report
from stretto.teams.contract.text import Text
from stretto.teams.contract.views.words import CLAUSES, SPACE, counted, listed, with_aside
from stretto.teams.contract.wording import SEVERITY
from stretto.teams.ratings import SEVERITIES, Verdict

_VERDICTS: dict[Verdict, Text] = {
    "APPROVE": Text("No serious objection", "无重大异议"),
    "CHECKS_PASSED": Text("Checks passed", "检查项通过"),
    "NEEDS_DISCUSSION": Text("Negotiate before signing", "建议协商后再签署"),
    "REQUEST_CHANGES": Text("Do not sign as drafted", "不宜按现稿签署"),
}
_NO_VERDICT = Text("No conclusion yet", "暂无结论")

_FINDINGS = Text("{n} finding{s}", "共 {n} 项发现")
_OF_SEVERITY = Text("{n} {severity}", "{severity} {n} 项")
_NONE = Text("No findings under this playbook", "按本审查手册未发现问题")
_NONE_SO_FAR = Text("No findings in the part that was reviewed", "已审查的部分未发现问题")
_NOTHING_REVIEWED = Text("Nothing was reviewed", "未能审查任何条款")
_COUNT = Text(
    "{findings}. The model read {read} of {clauses}.",
    "{findings}。模型审阅了 {clauses}中的 {read} 个。",
)
_INCOMPLETE = Text("The review is incomplete.", "本次审查不完整。")
_ONLY_CHECKS = Text(
    "The contract was checked against the playbook's questions. No model judged all of its terms "
    "for other risks, so this is not an approval.",
    "本次仅按审查手册的问题逐项检查，未由模型通读全部条款以判断其他风险，因此不代表认可本合同。",
)

_FOR_PARTY = Text("Risk is judged for {party}.", "风险从{party}的立场判断。")
_FOR_NO_PARTY = Text(
    "Risk is judged for whichever side bears it. To judge it for yours, add --party NAME.",
    "未指定己方，各项风险均从承担该风险一方的立场判断。如需指定，请加 --party 名称。",
)
_PLAYBOOK = Text("Playbook: {name}.", "审查手册：{name}。")
_TEMPLATE = Text("Compared with {name}.", "对照模板：{name}。")


def is_whole(report: Report) -> bool:
    """Whether all of the file could be read, and all the work on it was done."""
    is_unfinished = any(finding.unfinished for finding in report.findings)
    return report.is_complete and not report.undecided and not is_unfinished


def standing(report: Report) -> Verdict | None:
    """None if the review has gaps, unless what it did find is reason enough not to sign."""
    return report.verdict if is_whole(report) or report.verdict == "REQUEST_CHANGES" else None


def headline(report: Report) -> str:
    verdict = standing(report)
    return (_VERDICTS[verdict] if verdict else _NO_VERDICT)(report.language)


def summary(report: Report) -> str:
    language, states = report.language, Counter(entry.state for entry in report.coverage)
    count = _COUNT.fill(
        language,
        findings=_findings(report) if report.findings else _no_findings(report)(language),
        read=f"{states['reviewed']:,}",
        clauses=counted(states.total() - states["heading"], CLAUSES, language),
    )
    sentences = [count]
    if report.verdict == "CHECKS_PASSED":
        sentences.append(_ONLY_CHECKS(language))
    if not is_whole(report):
        sentences.append(_INCOMPLETE(language))
    return SPACE[language].join(sentences)


def basis(report: Report) -> str:
    language, party = report.language, report.party
    if party and report.role and party.casefold() != report.role.casefold():
        party = with_aside(party, report.role, language)
    sentences = [
        (_FOR_PARTY if party else _FOR_NO_PARTY).fill(language, party=party),
        _PLAYBOOK.fill(language, name=report.playbook),
    ]
    if report.template:
        sentences.append(_TEMPLATE.fill(language, name=report.template))
    return SPACE[language].join(sentences)


def _findings(report: Report) -> str:
    language, found = report.language, Counter(finding.severity for finding in report.findings)
    counts = (
        _OF_SEVERITY.fill(language, n=f"{found[severity]:,}", severity=SEVERITY[severity](language))
        for severity in SEVERITIES
        if found[severity]
    )
    total = counted(found.total(), _FINDINGS, language)
    return with_aside(total, listed(counts, language), language)


def _no_findings(report: Report) -> Text:
    states = {entry.state for entry in report.coverage}
    if "reviewed" not in states:
        return _NOTHING_REVIEWED
    return _NONE if is_whole(report) and "screened" not in states else _NONE_SO_FAR
