"""How models read a change. The rest of the team knows only the functions here."""

from collections import defaultdict
from collections.abc import Iterable

from stretto import Profile, each, model_profile, parallel, step
from stretto.teams.review.change import Change
from stretto.teams.review.filetypes import kind_of
from stretto.teams.review.findings import FileResult, Finding
from stretto.teams.review.settings import Settings
from stretto.teams.review.specialists.base import (
    MAX_CLAIMS,
    SPECIALTIES,
    BackgroundBuilder,
    Specialist,
)
from stretto.teams.review.specialists.capable import CapableSpecialist
from stretto.teams.review.specialists.checklist import ChecklistSpecialist
from stretto.teams.review.specialists.chunks import Chunk, chunk_size, split

CHUNKS_AT_ONCE = 8


async def read_change(
    change: Change, settings: Settings, known: Iterable[Finding]
) -> list[FileResult]:
    """What the specialists find in each chunk, apart from what is `known` already."""
    profile = settings.weakest(model_profile)
    backgrounds = BackgroundBuilder(change, profile, settings.lang)
    backgrounds.warn_of_cuts()
    by_file: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in known:
        by_file[finding.file].append(finding)

    async def read(chunk: Chunk) -> FileResult:
        # Settings and prose have no logic to judge, but they can leak secrets.
        names = SPECIALTIES if kind_of(chunk.path) == "code" else ["security"]
        given = settings, backgrounds.for_chunk(chunk), by_file[chunk.path]
        results = await parallel(*(_kind(name, settings)(name, *given) for name in names))(chunk)
        findings = [finding for result in results for finding in result.findings]
        return FileResult(chunk.path, findings, [f for r in results for f in r.failures])

    # A model with one slot keeps a chunk in its cache only if it takes them one by one.
    read_all = each(step(read), limit=min(CHUNKS_AT_ONCE, profile.concurrency))
    return await read_all(_chunks(change, profile), branch=0)


def is_by_checklist(settings: Settings) -> bool:
    """Whether security or correctness has a model that can only pick from the checklist."""
    return any(_kind(name, settings) is ChecklistSpecialist for name in ("security", "correctness"))


def max_calls(change: Change, profile: Profile) -> int:
    return len(_chunks(change, profile)) * len(SPECIALTIES) * (1 + 2 * MAX_CLAIMS)


def _kind(name: str, settings: Settings) -> type[Specialist]:
    is_small = model_profile(getattr(settings.agents, name).model).small
    return ChecklistSpecialist if is_small else CapableSpecialist


def _chunks(change: Change, profile: Profile) -> list[Chunk]:
    written = (file for file in change.files if not file.is_generated)
    return [chunk for file in written for chunk in split(file, chunk_size(profile))]
