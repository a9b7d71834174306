"""YAML, and the files that are written in it: teams, settings, playbooks and cases."""

import json
import shutil
from pathlib import Path

import yaml
from hypothesis import given
from hypothesis import strategies as st

from stretto import step
from stretto.core import canonical
from stretto.documents.yaml_file import YamlFile
from stretto.evaluation.cases import read_cases, read_entries
from stretto.teamfile.load import compile_team
from stretto.teams.contract import load_playbook
from stretto.teams.contract.search import found, require_term, sentences
from stretto.teams.project import project_in
from stretto.teams.review import Change, SourceFile
from stretto.teams.review.sources.project import without_ignored
from tests.fuzz.inputs import AWKWARD, ROOT, damaged, json_values, misshapen, refusal_names, strung

SYNTAX = ("&a ", "*a", "<<: ", "? ", "- ", "|\n", "---\n", "...\n", "!!str ", "%YAML 1.1\n", "  ")
TEAM = """
budget: {seconds: 180, calls: 20}
models: {quick: {name: "openai:small"}}
agents:
  a: {instructions: Judge it., timeout_seconds: 25, max_concurrent_tasks: 3}
  b: {instructions: "Weigh {{ input }}.", output: {go: bool, why: str, tags: "list[str]"}}
flow:
  - parallel: [a, b]
  - race: [a, b]
  - dag: {a: {}, b: {needs: [input, a], optional: true}}
"""
SETTINGS = """
review:
  lang: zh
  ignore: [docs/, "*.gen.ts"]
  rules: {max_complexity: 20, severity: {CWE-89: critical, naming: "off"}}
  agents: {security: {add: Mind the tenants., timeout_seconds: 30}}
build: {agents: {coder: {instructions: Write little.}}}
"""
CASES = [
    {"id": "one", "input": "a", "expect": "a"},
    {"input": "b", "contains": ["b"], "data": {"n": 1}},
    {"name": 3, "input": "c", "status": "failed"},
]


def spoilt(*samples):
    """A few faults in the syntax of one of these YAML texts, or in its values."""
    values = st.sampled_from([yaml.load(text, yaml.CSafeLoader) for text in samples])
    words = ("a", "off", "input", "{{", "x.py:f", "!a", "a+", ".inf")
    written = misshapen(values, words).map(lambda value: yaml.dump(value, Dumper=yaml.CSafeDumper))
    return written | damaged(st.sampled_from(samples), SYNTAX)


def read_yaml(text):
    return YamlFile(Path("a.yaml"), "utf-8", data=text.encode())


WORDS = strung("a", "中", " ", ": ", " #", "\n", "'", '"', "-", "1", "null", "*", "\u2028", most=4)


@given(json_values(st.booleans() | st.integers() | WORDS, WORDS), st.booleans())
def test_what_is_written_as_yaml_is_read_back(value, in_brackets):
    text = yaml.safe_dump([value], allow_unicode=True, default_flow_style=in_brackets)
    assert read_yaml(text).value == read_yaml(json.dumps([value])).value == [value]


@given(damaged(st.sampled_from([TEAM, SETTINGS, "a: &a {b: 1}\nc: {<<: *a}\n"]), SYNTAX))
def test_damaged_yaml_is_refused_or_knows_the_line_of_each_key(text):
    with refusal_names("a.yaml", text):
        file = read_yaml(text)
        canonical(file.value)
        lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        for key in file.value if isinstance(file.value, dict) else ():
            assert not key.isalpha() or key in lines[file.line_of([key]) - 1]


@given(st.data())
def test_a_spoilt_team_file_is_refused_with_its_line_or_gives_a_team(tmp_path, data):
    source = data.draw(st.sampled_from(sorted(ROOT.glob("examples/teams/*/team.yaml"))))
    folder = tmp_path / source.parent.name
    if not folder.exists():
        shutil.copytree(source.parent, folder)
    text = data.draw(spoilt(TEAM, source.read_text("utf-8")))
    (folder / "team.yaml").write_text(text, "utf-8")
    with refusal_names("team.yaml", text):
        assert list(compile_team(folder / "team.yaml", starts_servers=False).flow.walk())


@given(spoilt(SETTINGS))
def test_spoilt_settings_are_refused_or_can_be_stored_and_used(text):
    with refusal_names("stretto.yaml", text):
        review = project_in(text.encode(), Path("stretto.yaml"), is_changed=False).review
        assert review == type(review).model_validate_json(canonical(review.model_dump()))
        assert not review.analysers and not any(agent.model for _, agent in review.agents)


@given(strung("*", "**", "/", "!", "[", "]", "\\", "a", "-", " ", "\n", "z", most=6))
def test_a_file_is_kept_or_listed_whatever_the_ignore_pattern(pattern):
    with refusal_names("ignore pattern"):
        change = without_ignored(Change((SourceFile("a/z", ()),)), [pattern])
        assert len(change.files) + len(change.unread) == 1


PLAYBOOK = """
topics:
  fees:
    title: {en: Fees, zh: 费用}
    search: [fee* + late|overdue, 违约金]
    question: Is there a late fee?
    severity: High
    why: It adds up.
    burdens: Who pays it?
    standard: {position: No late fee., wording: No fee is due., how: replace}
    missing: {severity: low, why: It is unclear., when: [pay]}
compliance:
  law: {title: Law, kind: requires, question: "Is one named?", severity: low, why: Disputes.}
"""


@given(spoilt(PLAYBOOK, PLAYBOOK, (ROOT / "examples/contracts/playbook.yaml").read_text("utf-8")))
def test_a_spoilt_playbook_is_refused_or_can_be_stored_and_searched_with(tmp_path, text):
    (path := tmp_path / "own.yaml").write_text(text, "utf-8")
    with refusal_names("own.yaml", text):
        playbook = load_playbook(path)
        assert playbook == type(playbook).model_validate_json(canonical(playbook))
        for check in playbook.topics.values():
            assert set(found(check.search, "A late fee.\n违约金")) <= {"A late fee.", "违约金"}


PHRASES = strung("fee", "late", "金", ". ", "No", "+", "|", *AWKWARD[:-1], most=6)


@given(PHRASES, PHRASES)
def test_a_search_term_is_refused_or_finds_only_whole_sentences(term, text):
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())
    try:
        require_term(term)
    except ValueError:
        return
    assert set(found([term], f"{text} {term}")) <= set(sentences(f"{text} {term}"))


@step
def echo(text: str) -> str:
    return text


def as_lines(cases):
    return "".join(json.dumps(case) + "\n" for case in cases)


@given(st.lists(json_values(), min_size=1, max_size=4), st.sampled_from([None, 0, 2]))
def test_each_case_is_found_on_its_line(tmp_path, values, indent):
    cases = [{"input": value} for value in values]
    text = as_lines(cases) if indent is None else json.dumps(cases, indent=indent)
    (path := tmp_path / "cases.json").write_text(text, "utf-8")
    entries = read_entries(path, None)
    assert [entry.value for entry in entries] == cases
    for entry in entries:
        rest = "".join(text.split("\n")[entry.line_of(()) - 1 :]).lstrip()
        assert json.JSONDecoder().raw_decode(rest)[0] == entry.value


@given(
    st.tuples(st.just("cases.yaml"), spoilt(yaml.dump(CASES)))
    | st.tuples(st.just("cases.json"), misshapen(st.just(CASES), ["\ud800"]).map(json.dumps))
    | st.tuples(st.just("cases.jsonl"), damaged(st.just(as_lines(CASES))))
)
def test_spoilt_cases_are_refused_with_their_line_or_can_be_run(tmp_path, file):
    name, text = file
    (tmp_path / name).write_text(text, "utf-8")
    with refusal_names(name, text):
        cases = read_cases(tmp_path / name, echo, encoding=None, scored=False)
        assert len({case.id for case in cases}) == len(cases) > 0
        assert all(isinstance(case.input, str) for case in cases)
