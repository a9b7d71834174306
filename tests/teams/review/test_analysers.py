import pytest

import stretto
from stretto.teams.review.analysers import analysis
from stretto.teams.review.analysers.programs import reports_of
from stretto.teams.review.change import Passage, SourceFile
from stretto.teams.review.settings import Settings
from stretto.teams.review.sources.lines import passages_between

analyse = analysis(Settings().rules)


def findings_in(result):
    return [finding for each in result.output for finding in each.findings]


def found(source, path="a.py", passages=None):
    result = stretto.run(analyse, [SourceFile(path, passages or (Passage(1, source),), source)])
    assert result.status == "ok", result.problems
    return [(f.line, f.category, f.severity, f.cwe) for f in findings_in(result)]


def test_the_reviewed_project_cannot_configure_or_replace_an_analyser(folder):
    (folder / "ruff.toml").write_text('lint.ignore = ["ALL"]\nexclude = ["*"]\n')
    for name in ("ruff.py", "lizard.py"):
        (folder / name).write_text("open('ran', 'w')")
    assert found("# ruff: noqa\neval(input())  # noqa\n") == [(2, "security", "critical", "CWE-95")]
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("source", ["def broken(:\n    pass\n", "values = [1,\n"])
def test_a_syntax_error_is_one_critical_finding(source):
    assert found(source) == [(1, "logic", "critical", None)]


def test_lizard_measures_other_languages():
    branches = "".join(f"  if (x == {n}) {{ return {n}; }}\n" for n in range(20))
    source = f"// Picks.\nfunction pick(x) {{\n{branches}}}\n"
    assert found(source, "a.js") == [(2, "complexity", "medium", None)]


def test_a_diffs_findings_are_on_its_changed_lines():
    source = "eval(input())\nexec(input())\n"
    passage = Passage(1, source.rstrip(), " +")
    assert [line for line, *_ in found(source, passages=(passage,))] == [2]


@pytest.mark.parametrize(
    ("path", "source", "severities"),
    [
        ("a.py", "def f(seen=[]):\n    seen.append(1)\n", ["high"]),
        ("a.py", "def f(self, *, seen={}):\n    self.seen = seen\n", ["high"]),
        ("a.py", "def f(seen=[]):\n    return len(seen)\n", ["low"]),
        ("a.py", "import os\nos.system(input())\n", ["critical"]),
        ("a.py", "import os\nos.system('clear')\n", []),
        ("tests/test_a.py", "eval(input())\n", ["low"]),
        ("a.py", "get_ipython()\n", ["high"]),
        ("a.py", "get_ipython()  # noqa: F821\n", ["medium"]),
        ("__init__.py", "__all__ = ['lazy']\ndef __getattr__(name): ...\n", []),
        ("a.py", "END_TOKEN = 'end'\n", []),
        ("a.js", "function f(x) {" + "if (x) g();" * 40 + "}\n", []),
        ("a.js", "function f(x) {\n" + "if (x) g();\n" * 40 + "}\n", ["medium"]),
        ("a.test.js", "function f(x) {\n" + "if (x) g();\n" * 40 + "}\n", []),
    ],
)
def test_a_rule_counts_for_less_where_it_is_mostly_wrong(path, source, severities):
    assert [severity for _, _, severity, _ in found(source, path)] == severities


@pytest.mark.parametrize("name", ["S105", "ruff/S105"])
def test_a_rule_that_is_off_by_default_runs_once_the_settings_name_it(name):
    source, rules = "END_TOKEN = 'end'\n", Settings(rules={"severity": {name: "medium"}}).rules
    result = stretto.run(analysis(rules), [SourceFile("a.py", (Passage(1, source),), source)])
    assert [(f.rule, f.severity) for f in findings_in(result)] == [("ruff/S105", "medium")]


def test_a_method_that_was_complex_already_is_not_compared_with_its_namesake():
    branches = "".join(f"        if x == {n}:\n            return {n}\n" for n in range(20))
    method = "    def pick(self, x):\n"
    before = f"class A:\n{method}{branches}\n\nclass B:\n{method}        return x\n"
    after = before.replace("return 7", "return 70")
    assert found(after, passages=passages_between(before, after)) == []


def test_a_file_that_ruff_fails_on_costs_no_other_file_its_findings(monkeypatch):
    async def failing_on_one(*arguments, folder):
        if any("crash" in file.read_text() for file in folder.rglob("*.py")):
            raise stretto.StrettoError("ruff crashed")
        return await reports_of(*arguments, folder=folder)

    monkeypatch.setattr("stretto.teams.review.analysers.files.reports_of", failing_on_one)
    texts = {"a.py": "eval(input())\n", "b.py": "crash\n", "c/__init__.py": "\nexec(input())\n"}
    files = [SourceFile(path, (Passage(1, text),), text) for path, text in texts.items()]
    result = stretto.run(analyse, files)
    assert [(f.file, f.line) for f in findings_in(result)] == [("a.py", 1), ("c/__init__.py", 2)]
    assert [each.path for each in result.output if each.failures] == ["b.py"]
