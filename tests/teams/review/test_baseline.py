from dataclasses import replace

import pytest

from stretto import UsageError
from stretto.teams.review.sources.project import fingerprints_in
from tests.support.reports import DEGRADED, REPORT, write_report


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("format", ["json", "sarif", "gitlab"])
def test_every_format_gives_the_confirmed_and_the_baselined(capsys, format, encoding):
    write_report(format, REPORT, DEGRADED)
    data = capsys.readouterr().out.replace("\n", "\r\n").encode(encoding)
    assert fingerprints_in(data, "old") == ("123456789012", "aaaaaaaaaaa1", "aaaaaaaaaaa2")


@pytest.mark.parametrize("format", ["json", "sarif", "gitlab"])
def test_a_clean_report_is_an_empty_baseline(capsys, format):
    write_report(format, replace(REPORT, findings=(), baselined=()), DEGRADED)
    assert fingerprints_in(capsys.readouterr().out.encode(), "old") == ()


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "is empty"),
        (b"# Review: APPROVE", "not JSON at line 1"),
        (b'{"verdict": "APPROVE",\n"findings": [', "line 2"),
        pytest.param(b"[" * 100_000, "too deeply", id="deep"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not text"),
        (b"null", "not a Stretto report"),
        (b"[1]", "not a Stretto report"),
        (b'[{"fingerprint": "7815696ecbf1c96e6894b779456d330e"}]', "not a Stretto report"),
        (b'{"runs": [{"tool": {"driver": {"name": "ruff"}}, "results": []}]}', "not a Stretto"),
        (b'{"verdict": "APPROVE", "findings": [{"evidence": "verified"}]}', "with fingerprints"),
    ],
)
def test_anything_else_is_refused_with_its_cause(data, said):
    with pytest.raises(UsageError, match=f"^old.json .*{said}.*--format json"):
        fingerprints_in(data, "old.json")
