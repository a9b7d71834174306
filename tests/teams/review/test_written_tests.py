"""The tests that the verifier writes under `--prove`."""

import json
import shutil
import venv

import pytest

import stretto
from stretto.sandbox import Limits
from stretto.teams.review import from_git, review_team
from stretto.teams.review.proof import Proving, written_tests
from stretto.teams.review.settings import Settings
from stretto.testing import ScriptedModel, call, fail
from tests.support.reviewer import script, verify

pytestmark = [
    pytest.mark.usefixtures("sandbox"),
    pytest.mark.skipif(not shutil.which("node"), reason="needs node"),
]

SOUND = "exports.add = (a, b) => a + b;\n"
BROKEN = "exports.add = (a, b) => a - b; // FLAG logic high\nexports.fresh = () => 1;\n"
WHY = "Its callers need a sum."


def written(body, module="./sums"):
    return (
        "const test = require('node:test'), assert = require('assert'), fs = require('fs');\n"
        f"const sums = require('{module}');\ntest('adds', () => {{ {body} }});\n"
    )


ADDS = written("assert.equal(sums.add(1, 2), 3)")


class Verifier:
    """Runs the tests in one turn, then confirms each claim with the first."""

    def __init__(self, tests, **ruling):
        self.tests, self.told, self.is_down = tests, "", False
        self.ruling = {"test": "T1", "why_unintended": WHY} | ruling

    def __call__(self, request):
        if not (results := [m.text for m in request.messages if m.role == "tool"]):
            return [call("run_test", path=path, code=code) for path, code in self.tests.items()]
        self.told = "\n".join(results)
        return fail("out of order") if self.is_down else verify(request.text, C1=self.ruling)


@pytest.fixture
def prove(repository):
    def run(verifier, others=None, path="sums.js", **proving):
        if not (repository.root / path).exists():
            repository.commit({path: SOUND, ".gitignore": "node_modules", **(others or {})})
            repository.write(path, BROKEN)
        team = review_team(Settings(), proving=Proving(folder=str(repository.root), **proving))
        model = ScriptedModel(script(verifier=verifier))
        return stretto.run(team, from_git(), model=model, id="r").output

    return run


def outcome(report):
    return [f.evidence for f in report.findings], [trial.outcome for trial in report.trials]


def test_a_test_that_passes_before_and_fails_after_is_a_proof_that_a_resume_keeps(
    prove, monkeypatch
):
    verifier = Verifier({"sums.test.js": ADDS})
    verifier.is_down = True
    assert outcome(prove(verifier)) == (["unconfirmed"], ["differs"])

    verifier.is_down = False
    monkeypatch.setattr(written_tests, "runner_for", None)  # Nothing may run again.
    report = prove(verifier)
    assert outcome(report) == (["reproduced"], ["reproduced"])
    (finding,) = report.findings
    assert (finding.proof.input, finding.proof.before) == (ADDS, "sums.test.js::adds passes")
    assert "-1 == 3" in finding.proof.after and finding.reason.endswith(WHY)


@pytest.mark.parametrize(
    ("ruling", "evidence"),
    [
        ({"why_unintended": " "}, "verified"),
        ({"test": "T2"}, "verified"),
        ({"verdict": "unsure"}, "unconfirmed"),
    ],
)
def test_a_difference_is_no_proof_until_the_verifier_shows_it_unintended(prove, ruling, evidence):
    report = prove(Verifier({"sums.test.js": ADDS}, **ruling))
    assert outcome(report) == ([evidence], ["differs"])


# The runs of a review share one folder, two above the project's.
FIRST_RUN_ONLY = "if (!fs.existsSync('../../ran')) { fs.writeFileSync('../../ran', ''); throw 1 }"


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("assert.equal(sums.fresh(), 2)", "It reproduces nothing"),
        ("if (sums.fresh) require('a-new-dependency')", "It reproduces nothing"),
        (FIRST_RUN_ONLY, "A second run gave another result"),
    ],
)
def test_new_code_a_missing_package_and_chance_prove_nothing(prove, body, told):
    report = prove(verifier := Verifier({"sums.test.js": written(body)}))
    assert outcome(report) == (["verified"], ["not run"]) and told in verifier.told


def test_the_sandboxs_timeout_is_no_failure(prove):
    verifier = Verifier({"sums.test.js": written("while (sums.fresh);")})
    report = prove(verifier, limits=Limits(seconds=1))
    assert outcome(report) == (["verified"], ["not run"])
    assert report.trials[0].detail == "the sandbox's limit on time"


def test_a_test_is_a_new_file_inside_the_project_and_their_number_is_bounded(prove, monkeypatch):
    monkeypatch.setattr(written_tests, "MAX_TESTS", 2)
    refused = ["sums.js", "SUMS.js", "sums.js/a.js", "../a.js", "/a.js", "node_modules/a.js"]
    verifier = Verifier(dict.fromkeys([*refused, "a.rs", "b.rs", "c.rs"], ADDS))
    report = prove(verifier)
    assert verifier.told.count("the project has a file there") == 3
    assert verifier.told.count("give a path inside the project") == 3
    assert verifier.told.count("at most 2 tests") == 1
    no_runner = "no test runner of this project was found for it"
    assert [trial.detail for trial in report.trials] == [no_runner] * 2


def test_installed_packages_are_read_only_and_a_monorepos_own_are_the_version_tested(
    prove, repository
):
    repository.write("node_modules/three/index.js", "module.exports = 3;")
    (link := repository.root / "node_modules/@own/sums").parent.mkdir()
    link.symlink_to("../../packages/sums")
    body = """assert.throws(() => fs.writeFileSync(require.resolve('three'), ''));
        assert.equal(sums.add(1, 2), require('three'))"""
    verifier = Verifier({"a.test.js": written(body, "@own/sums")})
    assert outcome(prove(verifier, path="packages/sums/index.js"))[0] == ["reproduced"]


def test_node_modules_is_not_used_if_it_is_a_link(prove, repository, tmp_path_factory):
    ((elsewhere := tmp_path_factory.mktemp("private")) / "three.js").touch()
    (repository.root / "node_modules").symlink_to(elsewhere)
    report = prove(verifier := Verifier({"a.test.js": written("", "three")}))
    assert "Cannot find module 'three'" in verifier.told
    assert report.trials[0].detail == "it cannot be loaded: Error: Cannot find module 'three'"


def test_a_test_shows_the_verifier_no_secret(prove):
    secret = "u8Zq3Lk9Xw2Vb7Nm"
    others = {"settings.json": json.dumps({"password": secret}), ".env": "A=1"}
    body = "throw Error(`${require('./settings.json').password} ${fs.existsSync('.env')}`)"
    prove(verifier := Verifier({"a.test.js": written(body)}), others)
    assert " false" in verifier.told and secret not in verifier.told


def test_python_is_tested_with_pytest_in_the_users_environment(prove, repository, tmp_path_factory):
    venv.create(environment := tmp_path_factory.mktemp("environment"), symlinks=True)
    next(environment.glob("lib/*/site-packages")).joinpath("only_here.py").touch()
    repository.commit({"sums.js": SOUND, "src/sums/sign.txt": "+", "src/sums/__init__.py": ""})
    repository.write("sums.js", BROKEN)
    repository.write("src/sums/sign.txt", "-")
    code = (
        "import only_here, sums\ndef test_sign():\n"
        "    assert open(sums.__path__[0] + '/sign.txt').read() == '+'\n"
    )
    report = prove(Verifier({"tests/test_a.py": code}), python=str(environment / "bin/python"))
    assert report.findings[0].proof.after.startswith("tests/test_a.py::test_sign fails: Assert")


def test_without_prove_the_verifier_can_run_nothing(repository):
    repository.commit({"sums.js": SOUND})
    repository.write("sums.js", BROKEN)
    model = ScriptedModel(script())
    stretto.run(review_team(Settings()), from_git(), model=model)
    (request,) = (request for request in model.requests if request.agent == "verifier")
    assert "run_test" not in repr(request) and "why_unintended" not in repr(request)


def test_the_plugins_of_strettos_own_python_are_not_loaded(prove):
    code = "def test_a(pytestconfig): assert not pytestconfig.pluginmanager.list_plugin_distinfo()"
    assert outcome(prove(Verifier({"test_a.py": code}))) == (["verified"], ["held"])
