"""A project's test runners: which one tests a file, its command, and its results.

They are found by reading the project's files. Nothing is run here.
"""

import posixpath
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.resources import files as package_files
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import ClassVar, Literal
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError

from stretto.workspace.results import TestResult, read_go, read_jest, read_junit, read_node
from stretto.workspace.tree import Tree

Language = Literal["Python", "JavaScript", "Go"]

_PYTHON_MANIFESTS = ("pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py")
_TYPESCRIPT = (".ts", ".mts", ".cts", ".tsx")
_JAVASCRIPT = (".js", ".mjs", ".cjs", ".jsx", *_TYPESCRIPT)
_TEST_FILE = re.compile(
    r"(^|/)test_[^/]*\.py$|_test\.(py|go)$|([.\-_](test|spec)|(^|/)(test|__tests__)/.*)\.[cm]?[jt]sx?$"
)
_MAY_HOLD_PYTHON_TESTS = re.compile(
    r"(^|/)(tests?/(?!(.*/)?conftest).*|test[^/]*|[^/]*_tests?)\.py$"
)
_PYTHON_TEST = re.compile(r"^(class Test|class \w+\(.*TestCase|(async )?def test)", re.MULTILINE)
NOT_ITS_OWN = re.compile(r"(^|/)(node_modules|vendor|testdata|fixtures|__fixtures__)/")
_ASIDE = re.compile(r"(^|/)(examples?|samples?|docs?|benchmarks?|templates?)(/|$)")
_RUNS_A_SCRIPT = re.compile(
    r"(?:npm|pnpm|yarn)(?: run(?:-script)?)?(?: -s| --silent)? ([\w:.-]+)(?: --( .*))?"
)
_KNOWN_RUNNER = re.compile(r"\b(jest|vitest)\b| --test\b")
_GO_TEST = re.compile(r"^func ((?:Test|Example|Fuzz)\w*)\(", re.MULTILINE)
_GO_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# Tests may run in Jest's own process, and must not find Stretto's options in `process.argv`.
_START_JEST = (
    'process.env.NODE_ENV = process.env.NODE_ENV || "test"; '
    'require(require.resolve("jest", {paths: [process.cwd()]})).run(process.argv.splice(2))'
)
_NODE_OPTIONS = ("--import", "--require", "-r", "--loader", "--conditions")
_NODE_TEST_OPTIONS = """
    --test-reporter --test-reporter-destination --test-concurrency --test-timeout
    --test-name-pattern --test-skip-pattern --test-coverage-include --test-coverage-exclude
    """.split()
_PATTERN = re.compile(r"[\w.*{][\w.*/{},?!@+()|\[\]-]*")


@dataclass(frozen=True)
class Runner(ABC):
    """Paths that it takes and gives start at the project's root."""

    name: ClassVar[str]
    language: ClassVar[Language]
    folder: str
    """The package that it runs in. Empty for the project's root."""
    tree: Tree = field(compare=False, repr=False)

    def command(self, report: Path, files: Sequence[str] = (), *, named: str = "") -> str:
        """A shell line, to run at the project's root, that writes `report` for `read`.

        It runs the tests in `files`, or else all. With `named`, only those whose name has that.
        """
        inside = [f"./{posixpath.relpath(f'/{file}', f'/{self.folder}')}" for file in files]
        return f"cd {shlex.quote(f'./{self.folder}')} && {self._command(report, inside, named)}"

    def holds(self, other: "Runner") -> bool:
        """Whether its own run takes in the other's tests."""
        return self == other

    def overlooked(self, results: Sequence[TestResult]) -> list[str]:
        """The files with tests that are not among the `results` of its whole run. It blocks."""
        return []

    @abstractmethod
    def read(self, report: bytes, root: Path) -> list[TestResult] | None:
        """None if this is no report, as when the runner did not start. `root` is where it ran."""

    @abstractmethod
    def _command(self, report: Path, files: list[str], named: str) -> str: ...


@dataclass(frozen=True)
class Pytest(Runner):
    """It runs tests that were written for unittest too."""

    name = "pytest"
    language = "Python"
    python: str = "python"

    def holds(self, other: Runner) -> bool:
        return isinstance(other, Pytest) and PurePosixPath(other.folder).is_relative_to(self.folder)

    def overlooked(self, results: Sequence[TestResult]) -> list[str]:
        """Pytest knows fewer names than unittest, and `testpaths` may leave out an inner package.

        Any other file that it leaves out is one that the project has chosen not to run.
        """
        found = {result.file for result in results}

        def is_overlooked(path: str) -> bool:
            if path in found or NOT_ITS_OWN.search(path) or _ASIDE.search(path):
                return False
            own = Pytest(python_package_of(path, self.tree), self.tree)
            is_chosen = _TEST_FILE.search(path) and own.folder == self.folder
            return self.holds(own) and not is_chosen

        paths = filter(is_overlooked, filter(_MAY_HOLD_PYTHON_TESTS.search, self.tree.paths))
        texts = self.tree.texts(paths)
        return [path for path, text in texts if "def test" in text and _PYTHON_TEST.search(text)]

    @staticmethod
    def options(report: Path) -> list[str]:
        """Every test runs and is reported, whatever the project's own options say."""
        every = "--continue-on-collection-errors --maxfail=0 -o junit_family=xunit1 --color=no"
        return [f"--junitxml={report}", *every.split()]

    def _command(self, report: Path, files: list[str], named: str) -> str:
        words = [self.python, "-m", "pytest", "--rootdir=.", *self.options(report)]
        words += ["-k", named] if named else []
        # Ahead of any installed copy of the project.
        path = 'PYTHONPATH="$PWD:$PWD/src${PYTHONPATH:+:$PYTHONPATH}"'
        return f"{path} PYTHONHASHSEED=0 {shlex.join([*words, *files])}"

    def read(self, report: bytes, root: Path) -> list[TestResult] | None:
        results, place = read_junit(report), posixpath.join(self.folder, "")
        return results and [replace(r, name=place + r.name, file=place + r.file) for r in results]


@dataclass(frozen=True)
class _JavaScriptRunner(Runner):
    language = "JavaScript"
    script: str = ""
    """The command with which the package's own script starts this runner."""

    @property
    def _words(self) -> list[str]:
        return shlex.split(self.script)

    def _line(self, *words: str) -> str:
        """With the script's variables, and the programs that `npm run` would find."""
        depth = len(PurePosixPath(self.folder).parts)
        path = "".join(f"$PWD/{'../' * up}node_modules/.bin:" for up in range(depth + 1))
        variables = filter(_ASSIGNMENT.match, self._words)
        return f'PATH="{path}$PATH" env {shlex.join([*variables, *words])}'

    def _options(self, *names: str) -> Iterator[str]:
        """The script's options of these names, with their values."""
        for word, following in pairwise([*self._words, ""]):
            if word in names:
                yield from (word, following)
            elif word.partition("=")[0] in names:
                yield word

    @property
    def _experiments(self) -> list[str]:
        return [word for word in self._words if word.startswith("--experimental-")]


class Jest(_JavaScriptRunner):
    name = "Jest"

    def _command(self, report: Path, files: list[str], named: str) -> str:
        node = [f"NODE_OPTIONS={' '.join(self._experiments)}"] if self._experiments else []
        start = f"{report}.cjs"
        words = [
            *node,
            "node",
            start,
            *self._options("--config", "-c", "--env"),
            "--ci",
            "--bail=0",
        ]
        words += ["--coverage=false", "--watchman=false", "--json", f"--outputFile={report}"]
        words += [f"--testNamePattern={_literal(named)}"] if named else []
        line = self._line(*words, *(["--runTestsByPath", *files] if files else []))
        return f"echo {shlex.quote(_START_JEST)} >{shlex.quote(start)} && {line}"

    def read(self, report: bytes, root: Path) -> list[TestResult] | None:
        return read_jest(report, str(root))


class Vitest(_JavaScriptRunner):
    name = "Vitest"

    def _command(self, report: Path, files: list[str], named: str) -> str:
        words = ["vitest", "run", *self._options("--config", "-c", "--environment"), "--bail=0"]
        words += ["--coverage.enabled=false", "--reporter=json", f"--outputFile={report}"]
        words += [f"--testNamePattern={_literal(named)}"] if named else []
        return self._line(*words, *files)

    def read(self, report: bytes, root: Path) -> list[TestResult] | None:
        return read_jest(report, str(root))


class NodeTest(_JavaScriptRunner):
    name = "node --test"

    def _command(self, report: Path, files: list[str], named: str) -> str:
        source = (package_files(__package__) / "node_reporter.mjs").read_text("utf-8")
        words = ["tsx" if "tsx" in self._words[:1] else "node", *self._experiments]
        words += self._options(*_NODE_OPTIONS)
        if any(file.endswith(_TYPESCRIPT) for file in files) and words == ["node"]:
            words.append("--import=tsx" if self._has("tsx") else "--experimental-strip-types")
        # As a URL, the reporter needs no file inside the sandbox.
        words += ["--test", f"--test-reporter=data:text/javascript,{quote(source)}"]
        words.append(f"--test-reporter-destination={report}")
        words += [f"--test-name-pattern={_literal(named)}"] if named else []
        return self._line(*words, *files) + ("" if files else self._patterns)

    def read(self, report: bytes, root: Path) -> list[TestResult] | None:
        return read_node(report, str(root))

    def _has(self, dependency: str) -> bool:
        folders = folders_above(posixpath.join(self.folder, "package.json"))
        return any(dependency in package_in(self.tree, folder).needs for folder in folders)

    @property
    def _patterns(self) -> str:
        """The files that the script names. The shell expands only those that it left unquoted."""
        words, bare = self._words, self.script.split()
        after = words[words.index("--test") :] if "--test" in words else []
        values = set(self._options(*_NODE_OPTIONS, *_NODE_TEST_OPTIONS))
        paths = (w for w in after if w not in values and _PATTERN.fullmatch(w))
        return "".join(f" {path if path in bare else shlex.quote(path)}" for path in paths)


class GoTest(Runner):
    name = "go test"
    language = "Go"

    def _command(self, report: Path, files: list[str], named: str) -> str:
        # Go runs packages, so a file is chosen by the names of its tests.
        paths = (posixpath.normpath(posixpath.join(self.folder, file)) for file in files)
        tests = [test for _, text in self.tree.texts(paths) for test in _GO_TEST.findall(text)]
        chosen = "|".join(test for test in tests if named in test)
        pattern = f"^({chosen})$" if files else _literal(named)
        packages = sorted({posixpath.dirname(file) for file in files}) or ["./..."]
        words = ["go", "test", "-json", "-count=1", "-vet=off", f"-run={pattern}", *packages]
        file = shlex.quote(str(report))
        # Where Go cannot start, the cause belongs in the command's output.
        return f"{{ {shlex.join(words)} >{file} 2>&1 || {{ grep -v '^{{' {file}; false; }}; }}"

    def read(self, report: bytes, root: Path) -> list[TestResult] | None:
        module = _GO_MODULE.search(self.tree.text(posixpath.join(self.folder, "go.mod")) or "")
        sources = [path for path in self.tree.paths if path.endswith("_test.go")]

        @cache
        def files_in(folder: str) -> dict[str, str]:
            texts = self.tree.texts(p for p in sources if posixpath.dirname(p) == folder)
            return {test: path for path, text in texts for test in _GO_TEST.findall(text)}

        def file_of(package: str, test: str) -> str:
            inside = package.removeprefix(module[1] if module else "")
            folder = f"{self.folder}{inside}".strip("/")
            return files_in(folder).get(test.partition("/")[0], folder or ".")

        return read_go(report, file_of)


def runner_for(path: str, tree: Tree) -> Runner | None:
    """The runner of the nearest package, for a test or for the code that it tests. It blocks."""
    folders, nearest = folders_above(path), partial(_nearest, path, tree)
    if path.endswith(".py"):
        return Pytest(python_package_of(path, tree), tree)
    if path.endswith(".go"):
        return None if (module := nearest("go.mod")) is None else GoTest(module, tree)
    if not path.endswith(_JAVASCRIPT):
        return None
    # A project may have two runners, and then a test's imports say which is its own.
    text = tree.text(path) or ""
    imported = [kind for module, kind in _MODULES.items() if re.search(f"['\"]{module}['\"]", text)]
    found = (runner for folder in folders for runner in _javascript_runners(tree, folder))
    default = imported[0](nearest("package.json") or "", tree) if imported else None
    return next((runner for runner in found if not imported or type(runner) in imported), default)


def runners_of(tree: Tree) -> list[Runner]:
    """Those that the project's test files need. It blocks."""
    tests = (p for p in tree.paths if _TEST_FILE.search(p) and not NOT_ITS_OWN.search(p))
    samples = {(posixpath.dirname(path), PurePosixPath(path).suffix): path for path in tests}
    found = list(dict.fromkeys(filter(None, (runner_for(p, tree) for p in samples.values()))))
    own = [runner for runner in found if not _ASIDE.search(runner.folder)] or found
    outer = [runner for runner in own if not any(r != runner and r.holds(runner) for r in own)]
    # A script may start several, or one with several configurations.
    for folder in dict.fromkeys(r.folder for r in own if r.language == "JavaScript"):
        outer += _started_by(package_in(tree, folder).npm_test(), tree, folder)
    distinct: dict[str, Runner] = {}
    for runner in outer:
        distinct.setdefault(runner.command(Path("report")), runner)
    return list(distinct.values())


_MODULES: dict[str, type[_JavaScriptRunner]] = {
    "vitest": Vitest,
    "@jest/globals": Jest,
    "node:test": NodeTest,
}
_PROGRAMS: dict[str, type[_JavaScriptRunner]] = {"vitest": Vitest, "jest": Jest}


class Package(BaseModel):
    """A `package.json`."""

    main: object = ""
    scripts: dict[str, object] = {}
    dependencies: dict[str, object] = {}
    dev_dependencies: dict[str, object] = Field(default={}, alias="devDependencies")
    jest: object = None

    @property
    def needs(self) -> set[str]:
        return {*self.dependencies, *self.dev_dependencies}

    @property
    def has_test_script(self) -> bool:
        return "no test specified" not in str(self.scripts.get("test", "no test specified"))

    @property
    def has_unknown_runner(self) -> bool:
        return self.has_test_script and not any(map(_KNOWN_RUNNER.search, self.npm_test()))

    def checks(self) -> list[str]:
        """What `npm test` runs beside a known runner, such as a check of the types."""
        if self.has_unknown_runner:
            return ["npm test"]
        return [c for c in self.npm_test() if self.has_test_script and not _KNOWN_RUNNER.search(c)]

    def npm_test(self) -> list[str]:
        """The commands that it runs, through the scripts that it calls."""
        return [c for name in ("pretest", "test", "posttest") for c in self._commands(name, ())]

    def _commands(self, script: str, within: tuple[str, ...], more: str = "") -> Iterator[str]:
        line = f"{self.scripts.get(script, '')}{more}"
        for command in filter(None, map(str.strip, line.split("&&"))):
            match = _RUNS_A_SCRIPT.fullmatch(command)
            called, arguments = match.groups("") if match else ("", "")
            if called and called in self.scripts and called not in within and len(within) < 4:
                for name in (f"pre{called}", called, f"post{called}"):
                    yield from self._commands(name, (*within, called), arguments * (name == called))
            else:
                yield command

    def test_commands(self) -> Iterator[str]:
        """Those of `npm test` first, and then the other scripts that test."""
        yield from self.npm_test()
        yield from (str(s) for name, s in self.scripts.items() if re.search("test|unit|jest", name))


def package_in(tree: Tree, folder: str) -> Package:
    try:
        return Package.model_validate_json(tree.text(posixpath.join(folder, "package.json")) or "")
    except ValidationError:
        return Package()


def _javascript_runners(tree: Tree, folder: str) -> Iterator[Runner]:
    """Those that a package names: by its scripts first, then by its settings and dependencies."""
    package = package_in(tree, folder)
    yield from _started_by(package.test_commands(), tree, folder)
    for program, kind in _PROGRAMS.items():
        names = (f"{program}.config{suffix}" for suffix in (*_JAVASCRIPT, ".json"))
        has_settings = any(tree.text(posixpath.join(folder, name)) for name in names)
        if has_settings or program in package.needs or (kind is Jest and package.jest):
            yield kind(folder, tree)


def _started_by(lines: Iterable[str], tree: Tree, folder: str) -> Iterator[Runner]:
    for command in (part.strip() for line in lines for part in re.split(r"&&|\|\||;", line)):
        try:
            words = shlex.split(command)
        except ValueError:
            continue
        if "--clearCache" in words:  # It runs no test.
            continue
        programs = {PurePosixPath(word).name.removesuffix(".js") for word in words}
        yield from (kind(folder, tree, command) for p, kind in _PROGRAMS.items() if p in programs)
        if "--test" in words and programs & {"node", "tsx"}:
            yield NodeTest(folder, tree, command)


def python_package_of(path: str, tree: Tree) -> str:
    """The folder of the nearest manifest. Empty for the project's root. It blocks."""
    return _nearest(path, tree, *_PYTHON_MANIFESTS) or ""


def _nearest(path: str, tree: Tree, *names: str) -> str | None:
    texts = ((f, tree.text(posixpath.join(f, name))) for f in folders_above(path) for name in names)
    return next((folder for folder, text in texts if text is not None), None)


def folders_above(path: str) -> list[str]:
    """The nearest first."""
    return ["/".join(parent.parts) for parent in PurePosixPath(path).parents]


def _literal(text: str) -> str:
    """A pattern for JavaScript and Go, which refuse some of Python's escapes."""
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text)
