"""How a small model reads a change: chunk by chunk, against a checklist."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from stretto import Profile, each, model_profile, parallel, step
from stretto.teams.review.change import Change
from stretto.teams.review.checklist.base import MAX_CLAIMS
from stretto.teams.review.checklist.checks import ChecklistSpecialist
from stretto.teams.review.chunks import Chunk, chunk_size, split
from stretto.teams.review.filetypes import kind_of
from stretto.teams.review.findings import SPECIALTIES, FileResult, Finding
from stretto.teams.review.settings import Settings

CHUNKS_AT_ONCE = 8


async def check_change(
    change: Change, settings: Settings, specialists: Sequence[str], known: Iterable[Finding]
) -> list[FileResult]:
    """What these specialists find in each chunk, apart from what is `known` already."""
    profile = settings.weakest(model_profile)
    by_file: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in known:
        by_file[finding.file].append(finding)

    async def read(chunk: Chunk) -> FileResult:
        # Settings and prose have no logic to judge, but they can leak secrets.
        names = [n for n in specialists if n == "security" or kind_of(chunk.path) == "code"]
        readers = [ChecklistSpecialist(name, settings, by_file[chunk.path]) for name in names]
        results = await parallel(*readers)(chunk) if readers else ()
        findings = [finding for result in results for finding in result.findings]
        return FileResult(chunk.path, findings, [f for r in results for f in r.failures])

    # A model with one slot keeps a chunk in its cache only if it takes them one by one.
    read_all = each(step(read), limit=min(CHUNKS_AT_ONCE, profile.concurrency))
    return await read_all(_chunks(change, profile), branch=0)


def max_calls(change: Change, profile: Profile) -> int:
    return len(_chunks(change, profile)) * len(SPECIALTIES) * (1 + 2 * MAX_CLAIMS)


def _chunks(change: Change, profile: Profile) -> list[Chunk]:
    written = (file for file in change.files if not file.is_generated)
    return [chunk for file in written for chunk in split(file, chunk_size(profile))]
