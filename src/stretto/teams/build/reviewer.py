"""The reviewer: reads the whole diff with the requirement, and rules on edits of existing tests.

For a small change one agent does that, after the review team's analysers. The review team's
specialists join for a large one. A small model cannot judge a diff, so the team reviews alone.
"""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import BaseModel, Field

from stretto import StrettoError, context
from stretto.teams import review
from stretto.teams.build.briefing import Brief, Role, fenced, prompt_budget
from stretto.teams.build.report import TestEdit
from stretto.teams.build.toolbox import PRIVATE_FILES, Toolbox
from stretto.teams.review import Change, Finding, SourceFile
from stretto.teams.review.analysers import Analyser, analysis, broken_by
from stretto.teams.review.change import Layer, Passage, Repository
from stretto.teams.review.filetypes import kind_of, reason_to_skip
from stretto.teams.review.findings import Place, merge
from stretto.teams.review.investigation.citations import Locator
from stretto.teams.review.investigation.specialists import Claim
from stretto.teams.review.secrets.masking import finding_of
from stretto.teams.review.sources.lines import passages_between
from stretto.teams.review.sources.repository import at_commit
from stretto.teams.review.verdict import suppress
from stretto.teams.review.versions import Versions, versions_of
from stretto.workspace.edits import Draft
from stretto.workspace.guarded import guarded, is_test_file
from stretto.workspace.snapshot import Snapshot

SMALL_CHANGE_LINES = 300
"""Added and removed, in code that is not a test."""


class Ruling(BaseModel):
    file: str
    reason: str
    agree: bool


class Verdict(BaseModel):
    findings: list[Claim]
    test_edits: list[Ruling] = []
    mistaken: list[str] = Field([], description="the ids of analysers' findings that are wrong")
    commit_message: str = Field(min_length=1)


@dataclass(frozen=True, kw_only=True)
class Submission:
    """A change that passes its tests."""

    before: Snapshot
    after: Snapshot
    draft: Draft
    """For what its author says of it."""
    generated: Collection[str]
    """The tester's files, which the fixer cannot correct."""
    test_edits: Sequence[TestEdit]
    """Those that need a ruling."""


@dataclass(frozen=True)
class Review:
    findings: list[Finding]
    rulings: dict[str, Ruling] = field(default_factory=dict)
    """By file. A small model gives none."""
    message: str = ""
    """For the commit."""


@dataclass(frozen=True)
class Reviewer:
    role: Role
    toolbox: Toolbox
    settings: review.Settings
    analysers: Sequence[Analyser]

    def test_edits(self, before: Snapshot, after: Snapshot) -> list[TestEdit]:
        """Those among the changes, as yet unapproved. It blocks."""
        diffs, scripts = self.toolbox.diff(before, after), self.toolbox.order.commands.test_words
        return [TestEdit(path, diffs[path]) for path in guarded(before, after, diffs, scripts)]

    async def review(self, brief: Brief, submitted: Submission) -> Review:
        change = await asyncio.to_thread(_change_of, submitted)
        if self.role.profile.small:
            return Review(await self._by_the_team(change))
        change = await asyncio.to_thread(self._in_its_project, change, submitted)
        versions = await asyncio.to_thread(versions_of, change)
        is_adjusted = self.settings.agents != review.Settings().agents
        if is_adjusted or _size_of(change) > SMALL_CHANGE_LINES:
            found, open_to_dispute = await self._by_the_team(change), []
        else:
            found = await self._by_analysers(versions)
            open_to_dispute = [f for f in found if f.category != "security" and f.severity != "low"]
        disputable = {f"A{number}": f for number, f in enumerate(open_to_dispute, 1)}
        verdicts = await self._verdicts(brief, submitted, disputable)
        mistaken = [disputable.get(name) for verdict in verdicts for name in verdict.mistaken]
        claims = [claim for verdict in verdicts for claim in verdict.findings]
        own = await asyncio.to_thread(_findings, claims, versions, submitted.generated)
        return Review(
            merge([*(f for f in found if f not in mistaken), *self.settings.rules.rate(own)]),
            {ruling.file: ruling for verdict in verdicts for ruling in verdict.test_edits},
            verdicts[-1].commit_message,
        )

    async def _verdicts(
        self, brief: Brief, submitted: Submission, analysed: dict[str, Finding]
    ) -> list[Verdict]:
        """One, unless the diff does not fit. No part of it goes unread."""
        diffs = await asyncio.to_thread(self.toolbox.diff, submitted.before, submitted.after)
        for edit in submitted.test_edits:
            if edit.diff != (own := diffs.get(edit.file, "")):
                diffs[edit.file] = f"{own}(A later task changed these new tests so:)\n{edit.diff}"
        pages = list(_pages(diffs, 2 * prompt_budget(self.role.profile))) or [{}]
        verdicts: list[Verdict] = []
        for page in pages:
            material = list(_material(page, submitted, analysed))
            if len(pages) > 1:
                material.append(f"This is a part of a change to: {', '.join(diffs)}")
            if verdicts:
                material.append(fenced("Extend this commit message", verdicts[-1].commit_message))
            due = {edit.file for edit in submitted.test_edits} & page.keys()
            verdict = await self._ask(
                replace(brief, material="\n\n".join(material)), submitted, due
            )
            # A refusal of any part of a file stands.
            refused = {r.file for earlier in verdicts for r in earlier.test_edits if not r.agree}
            verdict.test_edits = [r for r in verdict.test_edits if r.file in due - refused]
            verdicts.append(verdict)
        return verdicts

    async def _ask(self, brief: Brief, submitted: Submission, due: set[str]) -> Verdict:
        def rules_on_every_edit(verdict: Verdict) -> bool:
            if missing := due - {ruling.file for ruling in verdict.test_edits}:
                raise ValueError(f"test_edits has no ruling on {', '.join(sorted(missing))}")
            return True

        tools = self.toolbox.tools(self.toolbox.copy_of(submitted.after))
        agent = self.role.agent("reviewer", Verdict, temperature=0, tools=tools)
        known = set(context().problems)
        verdict: Verdict = await agent.check(rules_on_every_edit, reask=True)(brief)
        for problem in context().problems:
            if problem.kind != "warning" and problem not in known:
                raise StrettoError(f"the review was not finished, as {problem.reason}")
        return verdict

    async def _by_the_team(self, change: Change) -> list[Finding]:
        report = await review.review_team(self.settings, self.analysers, summary=False)(change)
        if unread := [entry for entry in report.coverage if entry.state == "failed"]:
            raise StrettoError(f"{unread[0].file} was not reviewed, as {unread[0].reason}")
        return list(report.findings)

    async def _by_analysers(self, versions: Versions) -> list[Finding]:
        change, rules, language = versions.change, self.settings.rules, self.settings.lang
        results = await analysis(rules, self.analysers, language)(list(change.files))
        results += await broken_by(versions, rules, language)
        if failed := next((result for result in results if result.failures), None):
            raise StrettoError(f"{failed.path} was not reviewed, as {failed.failures[0]}")
        found = rules.rate(map(finding_of, change.secrets))
        found += [finding for result in results for finding in result.findings]
        return suppress(found, change)[0]

    def _in_its_project(self, change: Change, submitted: Submission) -> Change:
        target = self.toolbox.target
        commit = at_commit(Path(target.root), target.base, None) if target.base else Repository()
        head, base = _layer(submitted.after), _layer(submitted.before)
        repository = replace(commit, head=head, base=base, hidden=PRIVATE_FILES)
        purpose = self.toolbox.order.requirement
        return review.masked(replace(change, description=purpose, repository=repository))


def _change_of(submitted: Submission) -> Change:
    """For the review team: the lines that were changed, but not the tester's."""

    def passages(path: str, text: str) -> tuple[Passage, ...]:
        before = submitted.before.text(path)
        return passages_between(before, text) if before else (Passage(1, text),)

    return Change(
        tuple(
            SourceFile(path, passages(path, text), text)
            for path, text in submitted.after.changes_since(submitted.before).items()
            if text and not (reason_to_skip(path) or path in submitted.generated)
        )
    )


def _layer(project: Snapshot) -> Layer:
    gone = tuple(path for path, text in project.files.items() if text is None)
    return Layer({path: text for path, text in project.files.items() if path not in gone}, gone)


def _size_of(change: Change) -> int:
    code = (f for f in change.files if kind_of(f.path) == "code" and not is_test_file(f.path))
    passages = (passage for file in code for passage in file.passages)
    return sum(len((p.changed_text if p.marks else p.text).splitlines()) for p in passages)


def _pages(diffs: dict[str, str], room: int) -> Iterator[dict[str, str]]:
    """The diffs by file, in parts of about `room` characters. Only a longer one is divided."""
    page: dict[str, str] = {}
    for path, diff in diffs.items():
        for start in range(0, len(diff), room):
            part = f"(The diff of {path} goes on.)\n" * bool(start) + diff[start : start + room]
            if page and sum(map(len, page.values())) + len(part) > room:
                yield page
                page = {}
            page[path] = part
    if page:
        yield page


def _material(
    page: dict[str, str], submitted: Submission, analysed: dict[str, Finding]
) -> Iterator[str]:
    yield fenced("# The change", "".join(page.values()))
    draft = submitted.draft
    lists = {
        "The tester wrote": [path for path in page if path in submitted.generated],
        "Edits of existing tests or their settings, to rule on": [
            edit.file for edit in submitted.test_edits if edit.file in page
        ],
        "The author says, and may be wrong": [*draft.wrong_tests, *filter(None, [draft.remarks])],
        "Analysers, which see little context, have found these. Do not repeat them": [
            f"{name}: {f.file}:{f.line}: {f.message}" for name, f in analysed.items()
        ],
    }
    for title, items in lists.items():
        if items:
            yield "\n- ".join([f"{title}:", *items])


def _findings(claims: list[Claim], versions: Versions, generated: Collection[str]) -> list[Finding]:
    """A claim stands even if its quote is nowhere: that the change omits something has no line."""
    locator, findings = Locator(versions.change, versions), []
    for claim in claims:
        cited = claim.places[0]
        places = list(dict.fromkeys(map(locator.in_head, locator.places(claim.places))))
        main, *others = places or [Place(cited.file, cited.line, "")]
        finding = claim.as_finding(main, others, "verified")
        is_the_testers = all(place.file in generated for place in (main, *others))
        findings.append(replace(finding, severity="low") if is_the_testers else finding)
    return findings
