import pytest

LOOSE = "review:\n  rules:\n    severity: {security: off}\n"
RISKY = "eval(input())\n"
ANALYSER = """
from stretto.teams.review import Finding

def no_print(file):
    return [
        Finding(file=file.path, line=line, severity="high", category="readability", cwe=None,
                message="No prints.", quote="print(1)", suggestion="Log it.", evidence="analyser")
        for line in (1, 99)
    ]
"""


@pytest.fixture
def review(stretto, reviewer, folder):
    def run(settings, code, *options, encoding="utf-8"):
        (folder / "stretto.yaml").write_text(settings, encoding)
        (folder / "a.py").write_text(code)
        return stretto("review", "a.py", "--format", "json", *options)

    return run


def prompts_with(server, text):
    return [seen.text for seen in server.seen if text in seen.text]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_project_adds_to_one_agents_prompt_and_its_text_stays_text(review, server, encoding):
    note = "我们的查询都经过转义，不必报告 {{ code }} {% raw"
    review(f"review:\n  agents:\n    security:\n      add: {note}\n", "x = 1\n", encoding=encoding)
    [prompt] = prompts_with(server, note)
    assert "You review security." in prompt


def test_a_project_replaces_an_agents_instructions(review, server):
    review("review: {agents: {writer: {instructions: Be curt.}}}", RISKY)
    assert "You write the opening" not in prompts_with(server, "Be curt.")[0]


@pytest.mark.parametrize(
    ("rules", "severities"),
    [
        ("{}", ["critical"]),
        ("{Security: OFF}", []),
        ("{security: off, cwe-095: low}", ["low"]),
        ("{CWE-95: low, s307: medium}", ["medium"]),
    ],
)
def test_the_narrowest_rule_sets_a_severity(review, rules, severities):
    report = review(f"review: {{rules: {{severity: {rules}}}}}", RISKY).json
    assert [finding["severity"] for finding in report["findings"]] == severities


def test_rules_apply_to_the_specialists_findings_too(review):
    report = review("review: {rules: {severity: {logic: low}}}", "x = 1  # FLAG logic high\n").json
    assert (report["verdict"], report["findings"][0]["severity"]) == ("APPROVE", "low")


def test_a_project_sets_the_limits_and_the_pass_mark(review):
    settings = "review: {rules: {max_parameters: 1, pass_mark: 10}}"
    report = review(settings, "def f(a, b):\n    return a + b\n").json
    assert report["verdict"] == "REQUEST_CHANGES"
    assert "takes 2 parameters" in report["findings"][0]["message"]


@pytest.mark.parametrize("settings", ["# nothing yet\n", "review:\n  agents:\n  # rules: {}\n"])
def test_a_file_that_says_nothing_changes_nothing(review, settings):
    assert review(settings, RISKY).json["verdict"] == "REQUEST_CHANGES"


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (
            "review:\n  agents:\n    securty: {}\n",
            "line 3: review.agents.securty: unknown key. Did you mean 'security'?",
        ),
        (
            "review:\n  rules:\n    severity:\n      E999x: low\n",
            "line 4: review.rules.severity.E999x: this is no rule",
        ),
        ("review:\n  rules: {pass_mark: yes}\n", "line 2: review.rules.pass_mark"),
        ("review: {}\nreview: {}\n", "line 2: the key 'review' is a duplicate"),
        ("- review\n", "line 1: this must be a mapping"),
    ],
)
def test_a_mistake_names_its_line_and_key(review, settings, said):
    printed = review(settings, RISKY)
    assert (printed.code, printed.out) == (2, "")
    assert said in printed.err


def test_code_runs_only_from_a_file_that_the_user_names(review, folder):
    (folder / "checks.py").write_text(f"open('imported', 'w').close()\n{ANALYSER}")
    settings = "review: {analysers: ['checks.py:no_print']}"
    refused = review(settings, "print(1)\n")
    assert (refused.code, (folder / "imported").exists()) == (2, False)
    assert "--config" in refused.err
    report = review(settings, "print(1)\n", "--config", "stretto.yaml").json
    assert [(f["line"], f["message"]) for f in report["findings"]] == [(1, "No prints.")]


def test_an_agent_gets_a_model_only_from_a_file_that_the_user_names(review, server):
    settings = "review: {agents: {quality: {model: other}}}"
    assert (review(settings, "x = 1\n").code, server.seen) == (2, [])
    review(settings, "x = 1\n", "--config", "stretto.yaml")
    models = {("You review quality." in seen.text, seen.body["model"]) for seen in server.seen}
    assert models == {(True, "other"), (False, "stand-in")}


def test_the_repositorys_file_is_found_from_a_subfolder(stretto, reviewer, repository, monkeypatch):
    repository.commit({"stretto.yaml": LOOSE})
    repository.write("sub/a.py", RISKY)
    monkeypatch.chdir("sub")
    assert stretto("review").code == 0


def test_a_change_cannot_loosen_its_own_review(stretto, reviewer, repository):
    repository.commit({"a.py": "x = 1\n"})
    repository.git("switch", "--create", "feature")
    repository.commit({"a.py": RISKY, "stretto.yaml": LOOSE})
    repository.write("change.diff", repository.git("diff", "main"))
    for source in (["change.diff"], ["--base", "main"]):
        printed = stretto("review", *source)
        assert (printed.code, "part of this change" in printed.err) == (1, True)


def test_a_resume_keeps_the_runs_settings(review, stretto, reviewer, folder):
    reviewer.failing = {"quality"}
    assert review(LOOSE, RISKY, "--id", "r").code == 3
    reviewer.failing = set()
    assert "other settings" in review("review: {}", RISKY, "--id", "r").err
    assert stretto("resume", "r").code == 0
