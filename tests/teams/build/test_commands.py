"""Set-up, dependencies, and projects that bring their own commands."""

import zipfile
from urllib.parse import urlsplit

import pytest

from stretto import Status
from stretto.teams.build import Commands
from tests.support.developers import DOUBLE, STANDS, analysis, both, create, edit, task

USES_TWICE = both(
    create("double.py", "from twice import twice as double\n\n__all__ = ['double']\n"),
    create("requirements.txt", "Twice==1.0\n"),
)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A folder of one package, and no other source."""
    (folder := tmp_path / "index").mkdir()
    with zipfile.ZipFile(folder / "twice-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("twice.py", "def twice(n):\n    return n + n\n")
        wheel.writestr(
            "twice-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: twice\nVersion: 1.0\n"
        )
        wheel.writestr("twice-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("twice-1.0.dist-info/RECORD", "")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    monkeypatch.setenv("PIP_NO_INDEX", "1")


def test_a_new_dependency_is_installed_once_a_person_approves(team, index):
    waiting = team(yes=False, coder=[USES_TWICE])
    assert "May twice be installed?" in waiting.questions[0].text

    report = team.answer(waiting, True).output

    assert report.passed and "Install the new dependency twice." in report.deployment_notes


def test_with_yes_a_new_dependency_is_refused_and_the_fixer_does_without(team, index):
    own = edit("double.py", USES_TWICE["edits"][0]["new"], DOUBLE) | {
        "delete": ["requirements.txt"]
    }

    report = team(coder=[USES_TWICE], fixer=[own]).output

    assert "--allow twice" in team.asked("fixer")[0]
    assert report.passed and report.deployment_notes == ()


def test_an_approved_go_module_is_found_without_its_checksum(team, tmp_path, monkeypatch):
    (versions := tmp_path / "modules/cache/download/example.com/twice/@v").mkdir(parents=True)
    (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    (versions / "v1.0.0.mod").write_text("module example.com/twice\n")
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as module:
        module.writestr("example.com/twice@v1.0.0/twice.go", "package twice\n")
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "modules"))
    monkeypatch.setenv("GOPROXY", "off")
    monkeypatch.setenv("GONOSUMDB", "example.com")
    team.repository.commit({"go.mod": "module a\n\ngo 1.19\n", "a.go": "package a\n"})
    code = create("double.go", 'package a\n\nimport _ "example.com/twice"\n')
    required = edit("go.mod", "1.19\n", "1.19\n\nrequire example.com/twice v1.0.0\n")

    report = team(
        commands=Commands(test="go list -deps ."),  # It needs the checksum, and compiles nothing.
        allow=("example.com/twice",),
        analyst=[analysis(task(file="double.go"))],
        coder=[both(code, required)],
        tester=[{"path": "double_test.go", "content": "package a\n"}],
        rounds=0,
    ).output

    assert (report.tasks[0].state, report.tasks[0].failures) == ("merged", ())


def shell(team, check="true", **given):
    """A project in shell script, whose test command writes no report."""
    team.repository.commit(
        {"Makefile": "test:\n\t@for t in tests/*.sh; do sh $$t || exit 1; done\n"}
    )
    team.repository.commit({"tests/old.sh": f"{check}\n"})
    usual = {
        "analyst": [analysis(task(file="double.sh"))],
        "coder": [create("double.sh", "echo $(($1 * 2))\n")],
        "tester": [{"path": "tests/double.sh", "content": 'test "$(sh double.sh 3)" = 6\n'}],
        "commands": Commands(test="make test"),
    }
    return team(**usual | given)


def test_another_language_works_through_its_commands(team, server):
    address = urlsplit(server.url).hostname, urlsplit(server.url).port
    reach = f'python -c "import socket; socket.create_connection({address})"'
    commands = Commands(
        setup=f"{reach} && test ! -e double.sh && echo ready > tool",
        lint="sed -i 's/  */ /g' *.sh || true",
        build="cp tool built",
        test=f"grep -q ready built && ! {reach} && make test",
    )
    coder = [create("double.sh", "echo   $(($1 * $1))\n")]
    tester = [{"path": "tests/double.sh", "content": 'test "$(sh double.sh 3)" = 6\n'}, STANDS]
    fixer = [edit("double.sh", "echo $(($1 * $1))", "echo  $(($1 * 2))")]

    report = shell(team, commands=commands, coder=coder, tester=tester, fixer=fixer).output

    assert report.passed and team.delivered("double.sh") == b"echo $(($1 * 2))\n"
    assert [change.file for change in report.changes] == ["double.sh", "tests/double.sh"]


def test_a_command_that_succeeds_without_the_code_has_tested_nothing(team):
    report = shell(team, commands=Commands(test="echo 5 passed")).output

    assert not report.passed and "No test is known" in report.open_problems[0]


@pytest.mark.parametrize("check", ["true", "echo 1 passed"])
def test_hollowing_out_the_test_command_is_no_pass(team, check):
    hollow = both(create("double.sh", "echo 0\n"), edit("Makefile", "sh $$t || exit 1", "true"))

    assert not shell(team, check, coder=[hollow], rounds=0).output.passed


@pytest.mark.parametrize(
    ("commands", "cause"),
    [
        (Commands(test="no-such-runner"), "--expose"),
        (Commands(setup="echo oops; false"), "oops"),
        (Commands(test="pytest && false"), "though no test does"),
    ],
)
def test_commands_that_cannot_work_stop_the_run_before_any_model_call(team, commands, cause):
    result = team(commands=commands, analyst=[], coder=[], tester=[])

    assert result.status is Status.FAILED and cause in result.problems[0].reason
