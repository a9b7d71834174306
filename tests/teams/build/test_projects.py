"""A project is set up and tested as it is, with no options, and what is installed is kept."""

import json
import os
import subprocess
import sys
import time

import pytest

from stretto import Status
from stretto.sandbox.folders import READY, cached_folder, prune
from stretto.teams.build import Commands
from stretto.workspace.installers import dependencies, installer_for
from stretto.workspace.runners import package_in
from stretto.workspace.tree import TextTree
from tests.support.developers import DOUBLE, analysis, both, checks, create, edit, task

EXTRAS = "[build-system]\n[project]\nname='a'\n[project.optional-dependencies]\ntests=[]\ndev=[]"


@pytest.mark.parametrize(
    ("language", "files", "words"),
    [
        ("Python", {"pyproject.toml": EXTRAS}, "'--editable=.[tests]'"),
        ("Python", {"setup.py": "", "tox.ini": "[testenv]\ndeps=\n six"}, "--editable=. six"),
        ("Python", {"requirements/tests.txt": ""}, "--requirement=requirements/tests.txt"),
        ("Python", {"uv.lock": ""}, "uv sync --quiet --frozen"),
        ("Python", {"poetry.lock": ""}, "poetry install"),
        ("JavaScript", {"package-lock.json": ""}, "npm ci"),
        ("JavaScript", {"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "pnpm@8"),
        ("JavaScript", {"yarn.lock": ""}, "yarn install --frozen-lockfile"),
        ("JavaScript", {"yarn.lock": "__metadata:"}, "yarn install --immutable"),
        ("JavaScript", {"package.json": '{"packageManager": "pnpm@9.1.0+sha1.a"}'}, "pnpm@9.1.0)"),
    ],
)
def test_a_project_is_installed_by_its_own_tool_from_its_lock_file(language, files, words):
    assert words in " ".join(installer_for(language, "", TextTree(files)).commands(with_dev=False))


def test_a_package_from_an_address_is_not_approved_by_its_name():
    listed = {"a": "^1.2", "b": "user/repo", "c": "npm:other@1", "--force": "1"}
    tree = TextTree({"package.json": json.dumps({"dependencies": listed})})

    names = {each.name for each in dependencies(tree, tree.paths)}

    assert names == {"a", "b@user/repo", "c@npm:other@1"}


def test_the_rest_of_the_test_script_is_found_through_the_scripts_that_it_calls():
    scripts = {"test": "npm run unit && yarn types", "unit": "jest", "types": "tsd && tsc"}
    tree = TextTree({"package.json": json.dumps({"scripts": scripts})})

    assert package_in(tree, "").checks() == ["tsd", "tsc"]


def only(team, files):
    team.repository.git("rm", "-rq", ".")
    team.repository.commit(files)


def test_an_npm_project_needs_no_options_and_is_judged_test_by_test(team):
    test = 'require("node:test")("%s", () => require("assert").ok(%s))\n'
    package = {"name": "a", "scripts": {"test": "node --test"}}
    only(team, {"package.json": json.dumps(package), "old.test.js": test % ("old", "false")})
    doubles = test % ("new", 'require("./double")(3) == 6')

    report = team(
        analyst=[analysis(task(file="double.js"))],
        coder=[create("double.js", "module.exports = (n) => 2 * n\n")],
        tester=[{"path": "double.test.js", "content": doubles}],
    ).output

    assert report.passed and report.tests.failed_before == ("old.test.js::old",)


@pytest.mark.parametrize(("one", "had_runner"), [(1, False), (2, False), (2, True)])
def test_a_new_test_for_nodes_runner_does_not_displace_npm_test(team, one, had_runner):
    test = 'require("node:test")("it", () => require("assert").ok(%s))\n'
    files = {
        "package.json": json.dumps({"name": "a", "scripts": {"test": "node tests/run.js"}}),
        "one.js": "module.exports = 1\n",
        "tests/run.js": 'require("assert").equal(require("../one"), 1)\n',
    }
    only(team, files | ({"old.test.js": test % "true"} if had_runner else {}))
    double = create("double.js", "module.exports = (n) => 2 * n\n")

    report = team(
        analyst=[analysis(task(file="double.js"))],
        coder=[both(double, edit("one.js", "1", f"+{one}"))],
        tester=[{"path": "double.test.js", "content": test % 'require("./double")(3) == 6'}],
        rounds=0,
    ).output

    assert report.passed == (one == 1)
    assert report.passed or "2 == 1" in report.tasks[0].failures[0].detail


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"tests/conftest.py": "import absent", "tests/test_a.py": ""}, "'absent'"),
        ({"tests/test_a.py": "import absent"}, "a package is missing"),
        ({"src/main.rs": "fn main() {}"}, "--test-cmd"),
        ({"app/tests.py": "def test_a():\n    assert True"}, "app/tests.py has some"),
        ({"tool.py": "", "spec/a_spec.rb": "expect(1).to eq 1"}, "--test-cmd"),
        ({"a.py": "", "pyproject.toml": "[project]\nrequires-python='>=9'"}, "Python >=9"),
    ],
)
def test_tests_that_cannot_run_stop_the_build_before_any_model_call(team, files, cause):
    only(team, files)

    result = team(analyst=[], coder=[], tester=[])

    assert result.status is Status.FAILED and cause in result.problems[0].reason


def test_a_project_whose_test_file_is_an_empty_template_is_built(team):
    only(team, {"app/tests.py": "# Create your tests here.\n", "vendor/lib/tests.py": "assert 1"})

    assert team().output.passed


def test_what_is_installed_is_kept_and_tests_cannot_change_it(team, tmp_path):
    setup = "mkdir -p node_modules/a && echo $$-$(date +%N) > node_modules/a/stamp"
    commands = Commands(setup=setup, test="echo x > node_modules/a/stamp; exit 127")

    def stamps():
        team(commands=commands, analyst=[], coder=[], tester=[])
        return [path.read_text() for path in tmp_path.glob("cache/*/*/prepared/*/a/stamp")]

    (first,) = stamps()

    assert first != "x\n" and stamps() == [first]


def test_two_builds_never_share_a_folder_and_prune_spares_those_in_use():
    with cached_folder("key") as one, cached_folder("key") as other:
        (one / READY).touch()
        assert one != other and not {one, other} & {*prune(time.time() + 9, dry_run=True)}

    assert not other.exists() and one not in prune(time.time() - 60, dry_run=True)
    assert one in prune(time.time() + 9, dry_run=True)


def test_prune_removes_what_a_killed_build_leaves(tmp_path, store):
    (temp := tmp_path / "temp").mkdir()
    env = os.environ | {"TMPDIR": str(temp)}
    killed = """
import os
from stretto.sandbox.folders import cached_folder, scratch_folder
with scratch_folder() as one, cached_folder("key") as other:
    (one / "closed").mkdir(mode=0)
    os.kill(os.getpid(), 9)
"""
    subprocess.run([sys.executable, "-c", killed], env=env)
    assert len([*temp.iterdir(), *tmp_path.glob("cache/environments/*")]) == 2

    subprocess.run([sys.executable, "-m", "stretto", "prune"], env=env, check=True)

    assert not [*temp.iterdir(), *tmp_path.glob("cache/environments/*")]


def test_an_example_imports_from_the_package_that_holds_the_code(team):
    passes, lib = "def test_it():\n    pass\n", "packages/my-lib"
    others = {f"other/tests/test_{name}.py": passes for name in "bc"} | {"other/pytest.ini": ""}
    only(team, others | {f"{lib}/pytest.ini": "", f"{lib}/tests/test_a.py": passes})

    report = team(
        "Add double. double(3) == 6",
        analyst=[analysis(task(file=f"{lib}/src/mylib/text.py"))],
        coder=[create(f"{lib}/src/mylib/text.py", DOUBLE)],
        tester=[checks("double(1) == 2", module="mylib.text") | {"path": f"{lib}/test_new.py"}],
        rounds=0,
    ).output

    assert report.passed
    assert b"from mylib.text import" in team.delivered(f"{lib}/tests/test_double_examples.py")
