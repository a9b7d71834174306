"""The fingerprints in an earlier report."""

import json
import re
from typing import Any

from stretto import UsageError
from stretto.documents.text import decode

FINGERPRINT_KEY = "stretto/v1"
MAX_BASELINE_BYTES = 100_000_000

_FINGERPRINT = re.compile("[0-9a-f]{12}")
_ADVICE = "Write one with: stretto review PATH... --format json > baseline.json"


def fingerprints_in(data: bytes, name: str) -> tuple[str, ...]:
    """Those of the confirmed findings of a report in the `json`, `sarif` or `gitlab` format."""
    if len(data) > MAX_BASELINE_BYTES:
        raise UsageError(f"{name} is over the limit of {MAX_BASELINE_BYTES // 10**6} MB.")
    document = json_in(data, name, _ADVICE)
    try:
        fingerprints = _fingerprints(document)
        if all(map(_FINGERPRINT.fullmatch, fingerprints)):
            return tuple(sorted(set(fingerprints)))
    except (LookupError, TypeError, AttributeError):  # JSON of any other shape.
        pass
    raise UsageError(
        f"{name} is not a Stretto report with fingerprints, in the json, sarif or gitlab format. "
        + _ADVICE
    )


def json_in(data: bytes, name: str, advice: str) -> Any:
    """The JSON that a tool wrote, in whichever encoding the shell saved it."""
    try:
        text: str | None = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = decode(data)
    if text is None:
        raise UsageError(f"{name} is not text. {advice}")
    if not text.strip():
        raise UsageError(f"{name} is empty. {advice}")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise UsageError(f"{name} is not JSON at {place}, or is cut short. {advice}") from None
    except (RecursionError, ValueError):
        raise UsageError(f"{name} nests too deeply, or has too long a number. {advice}") from None


def _fingerprints(document: Any) -> list[str]:
    match document:
        case {"verdict": _, "findings": list(findings)}:
            known = [*findings, *document.get("baselined", ())]
            return [f["fingerprint"] for f in known if f["evidence"] != "unconfirmed"]
        case {"runs": [_, *_] as runs}:
            ours = [run for run in runs if run["tool"]["driver"]["name"] == "Stretto"]
            results = [result for run in ours for result in run["results"]]
            if ours:
                active = (result for result in results if not result.get("suppressions"))
                return [result["partialFingerprints"][FINGERPRINT_KEY] for result in active]
        case list(issues):
            heads = (issue["fingerprint"].partition("-")[0] for issue in issues)
            return [head for head in heads if head != "note"]
    raise TypeError("not a report")
