"""Picks real commits by a seeded rule: fixes to reverse, and commits that are taken as sound."""

import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

SINCE = "2019-01-01"
MAX_FILES, MAX_LINES = 3, 80
_CODE = re.compile(r"\.(py|[cm]?[jt]s)$")
_TEST = re.compile(r"(^|/)(tests?/|test_|conftest)|[._-](test|spec)[.-]")
_ASIDE = re.compile(r"^(docs|examples|performance|typings)/|^[^/]*(setup|config)[^/]*$|\.d\.ts$")
_FIX = re.compile(r"\b(fix(e[sd])?|bug(fix)?|regression|crash(es)?)\b", re.IGNORECASE)
_NOT_OF_BEHAVIOUR = re.compile(
    r"\b(typos?|docs?|docstrings?|typing|mypy|pyright|lint\w*|flake8|style|revert)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Commit:
    checkout: Path
    id: str
    subject: str
    code: tuple[str, ...]
    tests: tuple[str, ...]
    is_fix: bool

    @property
    def name(self) -> str:
        return f"{self.checkout.name}-{self.id[:10]}"


def git(folder: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=Stretto", "-c", "user.email=stretto@example.com"]
    command = ["git", "-C", str(folder), *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True).stdout.decode(errors="replace")


def candidates(checkout: Path) -> list[Commit]:
    """Small changes to code. A fix says so in its subject, and comes with a change to the tests.

    A sound commit does not say so, and no later message names it.
    """
    options = ["--no-merges", "--no-renames", "--numstat", "--format=%x00%H %s"]
    messages, found = git(checkout, "log", "--format=%B"), []
    for entry in git(checkout, "log", f"--since={SINCE}T00:00Z", *options).split("\0")[1:]:
        heading, *rows = filter(None, entry.split("\n"))
        commit, _, subject = heading.partition(" ")
        sizes = {p: int(a) + int(b) for a, b, p in (r.split("\t") for r in rows) if a != "-"}
        tests = tuple(filter(_TEST.search, sizes))
        code = tuple(
            p for p in sizes if _CODE.search(p) and p not in tests and not _ASIDE.search(p)
        )
        is_small = 0 < len(code) <= MAX_FILES and sum(sizes[path] for path in code) <= MAX_LINES
        is_fix = bool(_FIX.search(subject))
        is_clear = tests if is_fix else commit[:7] not in messages
        if is_small and is_clear and not _NOT_OF_BEHAVIOUR.search(subject):
            found.append(Commit(checkout, commit, subject, code, tests, is_fix))
    return found


def sample(checkout: Path, count: int, seed: int) -> list[Commit]:
    """`count` fixes and as many sound commits. An odd and an even seed share no commit."""
    pool = [each for each in candidates(checkout) if int(each.id, 16) % 2 == seed % 2]
    random.Random(seed).shuffle(pool)
    fixes, sound = ([c for c in pool if c.is_fix == is_fix][:count] for is_fix in (True, False))
    return fixes + sound


def stage(commit: Commit, folder: Path) -> None:
    """Makes a repository whose uncommitted change is the one to review, with no message.

    For a fix, the base has the fixed code and the older tests, and the change brings the bug back.
    """
    git(folder, "clone", "--quiet", "--shared", "--no-checkout", str(commit.checkout), ".")
    git(folder, "checkout", "--quiet", "--detach", f"{commit.id}^")
    if commit.is_fix:
        git(folder, "restore", "--staged", "--worktree", f"--source={commit.id}", *commit.code)
        git(folder, "commit", "--quiet", "--message=Base")
    head = f"{commit.id}^" if commit.is_fix else commit.id
    git(folder, "read-tree", "-u", "--reset", head)
