import json
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stretto
from stretto import Profile
from stretto.teams.review import Change, review_team
from stretto.teams.review.change import Edit
from stretto.teams.review.fixes import apply_edit, fix_of
from stretto.teams.review.fixes.checkout import plan, write
from stretto.teams.review.fixes.patches import PatchSet
from stretto.teams.review.formats import sarif_report
from stretto.teams.review.settings import Settings
from stretto.teams.review.sources.files import from_bytes
from stretto.teams.review.versions import versions_of
from stretto.testing import ScriptedModel, fail
from stretto.workspace.edits import FileEdit, InvalidEdit
from tests.support.reports import OFF_BY_ONE
from tests.support.reviewer import patches, script

LINES = st.lists(st.sampled_from(["a = 1", "b = '中'", "", "# note"]), max_size=9)
FLAWED = "one(); // FLAG logic high\nkeep();\ntwo(); // FLAG logic medium\n"
ONE, TWO = ("a.js", "one()", "uno()"), ("a.js", "two()", "dos()")


def change_of(files):
    return Change.of([from_bytes(name, text.encode(), None) for name, text in files.items()])


def reviewed(model, files=None):
    team = review_team(Settings(), summary=False, patches=True)
    return stretto.run(team, change_of(files or {"a.js": FLAWED}), model=model, id="r")


def asked(model):
    return [request.text for request in model.requests if request.agent == "fixer"]


def patch_set(change):
    return PatchSet(change, versions_of(change))


def edits(*triples):
    return [FileEdit(path=path, old=old, new=new) for path, old, new in triples]


@given(
    lines=LINES,
    added=LINES,
    place=st.tuples(st.integers(0, 10), st.integers(0, 3)),
    end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    has_last_end=st.booleans(),
    name=st.sampled_from(["a.py", "my 文件.py", 'q"t.py']),
)
def test_git_applies_every_patch(
    repository, lines, added, place, end, encoding, has_last_end, name
):
    lines = ["first = 0", *lines, "last = 0"]
    data = (end.join(lines) + end * has_last_end).encode(encoding)
    file, start = from_bytes(name, data, None), place[0] % (len(lines) + 1)
    edit = Edit(start + 1, tuple(lines[start : start + place[1]]), (*added, "new = 0"))
    fix = fix_of(file, edit)
    repository.write(name, data)
    repository.write("fix.patch", fix.patch)
    repository.git("apply", "--whitespace=nowarn", "fix.patch")
    fixed = apply_edit(file, edit)
    assert (repository.root / name).read_bytes() == fixed.replace("\n", end).encode(encoding)
    lines[fix.line - 1 : fix.last_line] = fix.text.splitlines()
    assert lines == fixed.splitlines()


@settings(max_examples=20)
@given(
    places=st.lists(st.integers(0, 7), min_size=4, max_size=4, unique=True),
    kinds=st.lists(st.sampled_from(["", "x\n", "x\ny\n", "{}x\n", "x\n{}"]), min_size=4),
)
def test_patches_apply_in_any_order(repository, places, kinds):
    lines = [f"line{n}\n" for n in range(16)]
    before, change = "".join(lines), change_of({"a.txt": "".join(lines)})
    made, own = patch_set(change), []
    for n, kind in zip((2 * place for place in places), kinds, strict=False):
        own.append(("a.txt", lines[n], kind.format(lines[n])))
        lines[n] = own[-1][2]
    for number, triples in enumerate([own[:2], own[2:3], own[3:]]):
        made.propose(number, edits(*triples))
    fixes, path = [made.fix(number, OFF_BY_ONE) for number in range(3)], repository.root / "a.txt"
    for order in permutations(fixes):
        path.write_text(before)
        for fix in order:
            write(plan([fix], fixes, change, repository.root))
        assert path.read_text() == "".join(lines)
        assert plan(fixes, fixes, change, repository.root) == []
    for order in (fixes, fixes[::-1]):
        path.write_text(before)
        for fix in order:
            repository.write("fix.patch", fix.patch)
            repository.git("apply", "fix.patch")
        assert path.read_text() == "".join(lines)


@pytest.mark.parametrize(
    ("proposed", "said"),
    [
        ([("a.py", "y = 2", "y = (")], "would not parse"),
        ([("a.py", "z", "y")], "is nowhere in"),
        ([("a.py", "y = 2", "y = 2")], "changes nothing"),
        ([("a.py", "y = 2", "y = '[redacted]'")], "hides a secret"),
        ([("a.py", "key =", "KEY =")], "hides a secret"),
        ([("a.py", "y = 2", "y = '\u202e'")], "control character"),
        ([("a.py", "x = 1", "x = 5")], "the patch for finding 1 changes a.py:1 too"),
        ([("a.py", "y = 2", "y = 3"), ("a.py", "= 2", "= 4")], "Make them one"),
        ([("a.toml", "b = 2", "c = 2")], "with the other patches"),
        ([("../b.py", "", "b = 1")], "leaves the repository"),
        ([(".git/hooks/pre-commit", "", "b")], "enters .git"),
        ([("a.py/b.txt", "", "b")], "clashes with a.py"),
        ([("NEW.txt", "", "b")], "changes new.txt:1 too"),
        ([("b.pl", "", "f(")], "no parser"),
    ],
)
def test_a_patch_is_refused_with_its_reason(proposed, said):
    files = {"a.py": "x = 1\ny = 2\nkey = '[redacted]'\n", "a.toml": "a = 1\nb = 2\n"}
    made = patch_set(change_of(files))
    made.propose(1, edits(("a.py", "x = 1", "x = 0"), ("a.toml", "a", "c"), ("new.txt", "", "a")))
    with pytest.raises(InvalidEdit, match=said):
        made.propose(2, edits(*proposed))


def test_a_python_patch_is_judged_by_its_own_definition_and_the_patches_in_it():
    source = "def f():\n    a = 1\n    b = 2\n\n@wrap\ndef g():\n    c = 3\nd = 4\n"
    made = patch_set(change_of({"a.py": source}))
    made.propose(1, edits(("a.py", "    a = 1\n", "")))
    with pytest.raises(InvalidEdit, match="with the other patches"):
        made.propose(2, edits(("a.py", "    b = 2\n", "")))
    with pytest.raises(InvalidEdit, match="would not parse"):
        made.propose(2, edits(("a.py", "def g():\n    c = 3", "c = 3")))
    made.propose(2, edits(("a.py", "d = 4", "    d = 4")))
    assert list(made.edits) == [1, 2]


def test_git_is_given_nothing_that_would_put_utf_8_into_another_encoding():
    file = from_bytes("a.py", "a = '中文'\nb = 1\n".encode("gbk"), "gbk")
    assert fix_of(file, Edit(2, ("b = 1",), ("b = '文'",))) is None


def test_a_patch_from_elsewhere_is_kept_only_if_it_is_current_and_conflicts_with_none():
    change = change_of({"a.js": FLAWED})
    made, (file,) = patch_set(change), change.files
    made.keep(1, fix_of(file, Edit(2, ("keep();",), ("a();",))))
    with pytest.raises(InvalidEdit, match="finding 1"):
        made.keep(2, fix_of(file, Edit(2, ("keep();",), ("b();",))))
    with pytest.raises(InvalidEdit, match="another version"):
        made.keep(2, fix_of(from_bytes("a.js", b"f();\n", None), Edit(1, ("f();",), ("g();",))))


def test_of_a_file_that_is_read_in_parts_the_fixer_is_shown_the_part_with_the_finding():
    model = ScriptedModel(script(fixer=[patches()]), profile=Profile(context_tokens=8000))
    reviewed(model, {"a.js": FLAWED + "".join(f"pad({n});\n" for n in range(500))})
    (request,) = asked(model)
    assert "1|one();" in request and "pad(499)" not in request


def test_one_call_gives_every_patch_and_one_may_span_files():
    spanning = [TWO, ("b.js", "b()", "c()"), ("docs/new.md", "", "New.\n")]
    model = ScriptedModel(script(fixer=[patches([ONE], spanning)]))
    result = reviewed(model, {"a.js": FLAWED, "b.js": "b();\n"})
    first, second = (finding.fix for finding in result.output.findings)
    assert len(asked(model)) == 1
    assert (first.is_one_edit, first.line, first.text) == (True, 1, "uno(); // FLAG logic high\n")
    assert (second.is_one_edit, second.line, second.text) == (False, 0, "")
    (fix,) = json.loads(sarif_report(result.output, result))["runs"][0]["results"][1]["fixes"]
    changed = [change["artifactLocation"]["uri"] for change in fix["artifactChanges"]]
    assert changed == ["a.js", "b.js", "docs/new.md"]


@pytest.mark.parametrize("second_try", [TWO, ("a.js", "two()", "dos(")])
def test_a_refused_patch_goes_back_once_and_only_it_is_dropped(second_try):
    replies = [patches([ONE], [("a.js", "one()", "eins()")]), patches([], [second_try])]
    model = ScriptedModel(script(fixer=replies))
    result = reviewed(model)
    assert [bool(f.fix) for f in result.output.findings] == [True, second_try == TWO]
    _, again = asked(model)
    assert "finding 1 changes a.js:1 too" in again and "Finding 1," not in again
    assert result.status == "ok"


def test_a_failed_fixer_changes_no_verdict_and_is_all_that_a_resume_asks_for():
    replies = [patches([ONE], [("a.js", "?", "")]), fail("out of order"), patches([], [TWO])]
    model = ScriptedModel(script(fixer=replies))
    first = reviewed(model)
    assert first.status == "degraded"
    assert [bool(finding.fix) for finding in first.output.findings] == [True, False]

    calls, second = len(model.requests), reviewed(model)
    assert (second.status, len(model.requests)) == ("ok", calls + 1)
    assert "+dos();" in second.output.findings[1].fix.patch
    assert (first.output.verdict, first.output.score) == (
        second.output.verdict,
        second.output.score,
    )


def test_many_findings_are_shared_among_a_few_calls_and_may_be_declined():
    model = ScriptedModel(script(fixer=lambda _: patches()))
    code = "".join(f"f{n}(); // FLAG logic {'high' if n else 'low'}\n" for n in range(18))
    assert not any(finding.fix for finding in reviewed(model, {"a.js": code}).output.findings)
    assert [text.count("\nFinding ") for text in asked(model)] == [15, 2]


def test_the_fixer_says_why_it_declines_and_what_it_leaves_undone():
    reply = patches([ONE], [])
    for proposal, note in zip(reply["patches"], ("Not the docs.", "Yours to decide."), strict=True):
        proposal["note"] = note
    first, second = reviewed(ScriptedModel(script(fixer=lambda _: reply))).output.findings
    assert (bool(first.fix), first.suggestion) == (True, "mend it Not the docs.")
    assert (second.fix, second.suggestion) == (None, "mend it Yours to decide.")
