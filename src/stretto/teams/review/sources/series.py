"""Several patches, one after another, as one patch for each file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from stretto import UsageError
from stretto.teams.review.sources.commits import Commit
from stretto.teams.review.sources.lines import composed
from stretto.teams.review.sources.patches import FilePatch, patches_in

Stage = list[FilePatch]
"""Patches that apply at once, as a commit's do: one of its files may take another's name."""


def stages_in(commits: Sequence[Commit], origin: str) -> list[Stage]:
    """In the order that they are written in."""
    stages: list[Stage] = []
    for commit in commits:
        paths: set[str] = set()
        for patch in patches_in(commit, origin):
            if not paths or patch.path in paths:  # Bare diffs, one after another.
                stages.append([])
                paths = set()
            stages[-1].append(patch)
            paths.add(patch.path)
    if not stages and all(c.id is None for c in commits) and any(c.diff.strip() for c in commits):
        raise UsageError(f"{origin} is not a unified diff. Make one with: git diff")
    return stages


def oldest_first(stages: list[Stage], *, likely_reversed: bool = False) -> list[Stage]:
    """Git's ids for each file's contents tell which way the patches follow one another."""
    forward, backward = _links(stages), _links(reversed(stages))
    return stages[::-1] if (backward, likely_reversed) > (forward, False) else stages


def folded(stages: Iterable[Stage]) -> list[FilePatch]:
    chains: dict[str, list[FilePatch]] = {}
    replaced: list[list[FilePatch]] = []
    for stage in stages:
        moved = {p.path: chains.pop(p.old_path or "", []) for p in stage if _is_rename(p)}
        for patch in stage:
            if patch.path in moved or patch.is_copy:
                replaced += [chains.pop(patch.path)] if patch.path in chains else []
                chains[patch.path] = moved.get(patch.path, [])
            chains.setdefault(patch.path, []).append(patch)
    return [_joined(chain) for chain in [*replaced, *chains.values()]]


def same_blob(one: str, other: str) -> bool:
    return bool(one and other) and (one.startswith(other) or other.startswith(one))


def _is_rename(patch: FilePatch) -> bool:
    return patch.old_path not in (None, patch.path) and not patch.is_copy


def _links(stages: Iterable[Stage]) -> int:
    """How many patches start from what an earlier one left."""
    blobs: dict[str | None, str] = {}
    links = 0
    for stage in stages:
        for patch in stage:
            if patch.old_path in blobs:
                left = blobs[patch.old_path]
                links += same_blob(left, patch.old_blob) or not (left and patch.old_blob)
        blobs |= {patch.path: patch.blob for patch in stage if not patch.is_deleted}
    return links


def _joined(chain: Sequence[FilePatch]) -> FilePatch:
    if len(chain) == 1:
        return chain[0]
    # By halves, so that a line is not gone over again for every later patch.
    first, second = _joined(chain[: len(chain) // 2]), _joined(chain[len(chain) // 2 :])
    lines = composed(first.lines, second.lines)
    follows = same_blob(first.blob, second.old_blob) or not (first.blob and second.old_blob)
    kind = first.kind if second.kind == "text" and second.old_path else second.kind
    if lines is None or not follows or "disordered" in (first.kind, second.kind):
        kind = "disordered"
    ends = first.has_last_line_end if second.has_last_line_end is None else second.has_last_line_end
    return replace(
        first,
        path=second.path,
        lines=tuple(lines or ()),
        kind=kind,
        is_deleted=second.is_deleted,
        old_blob=first.old_blob or second.old_blob,
        blob=second.blob or first.blob,
        has_last_line_end=ends,
    )
