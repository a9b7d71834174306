"""Finding a project's test runner, running it, and reading its results."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from stretto.workspace.runners import GoTest, Jest, NodeTest, Pytest, Vitest, runner_for, runners_of
from stretto.workspace.tree import TextTree

RECORDED = Path(__file__).with_name("reports")
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")
needs_go = pytest.mark.skipif(not shutil.which("go"), reason="needs Go")


def package(**fields):
    return json.dumps(fields)


def run(folder, files, path, chosen=(), named=""):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    runner, report = runner_for(path, TextTree(files)), folder / "the report"
    if isinstance(runner, Pytest):
        runner = replace(runner, python=sys.executable)
    subprocess.run(runner.command(report, chosen, named=named), shell=True, cwd=folder)
    return {result.name: result for result in runner.read(report.read_bytes(), folder)}


def states(results):
    return {name: (result.state, result.file) for name, result in results.items()}


MONOREPO = TextTree(
    {
        "package.json": package(devDependencies={"jest": "29"}),
        "packages/plain/package.json": package(name="plain"),
        "packages/plain/a.test.js": "",
        "packages/plain/own.test.js": "const test = require('node:test');",
        "packages/plain/z.test.js": "",
        "packages/web/package.json": package(scripts={"test": "tsc && vitest run"}),
        "packages/web/src/a.spec.tsx": "",
        "packages/cli/package.json": package(scripts={"test:unit": "node --test"}),
        "packages/cli/test/a.js": "",
        "packages/set/vitest.config.mts": "export default {}",
        "packages/broken/package.json": "[",
        "services/api/go.mod": "module example.com/api",
        "services/api/db/a_test.go": "",
        "services/api/testdata/go.mod": "module other",
        "services/api/testdata/a_test.go": "",
        "tools/pyproject.toml": "",
        "tools/tests/test_a.py": "",
    }
)


@pytest.mark.parametrize(
    ("path", "kind", "folder"),
    [
        ("packages/plain/a.test.js", Jest, ""),
        ("packages/plain/own.test.js", NodeTest, "packages/plain"),
        ("packages/web/src/a.ts", Vitest, "packages/web"),
        ("packages/cli/lib/a.mjs", NodeTest, "packages/cli"),
        ("packages/set/a.ts", Vitest, "packages/set"),
        ("packages/broken/a.js", Jest, ""),
        ("services/api/db/a.go", GoTest, "services/api"),
        ("tools/src/a.py", Pytest, "tools"),
        ("a.py", Pytest, ""),
    ],
)
def test_a_file_has_the_runner_of_the_nearest_package_that_names_one(path, kind, folder):
    runner = runner_for(path, MONOREPO)
    assert (type(runner), runner.folder) == (kind, folder)


@pytest.mark.parametrize("path", ["a.rs", "a.go", "a.js"])
def test_no_runner_is_guessed(path):
    assert runner_for(path, TextTree({"package.json": package(scripts={"test": "mocha"})})) is None


def test_a_project_has_the_runners_of_its_own_test_files():
    assert [(runner.name, runner.folder) for runner in runners_of(MONOREPO)] == [
        ("node --test", "packages/cli"),
        ("Jest", ""),
        ("Vitest", "packages/web"),
        ("go test", "services/api"),
        ("pytest", "tools"),
    ]


@pytest.mark.parametrize(
    ("test", "started"),
    [
        (
            "jest -c unit.js && jest -c integration.js",
            ["jest -c unit.js", "jest -c integration.js"],
        ),
        ("npm run test:unit", ["jest -c unit.js"]),
        ("npm run test:unit -- --ci && node --test", ["jest -c unit.js --ci", "node --test"]),
        ("jest --clearCache && jest -c unit.js", ["jest -c unit.js"]),
        ("jest a && jest b", ["jest a"]),
    ],
)
def test_a_project_has_every_runner_that_npm_test_starts(test, started):
    scripts = {"test:e2e": "jest -c e2e.js", "test:unit": "jest -c unit.js", "test": test}
    tree = TextTree({"package.json": package(scripts=scripts), "a.test.js": ""})
    assert [runner.script for runner in runners_of(tree)] == started


def test_jest_keeps_the_settings_of_the_projects_script(tmp_path):
    script = "TZ=UTC node --experimental-vm-modules node_modules/jest/bin/jest.js -c a.json --watch"
    runner = runner_for("a.js", TextTree({"package.json": package(scripts={"test": script})}))
    (jest := tmp_path / "node_modules/jest/index.js").parent.mkdir(parents=True)
    shown = "[process.env.TZ, process.env.NODE_OPTIONS, ...process.argv.slice(2), ...options]"
    jest.write_text(f"exports.run = (options) => console.log({shown}.join('\\n'))")
    command = runner.command(tmp_path / "report", ["-$(a b).test.js"])
    words = subprocess.check_output(command, shell=True, cwd=tmp_path, text=True).splitlines()
    assert words[:4] == ["UTC", "--experimental-vm-modules", "-c", "a.json"]
    assert words[-2:] == ["--runTestsByPath", "./-$(a b).test.js"]
    assert "--watch" not in words


def test_a_pattern_that_the_script_quotes_is_left_for_node_to_expand(tmp_path):
    script = """node --test --test-skip-pattern "slow" "test/**/*.js" '*.{js,mjs}' test/*/a.js"""
    runner = runner_for("a.js", TextTree({"package.json": package(scripts={"test": script})}))
    for name in ("node_modules/.bin/node", "test/unit/a.js"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
        (tmp_path / name).chmod(0o755)
    command = runner.command(tmp_path / "report")
    words = subprocess.check_output(command, shell=True, cwd=tmp_path, text=True).splitlines()
    assert words[3:] == ["test/**/*.js", "*.{js,mjs}", "test/unit/a.js"]


PYTHON = {
    "lib/pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-x'",
    "lib/src/sums.py": "def add(a, b): return a - b",
    "lib/tests/test_broken.py": "import absent",
    "lib/tests/test_sums.py": """
import datetime, unittest, pytest
from sums import add
class Sums(unittest.TestCase):
    def test_adds(self): self.assertEqual(add(1, 2), 3)
@pytest.mark.skip
def test_later(): pass
@pytest.mark.parametrize("now", [datetime.datetime.now().isoformat(), "2001-01-01 10:00:00"])
def test_at(now): pass
""",
}


def test_pytest_is_read_test_by_test_and_no_name_holds_the_time(tmp_path):
    results, file = run(tmp_path, PYTHON, "lib/src/sums.py"), "lib/tests/test_sums.py"
    assert states(results) == {
        "lib/tests.test_broken": ("not loaded", "lib/tests/test_broken.py"),
        "lib/tests.test_sums.Sums::test_adds": ("failed", file),
        "lib/tests.test_sums::test_later": ("skipped", file),
        "lib/tests.test_sums::test_at[…]": ("passed", file),
        "lib/tests.test_sums::test_at[…] #2": ("passed", file),
    }
    chosen = run(tmp_path, PYTHON, file, [file], named="adds")
    assert [result.message for result in chosen.values()] == ["AssertionError: -1 != 3"]


SUMS = """
describe('sums', () => {
  it('adds', () => assert.equal(1 - 2, 3));
  it('twice', () => {});
  it('twice', () => {});
  it.skip('later', () => {});
});
"""
JAVASCRIPT = {
    "test/broken.test.js": ("not loaded", "test/broken.test.js"),
    "test/sums.test.js::sums > adds": ("failed", "test/sums.test.js"),
    "test/sums.test.js::sums > twice": ("passed", "test/sums.test.js"),
    "test/sums.test.js::sums > twice #2": ("passed", "test/sums.test.js"),
    "test/sums.test.js::sums > later": ("skipped", "test/sums.test.js"),
}


@needs_node
def test_nodes_runner_is_read_test_by_test(tmp_path):
    imports = "const { describe, it } = require('node:test'), assert = require('assert');"
    files = {
        "package.json": package(scripts={"test": "node --test test/*.test.js"}),
        "test/helper.js": "throw new Error('not a test')",
        "test/empty.test.js": "",
        "test/broken.test.js": "require('./absent')",
        "test/sums.test.js": imports + SUMS,
    }
    results = run(tmp_path, files, "index.js")
    assert states(results) == JAVASCRIPT
    assert "-1 == 3" in results["test/sums.test.js::sums > adds"].message
    assert "Cannot find module './absent'" in results["test/broken.test.js"].detail
    assert list(run(tmp_path, files, "a.js", ["test/broken.test.js"])) == ["test/broken.test.js"]


@pytest.mark.parametrize(("kind", "report"), [(Jest, "jest-29.json"), (Vitest, "vitest-3.json")])
def test_a_report_of_jest_or_vitest_is_read_test_by_test(kind, report):
    """The reports are of the same tests as node's runner is given."""
    read = kind("", TextTree({})).read((RECORDED / report).read_bytes(), Path("/project"))
    results = {result.name: result for result in read}
    assert states(results) == JAVASCRIPT
    assert "-1" in results["test/sums.test.js::sums > adds"].detail
    assert "absent" in results["test/broken.test.js"].message


GO = {
    "api/go.mod": "module example.com/api\n\ngo 1.19\n",
    "api/broken/a_test.go": "package broken\nvar a int = absent\n",
    "api/exits_test.go": """package api
import ("os"; "testing")
func TestZExits(t *testing.T) { os.Exit(3) }
""",
    "api/a_test.go": """package api
import "testing"
func TestAdds(t *testing.T) {
    t.Run("zero", func(t *testing.T) {})
    t.Run("one", func(t *testing.T) { t.Error("got -1") })
}
func TestLater(t *testing.T) { t.Skip() }
""",
}
GO_STATES = {
    "example.com/api/broken": ("not loaded", "api/broken"),
    "example.com/api::TestAdds": ("failed", "api/a_test.go"),
    "example.com/api::TestAdds/zero": ("passed", "api/a_test.go"),
    "example.com/api::TestAdds/one": ("failed", "api/a_test.go"),
    "example.com/api::TestLater": ("skipped", "api/a_test.go"),
    "example.com/api::TestZExits": ("failed", "api/exits_test.go"),
}


@needs_go
def test_go_is_read_test_by_test(tmp_path):
    results = run(tmp_path, GO, "api/a.go")
    assert states(results) == GO_STATES
    assert results["example.com/api::TestAdds/one"].message == "a_test.go:5: got -1"
    assert "undefined: absent" in results["example.com/api/broken"].detail
    chosen = run(tmp_path, GO, "api/a.go", ["api/a_test.go"])
    assert {result.file for result in chosen.values()} == {"api/a_test.go"}


@pytest.mark.parametrize("kind", [Pytest, Jest, NodeTest, GoTest])
@pytest.mark.parametrize("report", [b"", b"\xff{", b"sh: not found", b'{"testResults": [1]}'])
def test_what_is_no_report_is_not_read_as_a_run_of_no_tests(kind, report):
    assert kind("", TextTree({})).read(report, Path("/project")) is None
