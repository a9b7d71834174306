"""A contract review built by hand, with one of everything that a format has to show."""

from dataclasses import replace

from stretto.teams.contract.documents.model import Clause, Document, Unread
from stretto.teams.contract.report import (
    Advantage,
    Amendment,
    Coverage,
    Deal,
    Dissent,
    Finding,
    Point,
    Report,
)

UNLIMITED = "The Supplier's liability is unlimited."
CLAUSES = [
    ("1", "Liability", "heading"),
    ("1.1", f"{UNLIMITED} It survives termination, as clause 3 says.", "reviewed"),
    ("2", "The Customer shall buy only from the Supplier.", "reviewed"),
    ("3", "The Customer may end this Agreement at any time.", "reviewed"),
    ("4", "This Agreement renews each year.", "reviewed"),
    ("5", "Notices are given in writing.", "screened"),
    ("6", "Headings do not affect meaning.", "screened"),
    ("7", "The Supplier may share personal data.", "failed"),
]


def point(title, severity, quote="", **more):
    fields = {"specialist": "risk", "topic": "other", "message": f"Why {title.lower()} matters."}
    return Point(title=title, severity=severity, quote=quote, **fields | more)


def finding(clause, *points, **more):
    return Finding(
        clause=clause and clause.id,
        number=clause.citation if clause else "",
        page=clause and clause.page,
        severity=points[0].severity,
        title=points[0].title,
        points=points,
        **more,
    )


def blank_report(rows, language="en", **more):
    """With no findings. Each row is a clause's number, its text and its state."""
    clauses = tuple(
        Clause(
            id=id, number=number, text=text, heading=text * (state == "heading"), page=id // 4 + 1
        )
        for id, (number, text, state) in enumerate(rows, 1)
    )
    coverage = tuple(
        Coverage(
            clause=id, number=number, state=state, reason="no reply" * (state == "failed") or None
        )
        for id, (number, _, state) in enumerate(rows, 1)
    )
    document = Document(name="supply.pdf", format="pdf", language="en", clauses=clauses, **more)
    return Report(
        document=document,
        language=language,
        playbook="commercial",
        party=None,
        template=None,
        verdict="APPROVE",
        findings=(),
        coverage=coverage,
    )


def full_report(language="en"):
    unread = tuple(Unread("scanned", page) for page in (4, 5, 6, 9))
    report = blank_report(CLAUSES, language, pages=9, unread=unread, tracked_changes=2)
    clause = report.document.clause
    capped = "The Supplier's liability is limited to a year's fees."
    law = Amendment(old="", new="English law governs.", reason="It names a law.", by="playbook")
    findings = (
        finding(
            clause(2),
            point(
                "No cap", "critical", UNLIMITED, ask="Ask for a cap.", fallback="Two years' fees."
            ),
            point("Survival", "medium", "unlimited. It survives"),
            dissent=(Dissent(specialist="comparison", opinion="It is usual.", rule="graver wins"),),
            amendments=(Amendment(old=UNLIMITED, new=capped, reason="It sets a cap.", by="model"),),
            related=(4,),
        ),
        finding(
            clause(8),
            point("Data sharing", "high", "share personal data", source="GDPR Article 28"),
            unfinished="No amendment was drafted.",
        ),
        finding(None, point("Governing law", "medium"), amendments=(law,)),
        finding(clause(5), point("Renewal", "low", "renews each year")),
    )
    exclusive = Advantage(
        clause=3, number="2", topic="other", title="Exclusivity", quote="buy only"
    )
    return replace(
        report,
        party="Supplier",
        deal=Deal(term="Three years."),
        verdict="REQUEST_CHANGES",
        findings=findings,
        advantages=(exclusive,),
        undecided=("Audit",),
    )


def report_saying(text, language="en"):
    """With `text` wherever a contract, a playbook or a model has a say."""
    rows = [(text, text, "reviewed"), ("2", text, "failed"), ("3", text, "reviewed")]
    report = blank_report(rows, language)
    grave = point(text, "high", text, message=text, source=text, ask=text, fallback=text)
    told = finding(
        report.document.clause(1),
        grave,
        grave,
        dissent=(Dissent(specialist="risk", opinion=text, rule=text),),
        amendments=(Amendment(old=text, new=f"x{text}x", reason=text, by="model"),),
        related=(1,),
        unfinished=text,
    )
    return replace(
        report,
        document=replace(report.document, name=text),
        playbook=text,
        deal=Deal(parties=text, term=text, money=text),
        party=text,
        template=text,
        findings=(told, finding(None, replace(grave, severity="low"))),
        advantages=(Advantage(clause=3, number="3", topic=text, title=text, quote=text),),
        coverage=tuple(replace(entry, reason=text) for entry in report.coverage),
        undecided=(text,),
    )
