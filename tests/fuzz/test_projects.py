"""What a project and its test runners write: reports, manifests, imports and archives."""

import gzip
import io
import json
import shlex
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stretto import UsageError
from stretto.core import canonical
from stretto.teams.review import Change, SourceFile
from stretto.teams.review.analysers.javascript import check_imports
from stretto.teams.review.sources.archive import _downloaded
from stretto.teams.review.sources.lines import passages_between
from stretto.teams.review.versions import versions_of
from stretto.workspace import installers, results
from stretto.workspace.guarded import guarded
from stretto.workspace.runners import package_in, runners_of
from stretto.workspace.tree import TextTree
from tests.fuzz.inputs import damaged, misshapen, strung

OUTCOMES = st.lists(
    st.tuples(strung("adds", " ", "中", "#", '"', "\n", most=3), st.booleans()),
    min_size=1,
    max_size=4,
)


def jest(outcomes):
    tests = [
        {"ancestorTitles": ["a"], "title": f"t{name}", "status": "passed" if ok else "failed"}
        for name, ok in outcomes
    ]
    return [{"testResults": [{"name": "/p/a.js", "status": "passed", "assertionResults": tests}]}]


def node(outcomes):
    return [
        {"type": kind, "file": "/p/a.js", "name": f"t{name}", "nesting": 0, "text": "No."}
        for name, ok in outcomes
        for kind in ("test:start", "test:pass" if ok else "test:fail")
    ]


def go(outcomes):
    return [
        {"Action": action, "Package": "p", "Test": f"Test{number}{name}", "Output": "No.\n"}
        for number, (name, ok) in enumerate(outcomes)
        for action in ("run", "output", "pass" if ok else "fail")
    ]


READERS = {
    jest: lambda report: results.read_jest(report, "/p"),
    node: lambda report: results.read_node(report, "/p"),
    go: lambda report: results.read_go(report, lambda package, test: "a_test.go"),
}


def lines(records):
    return "\n".join(map(json.dumps, records if isinstance(records, list) else [records]))


@pytest.mark.parametrize("runner", READERS)
@given(OUTCOMES, st.data())
def test_a_report_is_read_as_written_and_a_spoilt_one_names_each_test_once(runner, outcomes, data):
    read, report = READERS[runner], st.just(runner(outcomes))
    tests = read(lines(runner(outcomes)).encode())
    assert [test.state == "passed" for test in tests] == [ok for _, ok in outcomes]
    words = ["failed", "fail", "test:fail", "test:stderr", "a.js", "FAIL p [build failed]"]
    spoilt = data.draw(misshapen(report, words).map(lines) | damaged(report.map(lines)))
    for each in (tests, read(spoilt.encode()) or []):
        assert len({test.name for test in each}) == len(each)
        canonical(each)


@given(st.lists(st.sampled_from(["t", "t #2", "t #3", "t #2 #2"]), min_size=1, max_size=5))
def test_tests_of_one_name_are_told_apart_from_each_other_and_from_the_rest(names):
    tests = READERS[jest](lines(jest([(name, True) for name in names])).encode())
    assert len({test.name for test in tests}) == len(names)


PACKAGE = {
    "main": "dist/a.js",
    "packageManager": "pnpm@9.1.0",
    "workspaces": ["a"],
    "scripts": {"test": "npm run unit -- --ci && tsc", "unit": "A=1 jest -c a.js; node --test a/*"},
    "dependencies": {"left": "^1.0.0", "@own/right": "github:own/right"},
    "devDependencies": {"vitest": "*"},
}
MANIFESTS = {
    "package.json": json.dumps(PACKAGE, indent=1),
    "pyproject.toml": """[build-system]
[project]
name = "own"
requires-python = ">=3.11"
dependencies = ["left>=1.0; os_name == 'posix'", "right @ https://example.com/r.zip"]
optional-dependencies = {test = ["own[more]", "pytest"]}
entry-points = {pytest11 = {own = "own"}}
[dependency-groups]
dev = [{include-group = "test"}, "ruff"]
[tool.poetry]
dependencies = {python = "^3.11", left = "~1.2", right = {git = "r"}}
group.test.dependencies = {pytest = "8"}
""",
    "requirements-dev.txt": "left==1.0 \\\n  --hash=sha256:00\n-r base.txt\nright[a]>=2  # Why.\n",
    "tox.ini": "[testenv]\ndeps =\n  pytest>=8\n  py311: left\n",
    "setup.cfg": "[options.extras_require]\ntest = pytest\n[tool:pytest]\naddopts = -q\n",
    ".python-version": "3.11.7\n",
    "pnpm-lock.yaml": "lockfileVersion: '6.0'\n",
    "yarn.lock": "__metadata:\n  version: 8\n",
    "uv.lock": "version = 1\n",
    "go.mod": "module example.com/own\n\nrequire (\n\texample.com/left v1.2.3 // indirect\n)\n",
}
TESTS = dict.fromkeys(["test_a.py", "a.test.js", "a_test.go"], "")
SHELL = ("$(id)", ";", "'", "&&", "\\ud800", "(" * 400, "[" * 400)


@pytest.mark.parametrize("name", MANIFESTS)
@given(st.data())
def test_a_spoilt_manifest_gives_commands_that_a_shell_can_read_and_a_store_can_keep(name, data):
    spoilt = damaged(st.just(MANIFESTS[name]), SHELL)
    if name == "package.json":
        spoilt |= misshapen(st.just(PACKAGE), SHELL).map(json.dumps)
    tree = TextTree(TESTS | {name: data.draw(spoilt)})
    declared = installers.dependencies(tree, [name])
    commands = [runner.command(Path("report")) for runner in runners_of(tree)]
    for language in ("Python", "JavaScript", "Go"):
        installer = installers.installer_for(language, "", tree)
        own = sorted(each.requirement for each in declared if each.language == language)
        assert shlex.split(installer.add(["first", *own]))[-len(own) - 1 :] == ["first", *own]
        commands += installer.commands(with_dev=True)
    assert all(map(shlex.split, commands))
    canonical([commands, sorted(declared), package_in(tree, "").checks()])
    assert guarded(tree, tree, [name]) == []
    assert guarded(TextTree(MANIFESTS), tree, [name]) in ([], [name])


MODULES = st.sampled_from(
    [
        'import a, { b as c } from "./b";\nexport * from "./b";\nexport const { d, e: [f] } = a;\n',
        'const { b } = require("./b.js");\nmodule.exports = { b, c() {} };\nexports.d = 1;\n',
        'export default class A {}\nexport type { b } from "./b";\nimport * as e from "../e";\n',
    ]
)


@given(st.sampled_from(["js", "ts"]), MODULES, damaged(MODULES, ["./", "..", "/"]), st.booleans())
async def test_the_faults_of_a_damaged_module_are_on_its_lines(ending, old, new, is_imported):
    texts = dict(zip("ba" if is_imported else "ab", [new, old], strict=True))
    files = [
        SourceFile(f"{name}.{ending}", passages_between(old, text), text)
        for name, text in texts.items()
    ]
    faults, _ = await check_imports(versions_of(Change(tuple(files))), "en")
    assert all(1 <= fault.line <= texts[fault.path[0]].count("\n") + 1 for fault in faults)


@given(st.dictionaries(st.integers(0, 2047), st.integers(0, 255), max_size=3), st.booleans())
def test_a_damaged_archive_is_refused_or_packed(changes, is_cut):
    with tarfile.open(fileobj=(plain := io.BytesIO()), mode="w") as archive:
        (member := tarfile.TarInfo("top/中.py")).size = 6
        archive.addfile(member, io.BytesIO(b"a = 1\n"))
    data = gzip.compress(bytes(changes.get(at, byte) for at, byte in enumerate(plain.getvalue())))
    with suppress(UsageError):
        assert canonical(_downloaded(Change(), [data[:60] if is_cut else data], None))
