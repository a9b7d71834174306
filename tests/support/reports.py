"""A report that has every part, for the tests of its writers and readers."""

from dataclasses import replace

from stretto import Problem, Result, Status, Usage
from stretto.cli.terminal import console
from stretto.report import to_terminal
from stretto.teams.review import Coverage, Finding, Report
from stretto.teams.review.findings import Fix, Proof
from stretto.teams.review.product import team
from stretto.teams.review.report import Suppression, Trial

INJECTION = Finding(
    file="src/订单 #1.py",
    line=7,
    severity="critical",
    category="security",
    cwe="CWE-89",
    message="A query is built from input.",
    quote="db.run(sql + name)",
    suggestion="Pass the name as a parameter.",
    evidence="analyser",
    rule="ruff/S608",
    fingerprint="aaaaaaaaaaa1",
)
OFF_BY_ONE = Finding(
    file="sums.py",
    line=2,
    severity="high",
    category="logic",
    cwe=None,
    message="The last number is left out.",
    quote="return sum(range(n))",
    suggestion="Count to n.",
    evidence="reproduced",
    fingerprint="aaaaaaaaaaa2",
    proof=Proof(
        contradicts="example", input="n = 3\ntotal(n)", before="6", after="3", expected="6"
    ),
    fix=Fix(
        line=2,
        last_line=2,
        text="    return sum(range(n + 1))\n",
        patch="--- a/sums.py\n+++ b/sums.py\n@@ -1,2 +1,2 @@\n def total(n):\n"
        "-    return sum(range(n))\n+    return sum(range(n + 1))\n",
        is_tested=True,
    ),
)
DOUBTED = replace(INJECTION, message="A doubt.", evidence="unconfirmed", fingerprint="ddddddddddd3")
KNOWN = replace(INJECTION, message="An old flaw.", severity="low", fingerprint="123456789012")
HIDDEN = replace(INJECTION, message="A hidden flaw.", line=9, fingerprint="eeeeeeeeeee5")

REPORT = Report(
    verdict="REQUEST_CHANGES",
    summary="Two flaws need mending.",
    findings=(INJECTION, OFF_BY_ONE, DOUBTED),
    coverage=(
        Coverage(INJECTION.file, "reviewed"),
        Coverage("sums.py", "reviewed"),
        Coverage("logo.png", "skipped", "binary"),
        Coverage("late.py", "failed", "the budget ran out"),
    ),
    suppressions=(
        Suppression(file="sums.py", line=1, comment="# old", is_new=False),
        Suppression(file=HIDDEN.file, line=9, comment="# hush", is_new=True, hides=(HIDDEN,)),
    ),
    baselined=(KNOWN,),
    trials=(
        Trial(file="sums.py", subject="mean", outcome="not run", detail="it needs numpy"),
        Trial(file="sums.py", subject="total", outcome="reproduced", detail="total(3) gives 3"),
    ),
)
OK = Result("r", Status.OK, [], Usage(calls=3))
DEGRADED = Result("r", Status.DEGRADED, [Problem("review/read", "no reply", "failed")], Usage())


def write_report(format, report, result):
    """Print a code review's report as its command does."""
    if format == "text":
        to_terminal(team.report(report, result), console())
    else:
        print(team.formats[format].render(report, result))
