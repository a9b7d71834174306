"""Why each hunk of a branch was written."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from stretto import UsageError
from stretto.teams.review.change import REMOVED, Passage, SourceFile
from stretto.teams.review.sources.commits import commits_in, joined_messages
from stretto.teams.review.sources.git import Repository
from stretto.teams.review.sources.patches import FilePatch
from stretto.teams.review.sources.series import folded, stages_in


def with_reasons(
    files: Sequence[SourceFile], patches: Sequence[FilePatch], repository: Repository, since: str
) -> tuple[SourceFile, ...]:
    """Gives each passage the messages of the commits that changed its lines.

    One log, replayed, serves all files, and knows who removed a line, which blame does not.
    Blame is asked only about a file whose commits do not add up to its patch, as after a merge.
    """
    try:
        commits = commits_in(repository.log(since).decode("latin-1"))
        uncommitted = commits_in(repository.diff(repository.head()).decode("latin-1"))
        replayed = {p.path: p for p in folded(stages_in([*commits, *uncommitted], "git's log"))}
    except UsageError:  # A partial clone may lack the history, and a review can do without.
        return tuple(files)
    messages = {commit.id: commit.message for commit in commits}
    blobs = {patch.path: (patch.old_blob, patch.blob) for patch in patches}

    def explained(file: SourceFile) -> SourceFile:
        if not (patch := replayed.get(file.path)):
            return file
        written: defaultdict[int, list[str]] = defaultdict(list)
        if patch.kind == "text" and (patch.old_blob, patch.blob) == blobs[file.path]:
            for line in patch.lines:
                written[line.number].append(line.why)
        else:
            for number, commit in repository.blame(since, file.path):
                written[number].append(messages.get(commit, ""))
        return replace(file, passages=tuple(_with_why(p, written) for p in file.passages))

    return tuple(map(explained, files))


def _with_why(passage: Passage, written: dict[int, list[str]]) -> Passage:
    marks = passage.marks or ""
    end = passage.start + len(marks) - marks.count(REMOVED) + marks.endswith(REMOVED)
    whys = (why for number in range(passage.start, end) for why in written.get(number, ()))
    return replace(passage, why=joined_messages(whys))
