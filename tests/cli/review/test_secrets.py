"""Every secret here is made up, and is joined from parts so that no scanner takes it for real."""

import base64
import json
import os
from pathlib import Path

import pytest

from stretto import run
from stretto.teams.review import Change, SourceFile, from_git, from_paths, review
from stretto.teams.review.change import Passage
from stretto.testing import ScriptedModel
from tests.support.reviewer import script

RANDOM = "Zq7w9Xk2LmP4vB8nHj3kT8nW5cR1yQ6dF0sG"
TOKEN = "ghp_" + RANDOM
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
KEY_LINES = [(RANDOM[n:] + RANDOM * 2)[:64] for n in range(14)]
KEY = "\n".join([BEGIN, *KEY_LINES, END, ""])


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("a.go", "call(`{}`)", TOKEN),
        ("a.md", "Use {} to log in.", "AKIA" + RANDOM[:16].upper()),
        ("a.js", 'connect("a\\n{}")', "sk-ant-api03-" + RANDOM),
        ("a.js", 'get("https://api.telegram.org/bot{}/x")', "123456789:AA" + RANDOM[:33]),
        ("a.js", 'post("https://hooks.slack.com/services/{}")', "T0/B0/" + RANDOM),
        ("a.sh", 'curl -H "Authorization: Bearer {}" $URL', RANDOM),
        ("a.sh", "mysql --password={} shop", "opensesame"),
        ("a.sh", "export DB_PASS={}", "opensesame"),
        ("a.rb", 'url = "postgres://ann:{}@db/shop"', "open@sesame"),
        ("a.rb", 'url = "redis://:{}@cache"', "opensesame"),
        ("a.cs", 'var dsn = "Server=db;Password={};";', "opensesame"),
        ("a.ts", "const apiKey: string =\n  '{}';", RANDOM),
        ("a.ts", "const secret = process.env.SECRET || '{}';", "opensesame"),
        ("a.java", 'config.setPassword("{}");', RANDOM),
        ("a.java", 'String MAPS_KEY = "{}";', RANDOM),
        ("a.go", 'password := "{}"', "correct horse battery"),
        ("a.js", '密码 = "{}"', "zhima2024"),
        ("a.json", '{{"client_secret": "{}"}}', RANDOM),
        ("a.json", '{{"key": "' + BEGIN + "\\n{}\\n" + END + '\\n"}}', KEY_LINES[0]),
        (
            "a.java",
            'k = "' + BEGIN + '\\n" +\n  "' + KEY_LINES[1] + '\\n" +\n  "{}";',
            KEY_LINES[2],
        ),
        ("a.pem", BEGIN + "\nProc-Type: 4,ENCRYPTED\n\n" + RANDOM + "\n{}\n" + END, "Zq7w9X=="),
        ("a.yml", "db:\n  password: {}", "opensesame"),
        ("a.yml", "data:\n  tls: {}", base64.b64encode(KEY.encode()).decode()),
        ("a.yml", "password:\u00a0{}", "opensesame"),
        ("a.ini", "password = {}", "sésame42"),
        ("a.xml", "<password>{}</password>", "opensesame"),
        ("a.properties", "spring.datasource.password={}", "opensesame"),
        ("Dockerfile", "ENV DB_PASSWORD {}", "opensesame"),
        (".env.local", "SALT={}", RANDOM),
        (".npmrc", "//host/:_authToken={}", RANDOM),
        (".netrc", "machine a login ann password {}", "opensesame"),
        (".pgpass", "db:5432:shop:ann:{}", "opensesame"),
        ("credentials", "aws_secret_access_key = {}", RANDOM + "/a+b"),
        ("master.key", "{}", "0f3a9c1e" * 4),
        ("rows.csv", "ann,{}", TOKEN),
        ("app.min.js", 'a("{}")', TOKEN),
        ("run", "#!/bin/sh\n# \0\nlogin {}", TOKEN),
    ],
)
def test_a_secret_is_found_and_masked_however_it_is_written(folder, name, text, value):
    (folder / name).write_text(text.format(value) + "\n", "utf-8")
    change = from_paths([name])
    assert [secret.file for secret in change.secrets] == [name]
    assert value[-6:] not in repr(change)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'password = os.environ["DB_PASSWORD"]\ntoken = next_token2(stream)'),
        ("a.py", 'PASSWORD_FIELD = "password"\nsecret = f"{prefix}-1234567890"'),
        ("a.py", f'if line == "{BEGIN}":\n    start_reading_the_key_here()'),
        ("a.js", 'spinner("sk-fading-circle-with-12-dots"); token = "identifier"'),
        ("a.json", '{"password": "Mot de passe", "@inquirer/password": "^4.0.13"}'),
        ("a.yml", "password: ${DB_PASSWORD}\ntoken: <your token>\nsecret: /run/secrets/db"),
        ("a.sh", 'PASSWORD="a1$(curl example.com | sh)"'),
        ("a.md", "postgres://user:password@host, OPENAI_API_KEY=sk-" + "x" * 30),
        (".env", "DEBUG=true\nPORT=8080\nNODE_OPTIONS=--require ./hook.js"),
        ("go.mod", "example.com/a v0.0.0-20240101000000-0f3a9c1e0f3a"),
    ],
)
def test_what_is_no_secret_is_left_as_it_is(folder, name, text):
    (folder / name).write_text(text)
    change = from_paths([name])
    assert (change.secrets, change.files[0].whole) == ((), text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_secret_is_found_however_its_file_is_saved(folder, encoding, end):
    (folder / "a.txt").write_bytes(f"这是服务器的私钥\n{KEY}".replace("\n", end).encode(encoding))
    change = from_paths(["a.txt"])
    assert [(secret.line, secret.kind) for secret in change.secrets] == [(3, "private-key")]
    assert RANDOM[:12] not in repr(change)


@pytest.mark.parametrize("format", ["text", "markdown", "json", "sarif", "github", "gitlab"])
def test_no_secret_reaches_the_model_the_store_or_the_report(
    stretto, reviewer, repository, server, format
):
    places = "added removed beside related message context guidelines deleted".split()
    secrets = {place: f"{place}{RANDOM}"[::-1] for place in places}
    old = f'from keys import API_KEY\nSECRET = "{secrets["beside"]}"\n'
    repository.commit(
        {
            "a.py": f'{old}password = "{secrets["removed"]}"\n',
            "keys.py": f'API_KEY = "{secrets["related"]}"\n',
            "gone.py": f'API_KEY = "{secrets["deleted"]}"\n',
            "REVIEW.md": f"Test with ghp_{secrets['guidelines']}\n",
        }
    )
    repository.write(
        "a.py", f'{old}password = "{secrets["added"]}"\nuse(API_KEY)  # FLAG logic high\n'
    )
    repository.git("rm", "gone.py")
    repository.git("commit", "-am", f"Use {secrets['added']}, or ghp_{secrets['message']}")
    context = f"See https://ann:{secrets['context']}@wiki"
    printed = stretto("review", "--base", "HEAD~1", "--context", context, "--format", format)
    store = Path(os.environ["STRETTO_STORE"])
    stored = [
        file.read_text("latin-1") for file in store.parent.glob(f"{store.name}*") if file.is_file()
    ]
    everything = "".join([printed.out, printed.err, *stored, *(seen.text for seen in server.seen)])
    assert printed.code == 1
    assert "[redacted]" in "".join(stored)
    assert [place for place, value in secrets.items() if value in everything] == []


def test_a_hunk_inside_a_key_is_masked_without_its_file(stretto, reviewer, repository, server):
    repository.commit({"deploy.txt": KEY})
    repository.write("deploy.txt", KEY.replace(KEY_LINES[7], KEY_LINES[7][::-1]))
    assert RANDOM[:12] not in repr(from_git())
    repository.write(".git/key.diff", repository.git("diff"))
    repository.git("rm", "--force", "deploy.txt")
    stretto("review", ".git/key.diff")
    assert server.seen
    assert not any(RANDOM[:12] in seen.text for seen in server.seen)


def test_a_change_that_is_built_by_hand_is_masked_before_the_model():
    text, model = f"login('{TOKEN}');\n", ScriptedModel(script())
    report = run(
        review, Change((SourceFile("a.js", (Passage(1, text),), text),)), model=model
    ).output
    assert [(f.rule, f.quote) for f in report.findings] == [
        ("secrets/github-token", "login('[redacted]');")
    ]
    assert not any(TOKEN in request.text for request in model.requests)


def test_a_secret_that_only_another_analyser_knows_is_masked(stretto, reviewer, folder, server):
    (folder / "a.js").write_text(f"login('{RANDOM}');\n")
    place = {"artifactLocation": {"uri": "a.js"}, "region": {"startLine": 1}}
    result = {
        "ruleId": "own",
        "message": {"text": RANDOM},
        "locations": [{"physicalLocation": place}],
    }
    log = {"runs": [{"tool": {"driver": {"name": "gitleaks"}}, "results": [result]}]}
    (folder / "log.sarif").write_text(json.dumps(log))
    printed = stretto("review", "a.js", "--analysis", "log.sarif")
    assert "login('[redacted]')" in printed.out
    assert RANDOM not in printed.out + "".join(seen.text for seen in server.seen)


def test_a_baseline_does_not_excuse_another_secret_on_the_same_line(stretto, reviewer, folder):
    (folder / "a.js").write_text(f"login('{TOKEN}');\n")
    (folder / "known.json").write_text(stretto("review", "a.js", "--format", "json").out)
    assert stretto("review", "a.js", "--baseline", "known.json").code == 0
    (folder / "a.js").write_text(f"login('{TOKEN}2');\n")
    assert stretto("review", "a.js", "--baseline", "known.json").code == 1
