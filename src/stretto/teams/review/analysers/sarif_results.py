"""An analyser's result, in the terms of a finding."""

import re
from contextlib import suppress

from stretto.teams.ratings import Severity
from stretto.teams.review.analysers.ruff_rules import ruff_rules
from stretto.teams.review.analysers.sarif_log import Component, Result, Rule, Run, at
from stretto.teams.review.findings import Category, Finding

MAX_MESSAGE_LENGTH = 1000

_LEVELS: dict[str, Severity] = {"error": "high", "note": "low", "none": "low"}
_BANDS: tuple[tuple[float, Severity], ...] = ((9, "critical"), (7, "high"), (4, "medium"))
_TAGS: dict[Category, str] = {
    "security": r"secur|vulnerab|secret|owasp",
    "logic": r"logic|correctness|reliability|bug",
    "performance": r"performance|efficiency",
    "complexity": r"complexity",
    "naming": r"naming",
    "structure": r"structure|maintainability|design",
    "readability": r"readability|style|documentation",
}
# Their logs have neither tags nor levels.
_SECRET_SCANNERS = ("gitleaks", "trufflehog")
_CWE = re.compile(r"\bcwe[-/_: ]?0*(\d{1,5})\b")
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\d{1,4})\}")
_LINK_TO_A_LOCATION = re.compile(r"(?<![\w\\])\[((?:[^\\\[\]]|\\.){1,200})\]\(\d+\)")


def finding_of(result: Result, run: Run, file: str, line: int, quote: str) -> Finding:
    component, rule = run.rule_of(result)
    tool = "-".join(run.tool.driver.name.lower().split()) or "analyser"
    severity, category, cwe = _rating(result, rule, tool)
    fixes = (fix.description.text for fix in result.fixes if fix.description)
    return Finding(
        file=file,
        line=line,
        severity=severity,
        category=category,
        cwe=cwe,
        message=shortened(_message(result, rule, component)),
        quote=quote,
        suggestion=shortened(next(fixes, "")),
        evidence="analyser",
        rule=shortened(f"{tool}/{rule.id}" if rule.id else tool),
    )


def shortened(text: str) -> str:
    # JSON can spell half a surrogate pair, which no store or terminal takes.
    text = " ".join(text.encode(errors="replace").decode().split())
    return text if len(text) <= MAX_MESSAGE_LENGTH else text[: MAX_MESSAGE_LENGTH - 1] + "…"


def _rating(result: Result, rule: Rule, tool: str) -> tuple[Severity, Category, str | None]:
    # Ruff calls everything an error, and what it finds here must merge with what it finds for us.
    if tool == "ruff" and (known := ruff_rules().get(rule.id)):
        return known.severity, known.category, known.cwe
    tags = " ".join(str(owner.properties.get("tags", "")) for owner in (result, rule)).lower()
    cwe = f"CWE-{number[1]}" if (number := _CWE.search(tags)) else None
    level = result.level or (rule.default_configuration and rule.default_configuration.level)
    severity = _LEVELS.get(level or "", "medium")
    if (score := _security_score(result) or _security_score(rule)) > 0:
        return next((name for least, name in _BANDS if score >= least), "low"), "security", cwe
    if tool in _SECRET_SCANNERS:
        return severity if level else "high", "security", cwe or "CWE-798"
    tagged = (category for category, words in _TAGS.items() if re.search(rf"\b({words})", tags))
    untagged: Category = "security" if cwe else "readability" if severity == "low" else "logic"
    return severity, next(tagged, untagged), cwe


def _security_score(owner: Result | Rule) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        return float(owner.properties.get("security-severity", 0))
    return 0


def _message(result: Result, rule: Rule, component: Component) -> str:
    message = result.message
    stored = rule.message_strings.get(message.id) or component.global_message_strings.get(
        message.id
    )
    given = message.text or (stored and stored.text) or message.markdown
    text = given or (rule.short_description and rule.short_description.text) or rule.id

    def filled(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0][0]
        argument = at(message.arguments, int(match[1]))
        return match[0] if argument is None else argument[:MAX_MESSAGE_LENGTH]

    text = _LINK_TO_A_LOCATION.sub(r"\1", text[: 2 * MAX_MESSAGE_LENGTH])
    # Few tools double the braces of a message without arguments, and `{{ name }}` is common code.
    return _PLACEHOLDER.sub(filled, text) if message.arguments or stored else text
