"""Scores the reviewer on real pull requests, beside one plain call. README.md has the method."""

import json
import random
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import Annotated

from cyclopts import App, Parameter

HERE = Path(__file__).parent
ARMS = {"team": "The team", "plain": "One plain call on the whole diff"}
PASSING = ("APPROVE", "CHECKS_PASSED")
SMALL_DIFF_BYTES = 15_000
# `stretto review` exits with 1 if it does not approve.
COMPLETE = (0, 1)

app = App(help=__doc__)


@app.command
def review(
    pulls: Path,
    clones: Path,
    out: Path,
    /,
    *options: Annotated[str, Parameter(allow_leading_hyphen=True)],
    only: tuple[str, ...] = (),
    arm: tuple[str, ...] = tuple(ARMS),
) -> None:
    """Review each pull request, with `options` such as --model. What `out` has is kept."""
    out = out.absolute()
    for pull in map(json.loads, pulls.read_text("utf-8").splitlines()):
        repository = pull["repository"].partition("/")[2]
        name = f"{repository}-{pull['number']}"
        if only and name not in only:
            continue
        checkout = _checkout(clones / repository, pull["head"], out / name / "checkout")
        commits = f"{pull['base']}..{pull['head']}"
        diff = _git(checkout, "diff", commits)
        (out / name / "diff").write_bytes(diff)
        (out / name / "request").write_bytes(_git(checkout, "log", "--format=%B", commits) + diff)
        commands = {
            "team": ["review", "--base", pull["base"]],
            "plain": ["run", f"{HERE / 'plain.py'}:reviewer", f"@{out / name / 'request'}"],
        }
        for each in arm:
            _run([*commands[each], *options], checkout, out / name / f"{each}.json")


@app.command
def pool(out: Path) -> None:
    """Write each pull request's findings for the judge, shuffled and without their reviewer."""
    defects = _read(HERE / "defects.json")
    for folder in _reviewed(out):
        findings = [
            {"id": number, **{key: finding[key] for key in ("file", "line", "message")}}
            for number, (_, finding) in enumerate(_pooled(folder))
        ]
        known = [{"id": number, **defect} for number, defect in enumerate(defects[folder.name])]
        text = json.dumps({"defects": known, "findings": findings}, indent=1, ensure_ascii=False)
        (folder / "pool.json").write_text(text, "utf-8")


@app.command
def score(out: Path) -> None:
    """Print the table of docs/benchmarks.md, from the judge's judged.json beside each pool."""
    defects, folders = _read(HERE / "defects.json"), _reviewed(out)
    flawed = [folder for folder in folders if defects[folder.name]]
    small = [folder for folder in folders if (folder / "diff").stat().st_size < SMALL_DIFF_BYTES]
    print("| Reviewer | Serious defects found | Real findings | Flawed changes approved | Calls |")
    print("|---|---|---|---|---|")
    for arm, title in ARMS.items():
        found, real = set(), []
        for folder in folders:
            judged = {each["id"]: each for each in _read(folder / "judged.json")}
            own = [judged[n] for n, (whose, _) in enumerate(_pooled(folder)) if whose == arm]
            found |= {(folder.name, defect) for each in own for defect in each["defects"]}
            real += [each["is_real"] for each in own]
        approved = sum(_report(folder, arm)["verdict"] in PASSING for folder in flawed)
        calls = median(_read(folder / f"{arm}.json")["usage"]["calls"] for folder in small)
        total = sum(len(defects[folder.name]) for folder in folders)
        shares = _share(len(found), total), _share(sum(real), len(real))
        print(f"| {title} | {' | '.join(shares)} | {approved} of {len(flawed)} | {calls:g} |")


def _checkout(clone: Path, commit: str, folder: Path) -> Path:
    if not folder.exists():
        folder.mkdir(parents=True)
        _git(folder, "clone", "--quiet", "--shared", "--no-checkout", str(clone.absolute()), ".")
        _git(folder, "checkout", "--quiet", "--detach", commit)
    return folder


def _git(folder: Path, *arguments: str) -> bytes:
    return subprocess.run(
        ["git", *arguments], cwd=folder, stdout=subprocess.PIPE, check=True
    ).stdout


def _run(arguments: list[str | Path], checkout: Path, report: Path) -> None:
    if report.exists():
        return
    # With the same id, a run that was interrupted is resumed.
    run = ["--id", report.stem, "--store", report.with_name("runs.db"), "--format", "json"]
    command = [sys.executable, "-m", "stretto", *arguments, *run]
    ended = subprocess.run(command, cwd=checkout, stdout=subprocess.PIPE)
    if ended.returncode not in COMPLETE:
        sys.exit(f"{report.parent.name} was not reviewed. Run this command again to go on.")
    report.write_bytes(ended.stdout)


def _reviewed(out: Path) -> list[Path]:
    return sorted(report.parent for report in out.glob("*/team.json"))


def _report(folder: Path, arm: str) -> dict:
    report = _read(folder / f"{arm}.json")
    return report if arm == "team" else report["output"]


def _pooled(folder: Path) -> list[tuple[str, dict]]:
    """The confirmed findings above low, each with its arm."""
    findings = [
        (arm, finding)
        for arm in ARMS
        for finding in _report(folder, arm)["findings"]
        if finding["severity"] != "low" and finding.get("evidence") != "unconfirmed"
    ]
    random.Random(folder.name).shuffle(findings)
    return findings


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.0%})"


def _read(path: Path):
    return json.loads(path.read_text("utf-8"))


if __name__ == "__main__":
    app()
