"""The parts of GitHub's replies that a review uses."""

from pydantic import BaseModel


class User(BaseModel):
    login: str = ""


class Commit(BaseModel):
    sha: str = ""


class Pull(BaseModel):
    head: Commit
    base: Commit = Commit()
    title: str | None = None
    body: str | None = None
    user: User | None = None
    changed_files: int | None = None


class ChangedFile(BaseModel):
    filename: str
    status: str = "modified"
    previous_filename: str | None = None
    sha: str | None = None
    changes: int = 0
    additions: int = 0
    patch: str | None = None

    @property
    def shows_changes(self) -> bool:
        """False for a binary or a pure rename, but also for a diff too large to count."""
        return bool(self.patch or self.changes or self.additions)


class Comparison(BaseModel):
    merge_base_commit: Commit


class Content(BaseModel):
    type: str = "file"
    size: int = 0
    encoding: str | None = None
    content: str | None = None


class Post(BaseModel):
    """A review, or a comment on a line."""

    id: int = 0
    body: str | None = None
    user: User | None = None
    state: str | None = None

    @property
    def login(self) -> str:
        return self.user.login if self.user else ""


class _Viewed(BaseModel):
    viewer: User


class Viewer(BaseModel):
    data: _Viewed
