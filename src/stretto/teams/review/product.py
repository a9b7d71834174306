"""The code review as a product: its settings, input, budget, report and exit code."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import PureWindowsPath
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from stretto import (
    Budget,
    Download,
    ExitCode,
    File,
    ModelSource,
    Preview,
    Result,
    RunRefused,
    Schema,
    StrettoError,
    Team,
    UsageError,
    choose_model,
    explain,
    plain,
)
from stretto.documents.text import require_encoding
from stretto.report import Document, Listing, to_markdown
from stretto.report.runs import problem_line
from stretto.teams.forms import Encoding, form_field
from stretto.teams.project import ReviewSection, project_for
from stretto.teams.ratings import PASSING, SEVERITIES, Severity
from stretto.teams.review import (
    Change,
    Coverage,
    Proving,
    Report,
    SourceFile,
    calls_needed,
    formats,
)
from stretto.teams.review.change import ADDED, REMOVED
from stretto.teams.review.checklist import has_questions
from stretto.teams.review.history import RepositoryId
from stretto.teams.review.hosts.protocol import PullRequest
from stretto.teams.review.language import in_language
from stretto.teams.review.listings import listings
from stretto.teams.review.policy import briefed
from stretto.teams.review.proof.functions import changed_functions
from stretto.teams.review.secrets.masking import markdown_without_secrets, without_secrets
from stretto.teams.review.sources.diffs import looks_like_diff, read_diff
from stretto.teams.review.sources.files import from_bytes
from stretto.teams.review.sources.gather import from_contents
from stretto.teams.review.sources.project import Origin
from stretto.teams.review.verdict import contested

DESCRIPTION = (
    "Review a unified diff, or the code of one file, with a team of agents. Gives a verdict, "
    "findings with their lines and evidence, and a list of what was not read."
)
PROVING = "proving"
# A fixer's, with room to be asked again.
CALLS_TO_PROVE_A_FUNCTION = 3
MAX_UNREAD_PREVIEWED = 5
_ADVICE = "Start the queue's workers with that file, as --config FILE, then resume the run."


class Submission(BaseModel, frozen=True, extra="forbid"):
    text: Annotated[str, Field(description="A unified diff, or the whole code of one file.")]
    filename: Annotated[
        str,
        Field(
            max_length=500,
            description="For code, its file's name, which tells the language. It is not opened.",
        ),
    ] = ""
    context: Annotated[str, Field(max_length=10**6, description="What the change is for.")] = ""
    ignore: Annotated[
        tuple[str, ...], Field(description="Patterns of files to skip, as in a `.gitignore`.")
    ] = ()
    baseline: Annotated[
        tuple[str, ...], Field(description="The fingerprints of findings that are known already.")
    ] = ()


class Form(BaseModel, frozen=True, extra="forbid"):
    files: Annotated[
        tuple[File, ...],
        Field(title="Diffs or source files", description="Such as the output of git diff."),
    ] = ()
    text: Annotated[
        str, form_field("Or paste the change", "A unified diff, or the code of one file.", "code")
    ] = ""
    filename: Annotated[
        str,
        form_field("File name", "For pasted code, which tells its language.", max_length=500),
    ] = ""
    context: Annotated[
        str, form_field("What it is for", "The reviewers check the change against this.", "long")
    ] = ""
    ignore: Annotated[
        tuple[str, ...], form_field("Files to skip", "Patterns, as in a .gitignore.", "more")
    ] = ()
    encoding: Encoding = None


@dataclass(frozen=True)
class Delivery:
    fail_on: Severity | None = None
    pull: PullRequest | None = None
    """Where to post."""
    repository: RepositoryId = field(default_factory=RepositoryId)
    number: int | None = None
    """By these two, later reviews find the run's feedback, and a pull request's last review."""
    conditions: str = ""
    """Posted with the review. See `history.conditions_of`."""

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Delivery":
        return _DELIVERY.check(stored)


_DELIVERY = Schema[Delivery](Delivery)


class ReviewTeam(Team):
    options = ("config",)
    file_types = ("*",)
    takes_feedback = reports_on_run = True

    @classmethod
    def of(cls, section: ReviewSection, proving: Proving | None = None) -> "ReviewTeam":
        if proving:
            proving.require()
        settings = section.model_dump(exclude_defaults=True)
        settings |= {PROVING: plain(proving)} if proving else {}
        flow = section.flow(proving=proving)
        return cls("review", flow, DESCRIPTION, settings=settings, target="review")

    @cached_property
    def section(self) -> ReviewSection:
        return _section_in(self.settings)

    def configure(self, options: Mapping[str, Any]) -> Team:
        """No file is looked for, because it may be a client that chooses the working folder."""
        return self.of(project_for(options["config"]).review) if options else self

    def restore(self, settings: Mapping[str, Any], *, trusted: bool) -> Team:
        section, proving = _section_in(settings), settings.get(PROVING)
        if proving and not trusted:
            raise RunRefused("The run would prove its findings, which runs the change's code.")
        section = section if trusted else _within(section, self.section)
        team = self.of(section, Schema[Any](Proving | None).check(proving))
        return replace(team, model=self.model)

    @property
    def request_type(self) -> Any:
        return Submission

    def read_request(self, request: Submission) -> Change:
        if not request.text.strip():
            raise UsageError("The text is empty. Give a unified diff, or the code of one file.")
        change = Change.of(_entries(request.filename, request.text.encode(), "utf-8"))
        given = request.model_dump(include={"context", "ignore", "baseline"})
        return self._briefed(change, **given)

    def read_files(self, files: Mapping[str, bytes]) -> Change:
        return self._briefed(from_contents(files.items()))

    @property
    def form_type(self) -> Any:
        return Form

    def read_form(self, form: Form) -> Change:
        if not (form.files or form.text.strip()):
            raise UsageError("There is nothing to review. Paste a diff, or choose some files.")
        change = _uploaded(form.files, form.encoding)
        if form.text.strip():
            pasted = Change.of(_entries(form.filename.strip(), form.text.encode(), "utf-8"))
            change = replace(
                change,
                files=change.files + pasted.files,
                unread=change.unread + pasted.unread,
                secrets=change.secrets + pasted.secrets,
            )
        return self._briefed(change, context=form.context.strip(), ignore=form.ignore)

    def preview(self, field: str, files: Sequence[File]) -> Preview:
        change = _uploaded(files, None)
        marks = "".join(passage.marks or "" for file in change.files for passage in file.passages)
        summary = f"{len(change.files):,} file{'s' * (len(change.files) != 1)} to review"
        if marks:
            summary += f", +{marks.count(ADDED):,} −{marks.count(REMOVED):,}"
        unread = [f"{each.file} is not reviewed: {each.reason}" for each in change.unread]
        if (left := len(unread) - MAX_UNREAD_PREVIEWED) > 0:
            unread[-left:] = [f"and {left:,} more"]
        return Preview(summary, unread)

    def _briefed(self, change: Change, **given: Any) -> Change:
        # With no project here, there are no guidelines to read.
        settings = self.section.model_copy(update={"guidelines": []})
        return briefed(Origin(change, None, lambda _: None), settings, **given)

    def budget_for(self, value: Change, model: ModelSource) -> Budget:
        profile = self.section.weakest(lambda name: (choose_model(name) if name else model).profile)
        calls = calls_needed(value, profile)
        if PROVING in self.settings:
            calls += CALLS_TO_PROVE_A_FUNCTION * sum(len(changed_functions(f)) for f in value.files)
        return Budget(calls=calls)

    def needs_model(self, value: Change) -> bool:
        if self.model and self.model.profile.small:
            return has_questions(value, self.section, self.model.profile)
        return bool(value.files)

    def present(self, value: Change, result: Result[Any]) -> tuple[Report, Result[Any]]:
        if result.has_output:
            report = result.output
        else:
            unfinished = Report.unfinished(
                value, problem_line(result.problems[-1], self.section.lang)
            )
            report = in_language(unfinished, self.section.lang)
        reasons = "\0".join(problem.reason.replace("\0", "") for problem in result.problems)
        hidden = markdown_without_secrets(reasons, report, value).split("\0")
        problems = [replace(p, reason=r) for p, r in zip(result.problems, hidden, strict=False)]
        return without_secrets(report, value), replace(result, problems=problems)

    def report(self, output: Report, result: Result[Any]) -> Document:
        return formats.document(output, result)

    def listings(self, value: Change, output: Report) -> list[Listing]:
        return listings(value, output)

    @property
    def downloads(self) -> Mapping[str, Download]:
        return {
            "json": Download("application/json", formats.json_report),
            "sarif": Download(
                "application/sarif+json", formats.sarif_report, title="SARIF", suffix=".sarif"
            ),
            "github": Download("text/plain", formats.github_report, title="GitHub annotations"),
            "gitlab": Download(
                "application/json", formats.gitlab_report, title="GitLab code quality"
            ),
        }

    def exit_code(self, output: Report, result: Result[Any], delivery: Any) -> ExitCode:
        if (fail_on := Delivery.of(delivery).fail_on) is None:
            return ExitCode.YES if output.verdict in PASSING else ExitCode.NO
        failing = SEVERITIES[: SEVERITIES.index(fail_on) + 1]
        findings = (*output.findings, *contested(output, self.section.rules))
        fails = any(finding.counts and finding.severity in failing for finding in findings)
        return ExitCode.NO if fails else ExitCode.YES

    def sends(self, delivery: Mapping[str, Any]) -> bool:
        return bool(delivery.get("pull"))

    def deliver(
        self,
        value: Change,
        output: Report,
        result: Result[Any],
        delivery: Mapping[str, Any],
        notify: Callable[[str], None],
    ) -> bool:
        given = Delivery.of(delivery)
        if not given.pull:
            return True
        from stretto.teams.review.hosts.posting import post_review

        summary = to_markdown(self.report(output, result))
        try:
            notify(post_review(given.pull, output, value, summary, notify, given.conditions))
        except (OSError, StrettoError) as error:
            notify(f"The review is done, but was not delivered: {error}")
            return False
        return True


def _section_in(settings: Mapping[str, Any]) -> ReviewSection:
    try:
        return ReviewSection.model_validate({k: v for k, v in settings.items() if k != PROVING})
    except ValidationError as error:
        raise RunRefused(f"The run's settings cannot be applied: {explain(error)}.") from None


def _within(asked: ReviewSection, own: ReviewSection) -> ReviewSection:
    """A run's own settings, provided that `own` has all the code and models that they name."""
    models = {agent.model for _, agent in own.agents}
    for name, agent in asked.agents:
        if agent.model and agent.model not in models:
            raise RunRefused(
                f"The run's settings give {name} the model {agent.model!r:.80}, which its worker "
                f"was not started with. {_ADVICE}"
            )
    # A Windows path takes either kind of slash.
    analysers = {PureWindowsPath(reference).name: reference for reference in own.analysers}
    wanted = [PureWindowsPath(reference).name for reference in asked.analysers]
    if unknown := [name for name in wanted if name not in analysers]:
        raise RunRefused(
            f"The run's settings name the analyser {unknown[0]!r:.80}, which its worker was not "
            f"started with. {_ADVICE}"
        )
    return asked.model_copy(update={"analysers": [analysers[name] for name in wanted]})


def _uploaded(files: Sequence[File], encoding: str | None) -> Change:
    """The files themselves are never stored, as they may hold secrets. Their masked text is."""
    contents: dict[str, bytes] = {}
    for file in files:
        # A browser gives no folders, and a project has many an `__init__.py`.
        names = (f"{n}/" * (n > 1) + (file.name or "upload") for n in count(1))
        contents[next(n for n in names if contents.get(n, file.data) == file.data)] = file.data
    change = from_contents(contents.items(), encoding and require_encoding(encoding))
    if contents and not (change.files or change.unread):
        raise UsageError(f"{next(iter(contents))} holds no change. Check that it was saved whole.")
    unread = {each.file: each.reason for each in change.unread}
    if contents and unread.keys() == contents.keys() and not (change.files or change.secrets):
        name, reason = next(iter(unread.items()))
        raise UsageError(f"{name} cannot be reviewed: {reason}. Give a diff, or source files.")
    return change


def _entries(name: str, data: bytes, encoding: str | None) -> list[SourceFile | Coverage]:
    # Source code may hold a diff in a string, so named text is a diff only if it starts as one.
    is_diff = looks_like_diff(data) and (not name or data.startswith((b"diff ", b"--- ")))
    if is_diff or name.lower().endswith((".diff", ".patch")):
        return list(read_diff(data, "The text", encoding, lambda path: None))
    if not name:
        raise UsageError("The text is not a unified diff. If it is code, give its filename too.")
    return [from_bytes(name, data, encoding)]


team = ReviewTeam.of(ReviewSection())
