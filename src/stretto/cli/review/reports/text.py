"""A review's report, for a terminal."""

from collections.abc import Iterable, Iterator
from typing import get_args

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from stretto import Result
from stretto.cli.terminal import console, one_line, safe
from stretto.teams.ratings import Severity
from stretto.teams.review import Finding, Report
from stretto.teams.review.findings import Proof
from stretto.teams.review.language import Language, say
from stretto.teams.review.views import accounts, wording

_VERDICT_STYLES = {
    "APPROVE": "green",
    "CHECKS_PASSED": "cyan",
    "NEEDS_DISCUSSION": "yellow",
    "REQUEST_CHANGES": "red",
}
_SEVERITY_STYLES = {"critical": "bold red", "high": "red", "medium": "yellow", "low": "blue"}
_STATE_STYLES = {"reviewed": "green", "skipped": "dim", "failed": "red"}
_OUTCOME_STYLES = {"reproduced": "red", "differs": "yellow", "held": "green", "not run": "dim"}
_PATCH_STYLES = {"+": "green", "-": "red", "@": "dim"}


def print_report(report: Report, result: Result[Report]) -> None:
    out, language = console(), report.language
    style = f"bold reverse {_VERDICT_STYLES[report.verdict]}"
    verdict = Text(f" {say(language, report.verdict)} ", style)
    out.print(Text.assemble(verdict, "  ", wording.score_line(report)))
    if report.scores:
        out.print(Text(wording.score_details(report), "dim"))
    out.print(Text("\n") + safe(report.summary))

    for title, findings in wording.finding_sections(report):
        _print_section(out, title, _findings(out, findings, language))
    for title, suppressions in wording.suppression_sections(report):
        _print_section(out, title, [])
        for suppression in suppressions:
            style = "yellow" if suppression.is_new else "dim"
            place = f"  {suppression.file}:{suppression.line}  {suppression.comment}"
            hidden = (one_line(f"    {h}") for h in wording.hidden_lines(suppression, language))
            _print_lines(out, [one_line(place, style), *hidden])
    if report.baselined:
        out.print(Text(f"\n{wording.baseline_line(report)}"))
    if report.trials:
        _print_section(out, accounts.trials_title(report), _trials(report))
    _print_section(out, accounts.coverage_title(report), _coverage(report, out.width))
    if lines := accounts.problem_lines(result.problems, language):
        _print_section(out, say(language, "Problems"), (one_line(f"  {line}") for line in lines))
    out.print(Text("\n") + one_line(accounts.run_line(result, language), "dim"))


def _print_section(out: Console, title: str, lines: Iterable[Text]) -> None:
    _print_lines(out, [Text(f"\n{title}", "bold"), *lines])


def _print_lines(out: Console, lines: Iterable[Text]) -> None:
    # Unwrapped, so that paths and code can be copied.
    for line in lines:
        out.print(line, soft_wrap=True)


def _findings(out: Console, findings: list[Finding], language: Language) -> Iterator[Text]:
    width = _widest(say(language, severity) for severity in get_args(Severity)) + 1
    margin = Text(" " * (2 + width))
    for position, finding in enumerate(findings):
        if position:
            yield Text()
        severity = set_cell_size(say(language, finding.severity), width)
        yield Text.assemble(
            (f"  {severity}", _SEVERITY_STYLES[finding.severity]),
            one_line(f"{finding.file}:{finding.line}", "bold"),
            one_line(f"  {wording.labels(finding, language)}", "dim"),
            one_line(f"  [{finding.fingerprint}]" if finding.fingerprint else "", "dim"),
        )
        for line in _details(out, finding, language, max(out.width - len(margin), 20)):
            line.rstrip()
            yield margin + line


def _details(out: Console, finding: Finding, language: Language, width: int) -> Iterator[Text]:
    for claim in (finding.message, *wording.further_claims(finding, language)):
        yield from one_line(claim).wrap(out, width)
    yield from one_line(f"> {finding.quote}", "cyan").wrap(out, width)
    if finding.proof:
        yield from _proof(finding.proof, language)
    if finding.suggestion:
        yield from one_line(wording.suggestion_line(finding, language)).wrap(out, width)
    if finding.fix:
        yield Text(wording.patch_title(finding.fix, language))
        for line in finding.fix.patch.replace("\r\n", "\n").removesuffix("\n").split("\n"):
            yield safe(f"  {line}", _PATCH_STYLES.get(line[:1], ""))


def _proof(proof: Proof, language: Language) -> Iterator[Text]:
    yield Text(wording.proof_title(proof, language))
    rows = wording.proof_rows(proof, language)
    width = _widest(label for label, _ in rows) + 2
    for label, value in rows:
        for position, line in enumerate(value.split("\n")):
            shown = set_cell_size("" if position else label, width)
            yield Text.assemble((f"  {shown}", "dim"), safe(line))


def _trials(report: Report) -> Iterator[Text]:
    trials = accounts.trials_shown(report)
    width = _widest(say(report.language, trial.outcome) for trial in trials) + 1
    for trial in trials:
        outcome = set_cell_size(say(report.language, trial.outcome), width)
        detail = f" ({trial.detail})" if trial.detail else ""
        subject = one_line(f"{trial.file}: {trial.subject}{detail}")
        yield Text.assemble((f"  {outcome}", _OUTCOME_STYLES[trial.outcome]), subject)


def _coverage(report: Report, width: int) -> Iterator[Text]:
    for group in accounts.coverage_groups(report):
        yield one_line(f"  {group.title}", _STATE_STYLES[group.state])
        line = Text("  ")
        for name in map(one_line, group.names):
            if len(line) > 2 and line.cell_len + 2 + name.cell_len > width:
                yield line
                line = Text("  ")
            line.append("  ").append(name)
        yield line


def _widest(texts: Iterable[str]) -> int:
    return max(map(cell_len, texts), default=0)
