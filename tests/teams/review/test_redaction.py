from dataclasses import replace

import pytest

from stretto.report.markdown import escaped
from stretto.teams.review.change import Change, Coverage, Passage, SourceFile
from stretto.teams.review.findings import Finding, Fix, Proof, quote
from stretto.teams.review.report import Report, Suppression, Trial
from stretto.teams.review.secrets.masking import markdown_without_secrets, without_secrets

SECRET = Finding(
    file="app.py",
    line=1,
    severity="high",
    category="security",
    cwe="CWE-798",
    message="A flaw.",
    quote="",
    suggestion="Mend it.",
    evidence="unconfirmed",
)
OTHER = replace(SECRET, cwe=None, category="logic", evidence="verified")
EMPTY = Report(verdict="APPROVE", summary="", coverage=())


def change_of(text):
    return Change((SourceFile("app.py", (Passage(1, text),), text),))


def redacted(source, summary="", secret=SECRET):
    findings = (replace(secret, quote=quote(source.split("\n")[0])),)
    return without_secrets(replace(EMPTY, summary=summary, findings=findings), change_of(source))


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ('PASSWORD = "hunter2"', "hunter2"),
        ("login('ann', pin='x9')", "'x9'"),
        ('{"password": "correct horse battery"}', "rect horse bat"),
        ('key = os.getenv("APP_KEY", "swordfish")', "swordfish"),
        ('url = "postgres://ann:opensesame@db/shop"', "opensesame"),
        ('dsn = "Server=db;Password=tiger;"', "tiger"),
        ('密码 = "芝麻开门吧"', "芝麻开门吧"),
        (r'pw = "ab\"cd"', 'ab"cd'),
        ("DB_PASS=opensesame  # it's the live one", "opensesame"),
        ("  pass: open sesame", "open sesame"),
        ("ENV DB_PASS opensesame", "opensesame"),
        ('<password type="db">s3same99</password>', "s3same99"),
        ("password: |\n  opensesame", "opensesame"),
        ('KEY = ("first-half"\n       "other-part")', "other-part"),
        ('KEY = """\nopen sesame\n"""', "open sesame"),
        ("-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0B", "MIIEvQIBADANBgkq"),
    ],
)
def test_the_value_on_a_secrets_line_is_hidden_however_it_is_written(source, value):
    report = redacted(source, f"It is {value} here.")
    assert value not in report.findings[0].quote
    assert report.summary.replace("'", "") == "It is [redacted] here."


def test_the_value_is_hidden_in_every_text_and_a_fix_that_holds_it_is_dropped():
    text = "it is hunter2"
    proof = Proof(contradicts="crash", input=text, before=text, after=text, expected=text)
    clean = Fix(line=9, last_line=9, text="a = 1\n", patch="+a = 1\n")
    other = replace(OTHER, message=text, quote=text, suggestion=text, proof=proof)
    report = replace(
        EMPTY,
        summary=text,
        findings=(
            SECRET,
            replace(other, fix=replace(clean, patch=text)),
            replace(OTHER, fix=clean),
        ),
        baselined=(other,),
        suppressions=(Suppression(file="a", line=1, comment=text, is_new=True, hides=(other,)),),
        trials=(Trial(file="a", subject="f", outcome="differs", detail=text),),
        coverage=(Coverage("a", "failed", text),),
    )
    change = change_of('PASSWORD = "hunter2"')
    result = without_secrets(report, change)
    assert "hunter2" not in repr(result)
    assert [finding.fix for finding in result.findings] == [None, None, clean]
    assert without_secrets(result, change) == result


@pytest.mark.parametrize(
    "fields",
    [
        {"baselined": (SECRET,)},
        {
            "suppressions": (
                Suppression(file="a", line=1, comment="", is_new=True, hides=(SECRET,)),
            )
        },
        {"findings": (replace(OTHER, rule="gitleaks/generic"),)},
        {"findings": (replace(OTHER, message="The password is hard-coded."),)},
    ],
)
def test_a_secret_counts_wherever_and_by_whomever_it_is_reported(fields):
    report = replace(EMPTY, summary="hunter2", **fields)
    assert without_secrets(report, change_of('p = "hunter2"')).summary == "[redacted]"


def test_a_clipped_copy_is_hidden_too():
    value = "Zq7" + "wxyzabcdefgh" * 3
    report = redacted(f"{'a' * 290} = '{value}'", f"It starts {value[:14]}…")
    assert "Zq7" not in repr(report)


def test_the_secret_that_a_change_replaces_is_hidden():
    hunk = Passage(1, 'password = "0ld-sesame"\npassword = "n3w-thing"', "-+")
    report = replace(EMPTY, summary="0ld-sesame, n3w-thing", findings=(SECRET,))
    result = without_secrets(report, Change((SourceFile("app.py", (hunk,)),)))
    assert result.summary == "[redacted], [redacted]"


@pytest.mark.parametrize(
    "token",
    [
        "ghp_" + "a1" * 18,
        "github_pat_" + "a1_" * 20,
        "AKIA" + "A1" * 8,
        "sk-proj-" + "a1" * 20,
        "xoxb-" + "12-" * 8 + "a",
        "eyJhbGciOiJub25l.eyJzdWIiOiIxIn0.c2ln",
        "the-jobs-own",
    ],
)
def test_a_token_is_hidden_though_no_finding_is_about_it(token, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "the-jobs-own")
    report = replace(EMPTY, summary=f"Uses {token} here")
    assert without_secrets(report, Change()).summary == "Uses [redacted] here"
    assert markdown_without_secrets(escaped(report.summary), EMPTY, Change()) == (
        "Uses [redacted] here"
    )


def test_the_rest_of_the_report_stays_readable():
    source = 'settings = {"password": os.getenv("DB_PASSWORD", "app")}'
    report = redacted(
        source, "The app's password: read DB_PASSWORD for task-runner-with-1-long-name."
    )
    assert "[redacted]" not in report.summary
    assert report.findings[0].quote == source.replace('"app"', '"[redacted]"')
    assert redacted('p = "test"', "The latest is test.").summary == "The latest is [redacted]."
    assert redacted('p = "high"').findings[0].severity == "high"


def test_a_report_without_secrets_is_unchanged():
    report = replace(EMPTY, findings=(replace(OTHER, quote='name = "hunter2"'),))
    assert without_secrets(report, change_of('name = "hunter2"')) == report
