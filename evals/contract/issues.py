"""Scores contract reviews against a blind reader's serious issues. README.md has the method."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from stretto.teams.contract import read_document

CASES = Path(__file__).with_name("cases.json")
# `stretto contract` exits with 1 if it does not approve.
COMPLETE = (0, 1)
FAULTS = {"harms": "Harm our side", "conflicts": "Conflict", "leaks": "Give us away"}

app = App(help=__doc__)


@app.command
def prepare(contracts: Path, out: Path, /, *, cases: Path = CASES) -> None:
    """Write each contract as text, for the blind reader and the judge."""
    for name, case in _read(cases).items():
        clauses = read_document(contracts / case["file"]).clauses
        text = "\n\n".join(f"[{clause.label}] {clause.text}" for clause in clauses)
        (out / name).mkdir(parents=True, exist_ok=True)
        (out / name / "contract.txt").write_text(f"Our side: {case['party']}\n\n{text}\n", "utf-8")
        _write(out / name / "case.json", case | {"characters": sum(len(c.text) for c in clauses)})


@app.command
def review(
    contracts: Path,
    out: Path,
    /,
    *options: Annotated[str, Parameter(allow_leading_hyphen=True)],
    only: tuple[str, ...] = (),
) -> None:
    """Review each prepared contract, with `options` such as --model. What `out` has is kept."""
    for folder in _folders(out, "case.json"):
        if (only and folder.name not in only) or (folder / "report.json").exists():
            continue
        case = _read(folder / "case.json")
        command = [sys.executable, "-m", "stretto", "contract", contracts / case["file"]]
        command += [f"--{option}={case[option]}" for option in ("party", "playbook", "lang")]
        command += ["--html", folder / "report.html", "--redline", folder / "redline.docx"]
        # With the same id, a run that was interrupted is resumed.
        command += ["--id", folder.name, "--store", folder / "runs.db", "--format", "json"]
        ended = subprocess.run([*command, *options], stdout=subprocess.PIPE)
        if ended.returncode not in COMPLETE:
            sys.exit(f"{folder.name} was not reviewed. Run this command again to go on.")
        (folder / "report.json").write_bytes(ended.stdout)


@app.command
def pool(out: Path) -> None:
    """Write the reader's issues, and the findings above low, for the judge."""
    for folder in _folders(out, "report.json"):
        report = _read(folder / "report.json")
        places = {entry["clause"]: entry["number"] for entry in report["coverage"]}
        findings = [finding for finding in report["findings"] if finding["severity"] != "low"]
        # Findings that have one remedy share it.
        remedies = {
            json.dumps(f["amendments"]): f["amendments"] for f in findings if f["amendments"]
        }
        pooled = {
            "issues": _read(folder / "issues.json"),
            "findings": [
                {key: finding[key] for key in ("number", "title", "message")}
                for finding in findings
            ],
            "amendments": [
                {
                    "changes": [_change(each, places) for each in remedy],
                    "comment": remedy[0]["comment"],
                }
                for remedy in remedies.values()
            ],
        }
        numbered = {
            k: [{**each, "id": id} for id, each in enumerate(v, 1)] for k, v in pooled.items()
        }
        _write(folder / "pool.json", numbered)


@app.command
def score(out: Path) -> None:
    """Print the table of docs/benchmarks.md, from the judge's judged.json beside each pool."""
    titles = "Contract", "Characters", "Serious issues reported", "Findings", "Amendments"
    print(f"| {' | '.join([*titles, *FAULTS.values()])} |")
    print("|---" * (len(titles) + len(FAULTS)) + "|")
    rows = {folder.name: _counts(folder) for folder in _folders(out, "pool.json")}
    rows["All"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    for name, (characters, found, issues, *rest) in rows.items():
        cells = (
            name,
            f"{characters:,}",
            f"{found} of {issues} ({found / max(issues, 1):.0%})",
            *rest,
        )
        print(f"| {' | '.join(map(str, cells))} |")


def _counts(folder: Path) -> list[int]:
    pooled, judged = _read(folder / "pool.json"), _read(folder / "judged.json")
    for kind in ("issues", "amendments"):
        if sorted(each["id"] for each in judged[kind]) != [each["id"] for each in pooled[kind]]:
            sys.exit(f"{folder / 'judged.json'} must judge each of the pool's {kind} once.")
    known = {finding["id"] for finding in pooled["findings"]}
    return [
        _read(folder / "case.json")["characters"],
        sum(bool(known.intersection(issue["findings"])) for issue in judged["issues"]),
        *(len(pooled[kind]) for kind in ("issues", "findings", "amendments")),
        *(sum(each[fault] for each in judged["amendments"]) for fault in FAULTS),
    ]


def _change(amendment: dict, places: dict[int, str]) -> dict:
    place = places.get(amendment["clause"], "the end")
    if amendment["heading"] is None:
        return {"in": place, "old": amendment["old"], "new": amendment["new"]}
    return {"new clause beside": place, "heading": amendment["heading"], "new": amendment["new"]}


def _folders(out: Path, holding: str) -> list[Path]:
    if not (found := sorted(file.parent for file in out.glob(f"*/{holding}"))):
        sys.exit(f"No folder in {out} has {holding}. README.md gives the commands in order.")
    return found


def _read(path: Path):
    if not path.exists():
        sys.exit(f"{path} is missing. README.md says who writes it.")
    return json.loads(path.read_text("utf-8"))


def _write(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False), "utf-8")


if __name__ == "__main__":
    app()
