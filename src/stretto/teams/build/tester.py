"""The tester: writes tests from the acceptance criteria, and never sees the implementation."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from pydantic import BaseModel, Field

from stretto.documents.examples import Case, case_of, is_exception
from stretto.teams.build.briefing import Brief, Role, prompt_budget
from stretto.teams.build.digest import listing
from stretto.teams.build.report import Failure, Task
from stretto.teams.build.toolbox import Toolbox
from stretto.workspace.edits import (
    InvalidEdit,
    checked_content,
    is_module,
    is_test,
    module_of,
    writable,
)
from stretto.workspace.guarded import configures_tests
from stretto.workspace.history import cut
from stretto.workspace.results import TestResult, shortened
from stretto.workspace.runners import python_package_of
from stretto.workspace.snapshot import Files, Snapshot
from stretto.workspace.tree import Tree

_SMALL_MODEL_CASES = 3
_MAX_SYMPTOM_CHARACTERS = 1500


class TestFile(BaseModel):
    path: str
    content: str = Field(min_length=1)


class TestFileOrPath(BaseModel):
    path: str
    content: str = Field("", description="leave it out if the file is in your copy")


class WrittenCase(BaseModel):
    call: str = Field(max_length=160)
    returns: str = Field(max_length=160)


class WrittenCases(BaseModel):
    tests: list[WrittenCase] = Field(min_length=1, max_length=_SMALL_MODEL_CASES)


class Concession(BaseModel):
    reasoning: str
    wrong: list[str]


@dataclass(frozen=True)
class Tests:
    files: Files = field(default_factory=dict)
    cases: dict[str, Case] = field(default_factory=dict)
    """If code made the file from a small model's cases, those, by the names of their tests."""
    quoted: tuple[Case, ...] = ()
    """Examples that the requirement gives in prose, which the tester has only put into code."""


@dataclass(frozen=True)
class Tester:
    role: Role
    task: Task
    brief: Brief
    toolbox: Toolbox
    project: Snapshot
    """As it was before the task."""
    defined_in: Mapping[str, str]
    collected: Collection[TestResult]
    """The tests that the project's command runs."""

    async def write(self, examples: Collection[Case]) -> Tests:
        if not self.task.writes_code:
            return Tests()
        if not (self.role.profile.small and self.task.defines and is_module(self.task.files[0])):
            return await self._write_file(self.brief, "tester", {})
        agent = self.role.agent(
            "cases",
            WrittenCases,
            "new_cases" if examples else "copied_cases",
            temperature=0,
            max_tokens=600,
        )
        written: WrittenCases = await agent(
            replace(self.brief, target=", ".join(self.task.defines))
        )
        # Where the user has given the answer, the tester's is not needed, and may contradict it.
        answered = {example.call for example in examples}
        cases = {
            case.call: case
            for each in written.tests
            if (case := case_of(each.call, each.returns) or case_of(each.call, repr(each.returns)))
            if case.runs_with(self.defined_in) and case.names & {*self.task.defines}
            if case.call not in answered
        }
        quoted = tuple(case for case in cases.values() if case.is_quoted_in(self.brief.requirement))
        own = (case for case in cases.values() if case not in quoted)
        tests = self._from_cases({f"test_case_{n}": case for n, case in enumerate(own, 1)})
        return replace(tests, quoted=quoted)

    async def concede(self, tests: Tests, failures: Collection[Failure]) -> set[str]:
        """The failing tests that it finds wrong, on reading them again."""
        return await self.judge(self.role, "recheck", tests, failures)

    async def judge(
        self, role: Role, job: str, tests: Tests, failures: Collection[Failure], *objections: str
    ) -> set[str]:
        """The failures that `role` blames on the tests. It does not see the implementation."""
        material = "\n".join([self._failure_summary(tests, failures), *objections])
        tools = self.toolbox.tools(self.toolbox.copy_of(self.project.plus(tests.files)))
        agent = role.agent(job, Concession, temperature=0, tools=tools)
        ruling: Concession = await agent(replace(self.brief, material=material))
        wrong, is_broken = set(map(_short, ruling.wrong)), tests.files.keys() & {*ruling.wrong}
        return {failure.name for failure in failures if is_broken or _short(failure.name) in wrong}

    async def withdraw(self, tests: Tests, overruled: Collection[Failure]) -> Tests:
        if not tests.cases:
            brief = replace(self.brief, material=self._failure_summary(tests, overruled))
            return await self._write_file(brief, "retest", tests.files)
        names = {_short(failure.name) for failure in overruled}
        if not names <= tests.cases.keys():  # The file failed as a whole.
            return Tests()
        return self._from_cases({n: case for n, case in tests.cases.items() if n not in names})

    def new_path(self, ending: str = "") -> str:
        """For a file beside the project's other Python tests, where its command will find it."""
        tests = [PurePosixPath(p) for p in self.project.paths if is_module(p) and is_test(p)]
        run = {PurePosixPath(test.file).name for test in self.collected}
        peers = [t for t in tests if t.name in run] or [t for t in tests if t.name != "conftest.py"]
        task = self.task
        package = python_package_of(task.files[0], self.project)
        peers = [test for test in peers if test.is_relative_to(package)] or peers
        folders = Counter(test.parent for test in peers).most_common(1)
        folder = folders[0][0] if folders else PurePosixPath(package, "tests")
        subject = task.defines[0] if task.defines else PurePosixPath(task.files[0]).stem
        # pytest cannot load two files of one name, even from different folders.
        stem = "test_" + re.sub(r"\W", "_", subject.lower()).strip("_") + ending
        taken = {test.stem for test in tests}
        names = (f"{stem}_{number}" if number > 1 else stem for number in range(1, len(taken) + 2))
        return str(folder / f"{next(name for name in names if name not in taken)}.py")

    def moved_aside(self, tests: Tests, draft: Files) -> Tests:
        """Under another name, if the draft or a task that merged first has taken theirs."""
        files: Files = {}
        for path, text in tests.files.items():
            file, number = PurePosixPath(path), 1
            stem, _, ending = file.name.partition(".")
            while self.project.plus(draft).has(path):
                number += 1
                name = f"{stem}_{number}" if stem.startswith("test") else f"v{number}_{stem}"
                path = str(file.with_name(f"{name}.{ending}"))
            files[path] = text
        return replace(tests, files=files)

    def _from_cases(self, cases: dict[str, Case]) -> Tests:
        if not cases:
            return Tests()
        return Tests({self.new_path(): as_tests(cases, self.defined_in, self.project)}, cases)

    async def _write_file(self, brief: Brief, job: str, earlier: Files) -> Tests:
        """`earlier` has the file that is to be written again, if any."""
        path = next(iter(earlier), "")
        copy = self.toolbox.copy_of(self.project.plus(earlier), self.project, self._is_free)

        def checked(file: TestFile | TestFileOrPath) -> Files:
            name = path or writable(file.path, self.project)
            if not (content := file.content or copy.text(name)):
                raise InvalidEdit(f"{name} is not in your copy. Give its content")
            if not self._is_free(name):
                raise InvalidEdit(f"{name} is taken, or is not named as a test. Choose a new name")
            if configures_tests(name, content):
                raise InvalidEdit(f"{name} would change how the other tests run")
            return {name: checked_content(name, content, self.project)}

        if self.role.profile.small:
            agent = self.role.agent(job, TestFile, temperature=0)
        else:
            tools = self.toolbox.tools(copy)
            agent = self.role.agent(job, TestFileOrPath, temperature=0, tools=tools)
        suggested = self.new_path() if is_module(self.task.files[0]) else ""
        file = await agent.check(checked, reask=True)(replace(brief, target=path or suggested))
        return Tests(checked(file))

    def _is_free(self, path: str) -> bool:
        return is_test(path) and not (self.project.has(path) or path in self.task.files)

    def _failure_summary(self, tests: Tests, failures: Collection[Failure]) -> str:
        room = prompt_budget(self.role.profile)
        files = [listing(path, text or "", room) for path, text in tests.files.items()]
        failed = "\n".join(f"- {failure.name}: {_symptom(failure, tests)}" for failure in failures)
        return "\n".join([*files, cut(self.toolbox.masker.prose(failed), room)])


def as_tests(cases: Mapping[str, Case], defined_in: Mapping[str, str], project: Tree) -> str:
    """A pytest file, with a function for each case under its name."""
    needed = sorted({name for case in cases.values() for name in case.names if name in defined_in})
    imports = [f"from {module_of(defined_in[name], project)} import {name}" for name in needed]
    tests = [_test(name, case) for name, case in cases.items()]
    header = ["import pytest", ""] if any("pytest." in test for test in tests) else []
    return "\n\n\n".join(["\n".join([*header, *imports]), *tests]) + "\n"


def _symptom(failure: Failure, tests: Tests) -> str:
    """Without Python's traceback, which would show the implementation. Others quote no source."""
    if not any(map(is_module, tests.files)):
        return shortened(failure.detail, _MAX_SYMPTOM_CHARACTERS)
    errors = "\n".join(re.findall(r"(?m)^E   (.*)", failure.detail))
    return shortened(errors or failure.message, _MAX_SYMPTOM_CHARACTERS)


def _short(name: str) -> str:
    return name.rpartition("::")[2]


def _test(name: str, case: Case) -> str:
    if is_exception(case.expected):
        check = [f"with pytest.raises({case.expected}):", f"    {case.call}"]
    elif _is_approximate(ast.literal_eval(case.expected)):
        check = [f"assert {case.call} == pytest.approx({case.expected})"]
    elif case.expected in ("True", "False", "None"):
        check = [f"assert {case.call} is {case.expected}"]
    else:
        check = [f"assert {case.call} == {case.expected}"]
    lines = [line for statement in case.setup for line in statement.split("\n")]
    return "\n    ".join([f"def {name}():", *lines, *check])


def _is_approximate(value: object) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    kinds = set(map(type, items))
    return float in kinds and kinds <= {int, float}
