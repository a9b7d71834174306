import pytest

from stretto import UsageError
from stretto.teams.review.change import Former
from stretto.teams.review.hosts.protocol import PullRequest
from tests.support.chat_server import Response
from tests.support.github_server import BASE, HEAD, URL, refused
from tests.support.hosts import read_pull

OLD = "".join(f"value_{n} = {n}\n" for n in range(1, 41))
NEW = OLD.replace("= 20\n", "= 2000\n")


def read(encoding=None):
    return read_pull(URL, encoding)[1].change


def states(change):
    return {entry.file: (entry.state, entry.reason) for entry in change.unread}


def test_a_pull_request_gives_its_changed_lines_whole_files_and_description(github):
    github.change("shop/a.py", OLD, NEW)
    github.change("b.py", None, "b = 1\n")
    pull, origin = read_pull(URL, None)
    assert pull == PullRequest("acme", "shop", 7, HEAD, BASE)
    assert [(f.path, f.lines_under_review(), f.whole) for f in origin.change.files] == [
        ("shop/a.py", {20}, NEW),
        ("b.py", {1}, "b = 1\n"),
    ]
    assert origin.change.description == "Add totals\n\nFor the\nbasket."


@pytest.mark.parametrize("name", ["订单 #1?.py", 'a"b\\c%41.py', "b/a.py", "x\n+++ b/y.py"])
def test_any_name_is_kept(github, name):
    github.change(name, OLD, NEW)
    assert [(file.path, file.whole) for file in read().files] == [(name, NEW)]


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_is_saved(github, codec, end):
    old, new = "# 计算订单的总金额\ntotal = 0\n", "# 计算订单的总金额\ntotal = 1  # 含税价格\n"
    github.change("a.py", *(text.replace("\n", end).encode(codec) for text in (old, new)))
    (file,) = read().files
    assert (file.whole, file.before(), file.lines_under_review()) == (new, old, {2})


def test_a_file_without_a_patch_is_compared_with_where_the_branch_began(github):
    padding = f"# {'padding ' * 60}\n" * 2_200  # Past 1 MB, only the raw media type gives it.
    github.change("big.py", OLD, NEW, patch=None, changes=0)
    github.trees[HEAD]["big.py"] += padding.encode()
    github.trees[BASE]["big.py"] = b"the_base = 'has moved on'\n"
    (file,) = read().files
    assert (file.before(), file.whole) == (OLD, NEW + padding)
    assert min(file.lines_under_review()) == 20


def test_every_file_that_is_not_reviewed_is_listed_with_its_reason(github):
    github.change("logo.png", None, b"\x89PNG\0\0")
    github.change("gone.py", OLD, None)
    github.change("moved.py", OLD, OLD, previous="was.py")
    github.change("poetry.lock", "a\n", "b\n")
    github.change("__init__.py", None, "")
    github.change("run.sh", "ls\n", "ls\n")
    github.change("vendor", "Subproject commit 1a\n", "Subproject commit 2b\n")
    github.change("huge.py", None, "x", patch=None)
    github.trees[HEAD]["huge.py"] *= 5_000_001
    github.change("cut.py", OLD, NEW, patch="@@ -1,9 +1,9 @@\n-a\n+b")
    github.change("edited.py", OLD, NEW, previous="before.py", patch=None, changes=0)
    change = read()
    found = states(change)
    assert found.pop("cut.py")[0] == "failed"
    assert found == {
        "logo.png": ("skipped", "binary"),
        "gone.py": ("skipped", "deleted"),
        "moved.py": ("skipped", "renamed, with no other change"),
        "poetry.lock": ("skipped", "a lock file"),
        "__init__.py": ("skipped", "empty"),
        "run.sh": ("skipped", "no line of its text differs"),
        "vendor": ("skipped", "a submodule"),
        "huge.py": ("failed", "larger than 5 MB"),
    }
    assert [(f.path, f.lines_under_review()) for f in change.files] == [("edited.py", {20})]


def test_a_server_that_gives_no_texts_still_gives_a_review(github, capsys):
    github.change("a.py", OLD, NEW)
    github.change("big.py", OLD, NEW, patch=None)
    github.change("logo.png", None, b"\0")
    github.change("moved.py", OLD, OLD, previous="was.py")
    github.trees.clear()
    github.fail("pulls/7$", *[Response({"head": {"sha": HEAD}})] * 2)
    change = read()
    assert [(f.path, f.lines_under_review(), f.whole) for f in change.files] == [
        ("a.py", {20}, None)
    ]
    assert [entry.state for entry in change.unread] == ["failed", "skipped", "skipped"]
    assert "1 of 1 files" in capsys.readouterr().err


def test_texts_that_keep_failing_are_not_asked_for_again(github):
    for n in range(20):
        github.change(f"{n}.py", OLD, NEW)
    github.fail("contents", *[refused(403)] * 20)
    assert len(read().files) == 20
    assert len(github.requests("contents")) == 3


def test_whole_texts_do_not_use_up_the_requests_that_posting_needs(github):
    for n in range(30):
        github.change(f"{n}.py", OLD, NEW)
    github.requests_left = 110
    assert len(read().files) == 30
    assert github.requests_left == 97  # The archive and its redirect are still worth two.


def test_the_files_past_githubs_cap_count_as_failed(github):
    github.files = [{"filename": f"{n}.txt", "status": "removed"} for n in range(3_012)]
    *listed, rest = read().unread
    assert len(listed) == 3_000
    assert (rest.file, rest.state) == ("(12 more files)", "failed")


def test_a_push_while_it_is_read_starts_the_reading_again(github):
    def push():
        github.head = "c" * 40
        return Response([{"filename": "outdated.py"}])

    github.change("a.py", None, "a = 1\n")
    github.fail("files", push)
    pull, origin = read_pull(URL, None)
    assert (pull.head, origin.change.unread, len(origin.change.files)) == ("c" * 40, (), 1)


def test_the_base_is_read_once_and_a_failure_is_not_taken_for_no_file(github):
    github.change("conf/stretto.yaml", "old\n", "new\n")
    read_base = read_pull(URL, None)[1].read_base
    github.seen.clear()
    assert [read_base("conf/stretto.yaml") for _ in range(2)] == [b"old\n"] * 2
    assert len(github.seen) == 1
    assert [read_base(name) for name in ("absent", "conf", "../pulls/7")] == [None] * 3
    github.fail("contents", refused(403))
    with pytest.raises(UsageError, match="contents: read"):
        read_base("AGENTS.md")


def test_the_folder_is_used_only_if_it_holds_the_pull_request(github, repository, tmp_path):
    def folder():
        return read_pull(URL, None)[1].folder

    github.change("gone.py", OLD, None)
    assert folder() is None
    repository.commit({"a.py": "1"})
    repository.git("switch", "--create", "topic")
    repository.commit({"b.py": "2"})
    github.head = repository.git("rev-parse", "HEAD").decode().strip()
    assert folder() == repository.root
    assert read().former == (Former("gone.py", OLD),)

    repository.commit({"c.py": "3"})
    assert folder() is None

    repository.git("switch", "main")
    repository.git("merge", "--no-ff", "--message=merge", github.head)
    (repository.root / ".git" / "shallow").write_bytes(repository.git("rev-parse", "HEAD"))
    assert folder() == repository.root


def test_a_pull_request_cannot_hide_code_or_a_secret_behind_a_name(github):
    github.change("new_pb2.py", None, "eval(input())\n")
    github.change("old_pb2.py", OLD, NEW)
    github.change("rows.csv", "a\n", "a\nghp_" + "a1" * 18 + "\n")
    change = read()
    assert [file.path for file in change.files] == ["new_pb2.py"]
    assert [(secret.file, secret.line) for secret in change.secrets] == [("rows.csv", 2)]
    assert set(states(change)) == {"old_pb2.py", "rows.csv"}
