import pytest
from hypothesis import given
from hypothesis import strategies as st

from stretto.teams.build.definitions import code_in, place_definitions
from stretto.teams.build.target import inspect_repository
from stretto.workspace.edits import InvalidEdit, Patch, apply
from stretto.workspace.snapshot import Snapshot, in_form_of, plain_text
from tests.support.developers import both, create, edit

FENCED = 'def show():\n    """Like this:\n\n```python\nshow()\n```\n    """\n'


@pytest.fixture
def project(repository, tmp_path):
    (repository.root / "out").symlink_to(tmp_path)
    (repository.root / "link.py").symlink_to("a.py")
    files = {"a.py": "x = 1\ny = 1\n", "pkg/b.py": "", "logo.png": b"\x89PNG\0\0"}
    repository.commit(files | {"old.txt": "Prix: 5 €, déjà payé à la réception\n".encode("cp1252")})
    return Snapshot(
        inspect_repository(str(repository.root), None, "r").clone(tmp_path / "clone"), {}
    )


def applied(project, patch):
    return apply(Patch(**patch), project, lambda _: True).files


def test_a_path_that_leaves_the_repository_or_enters_git_is_refused(project):
    refusals = {
        "leaves the repository": ["../x.py", "pkg/../../x", "/etc/x", "~/x", "C:/x", "..\\x"],
        "enters .git": [".git/config", "pkg/.GIT/hooks/pre-commit", "GIT~1/config", ".git./x"],
        "goes through": ["out/x.py", "a.py/x.py"],
        "is a link, a submodule, not text": ["link.py", "logo.png"],
        "clashes": ["pkg", "A.py"],
        "not a file's path": ["", "pkg/", "a\nb", ".g\u200cit/config", "x" * 300],
    }
    for reason, paths in refusals.items():
        for path in paths:
            with pytest.raises(InvalidEdit, match=reason):
                applied(project, create(path, "z = 1\n"))


def test_an_anchor_must_match_exactly_once_and_a_file_is_never_overwritten(project):
    refusals = {
        "is nowhere in a.py": edit("a.py", "z = 1", "z = 2"),
        "more than once": edit("a.py", "= 1", "= 2"),
        "a.py exists": create("a.py", "x = 2\n"),
        "does not exist": edit("new.py", "x", "y"),
        "which has no": edit("old.txt", "Prix", "价格"),
    }
    for reason, patch in refusals.items():
        with pytest.raises(InvalidEdit, match=reason):
            applied(project, both(create("fine.py", "pass\n"), patch))

    patch = edit("./a.py", "x = 1\r\ny", "y") | {"delete": ["pkg/b.py"]}
    assert applied(project, patch) == {"a.py": "y = 1\n", "pkg/b.py": None}


def test_a_placeholder_never_replaces_code(project):
    placeholders = [
        "... existing code ...",
        "    # ... existing code ...",
        "// ... rest of the file unchanged",
        "# Rest of the code remains the same",
        "/* ... (previous methods) */",
        "<!-- existing code here -->",
        "# existing imports...",
        "# ... 其余代码不变",
    ]
    for line in placeholders:
        with pytest.raises(InvalidEdit, match="placeholder"):
            applied(project, edit("a.py", "x = 1", line))
    for line in ["def f(): ...", "# Keep the existing code path for old files.", "...remaining,"]:
        assert applied(project, edit("a.py", "x = 1", line)) == {"a.py": f"{line}\ny = 1\n"}


@given(
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gbk"]),
    ends=st.lists(st.sampled_from(["\n", "\r\n"]), min_size=4, max_size=4),
    last=st.sampled_from(["", "# 结束"]),
)
def test_lines_that_are_not_edited_keep_their_bytes(encoding, ends, last):
    lines = ["# 计算订单的总金额", "total = 1", "name = '张三'", "print(name)"]
    text = "".join(map(str.__add__, lines, ends)) + last
    data = text.encode(encoding)

    written = in_form_of(data, plain_text(data).replace("total = 1", "总数 = 2"))

    edited = (text.replace(f"total = 1{ends[1]}", f"总数 = 2{end}") for end in set(ends))
    assert written in [each.encode(encoding) for each in edited]


@given(st.text("abc =()\n'é中→ü", min_size=1))
def test_utf8_and_ascii_files_stay_utf8(text):
    assert in_form_of(text.encode(), plain_text(text.encode()) + "价") == (text + "价").encode()


@pytest.mark.parametrize("tail", ["```\nUse it:\n```python\nshow()\n```", "```", ""])
def test_code_may_hold_fences_of_its_own(tail):
    assert code_in(f"Sure:\n```python\n{FENCED}{tail}") == FENCED


def test_code_that_breaks_off_is_refused():
    with pytest.raises(InvalidEdit):
        code_in('```python\ndef show():\n    """Like this:')


def test_definitions_replace_their_namesakes_and_leave_the_rest():
    source = (
        '"""Carts."""\nimport os\n\nclass Cart:\n    # Kept.\n    def size(self):  return 0\n\n'
        "    def total(self):\n        return 0\n\n\ndef keep():\n    return 1\n"
    )
    code = (
        "import os\nimport re\nfrom money import cents\n\nRATE = 2\ndef keep():\n    ...\n"
        "def cents(n):\n    return n\nclass Cart:\n    def total(self):\n        return 9\n"
        "    def clear(self):\n        pass\nshown = Cart()\nprint(shown)\n"
    )

    assert place_definitions(code, source, ["Cart"], ["cents"]) == (
        '"""Carts."""\nimport os\nimport re\n\nclass Cart:\n    # Kept.\n'
        "    def size(self):  return 0\n\n    def total(self):\n        return 9\n\n"
        "    def clear(self):\n        pass\n\n\ndef keep():\n    return 1\n\n\nRATE = 2\n"
    )


def test_a_method_takes_the_indent_of_its_class_and_a_broken_file_is_never_replaced():
    code = "class A:\n    def f(self):\n        return 2\n"

    assert place_definitions(
        code, "class A:\n\tdef f(self):\n\t\treturn 1\n", [], []
    ) == code.replace("    ", "\t")
    with pytest.raises(InvalidEdit):
        place_definitions(code, "def keep(:\n", [], [])


@pytest.mark.parametrize(
    ("source", "code", "placed"),
    [
        ("MIN = 0; TOP = 1\n", "TOP = 2\n", "MIN = 0\nTOP = 2\n"),
        ("class A: pass\n", "class A: n = 1\n", "class A:\n    pass\n\n    n = 1\n"),
        (
            "class A:\n    n = 1\n",
            "def f():\n    return 1\nclass A:\n    m = 2\n",
            "class A:\n    n = 1\n\n    m = 2\n\n\ndef f():\n    return 1\n",
        ),
        (
            "class A:\n    n = 1\n",
            "class A:\n  n = '''\n  a'''\n",
            "class A:\n    n = '''\n  a'''\n",
        ),
    ],
    ids=["a shared line", "a class on one line", "after a class", "a string's indent"],
)
def test_placing_keeps_each_statement_whole_and_in_its_scope(source, code, placed):
    assert place_definitions(code, source, ["f"], []) == placed
