from dataclasses import replace
from pathlib import Path

import pytest

import stretto
from stretto.teams.project import ReviewSection
from stretto.teams.review import Change, Settings, from_paths, review_team
from stretto.teams.review.change import Passage, rows_of
from stretto.teams.review.checklist import MAX_LEADS
from stretto.teams.review.checklist.checks import checklist
from stretto.teams.review.product import ReviewTeam
from stretto.teams.review.sources.files import from_bytes
from stretto.testing import ScriptedModel, fail

CHECKS = {check.name: check for check in checklist()}

# For each check: code that raises it, and a sound counterpart that does not.
EXAMPLES = {
    "SQL injection": ('q("SELECT a FROM t WHERE b = " + b)', 'q("SELECT a FROM t WHERE b = ?", b)'),
    "NoSQL injection": (
        "users.findOne({ n: req.body.n })",
        "users.findOne({ n: String(req.body.n) })",
    ),
    "command injection": ('system("ls " + dir)', 'spawn("ls", [dir])'),
    "code injection": ("eval(formula)", "model.eval()"),
    "template injection": ('render_template_string(f"Hi {n}")', "render_template_string(T, n=n)"),
    "cross-site scripting": ("box.innerHTML = note;", "box.innerHTML = sanitize(note);"),
    "unsafe deserialization": ("yaml.load(text)", "yaml.load(text, yaml.SafeLoader)"),
    "XML external entities": (
        "SAXParserFactory.newInstance()",
        "f = XMLInputFactory.newInstance()\nf.set(SUPPORT_DTD, false)",
    ),
    "path traversal": ("path.join(ROOT, req.query.f)", "path.join(ROOT, basename(req.query.f))"),
    "server-side request forgery": ("fetch(req.query.url)", "fetch(settings.url)"),
    "open redirect": ("res.redirect(req.query.to)", 'res.redirect("/home")'),
    "missing ownership check": (
        "requireAuth()\nNote.find(params.id)",
        "requireAuth()\ncurrent_user.notes.find(params.id)",
    ),
    "unrestricted upload": (
        "move_uploaded_file($t, $to);",
        "in_array($type, TYPES) or die();\nmove_uploaded_file($t, $to);",
    ),
    "mass assignment": (
        "Object.assign(user, req.body)",
        "Object.assign(user, { bio: req.body.bio })",
    ),
    "unverified token": ("jwt.decode(token)", 'jwt.decode(token, key, algorithms=["HS256"])'),
    "permissive CORS": ("cors({ origin: true, credentials: true })", "cors({ origin: true })"),
    "CSRF protection off": ("http.csrf().disable();", "http.csrf();"),
    "hard-coded secret": ('dbPassword = "tr0ub4dor-horse"', 'dbPassword = env["DB_PASSWORD"]'),
    "weak password hash": ("stored = md5(password)", "etag = md5(body)"),
    "predictable secret": ("token = Math.random()", "offset = Math.random()"),
    "certificate not checked": ("{ rejectUnauthorized: false }", "{ rejectUnauthorized: true }"),
    "weak cipher": ('getInstance("AES/ECB/NoPadding")', 'getInstance("AES/GCM/NoPadding")'),
    "secret in a log": ('log.info("login", password)', 'log.info("wrong password", user)'),
    "buffer overflow": ("char b[8];\nstrcpy(b, s);", 'char b[8];\nsnprintf(b, sizeof b, "%s", s);'),
    "format string": ("printf(line);", 'printf("%s", line);'),
    "use after free": ("free(p);\nshow(p->id);", "show(p->id);\nfree(p);"),
    "off by one": ("for (i = 0; i <= a.length; i++)", "for (i = 0; i < a.length; i++)"),
    "collection changed during its loop": (
        "for (T t : all) {\n  all.remove(t);\n}",
        "for (T t : old) {\n  all.remove(t);\n}",
    ),
    "missing await": (
        "ids.forEach(async (id) => save(id))",
        "await Promise.all(ids.map(async (id) => save(id)))",
    ),
    "data race": ("go func() {\n  hits++\n}()", "go func() {\n  mu.Lock()\n  hits++\n}()"),
    "strings compared by identity": ('if (role == "admin")', 'if ("admin".equals(role))'),
    "numbers sorted as text": ("ids.map(Number).sort()", "ids.map(Number).sort((a, b) => a - b)"),
    "assignment in a condition": ("if (ready = true) go();", "if (ready == true) go();"),
    "resource leak": ("f, err := os.Open(name)", "f, err := os.Open(name)\ndefer f.Close()"),
    "swallowed error": ("} catch (e) {}", "} catch (e) { report(e) }"),
    "query in a loop": (
        "for id in ids:\n    db.query(Q, id)",
        "for row in db.query(Q):\n    show(row)",
    ),
}


def leads(check, source):
    rows = rows_of(Passage(1, source))
    return [row.number for row in check.leads(rows)]


@pytest.mark.parametrize("name", CHECKS)
def test_a_check_is_raised_by_its_flaw_and_not_by_sound_code(name):
    flawed, sound = EXAMPLES[name]
    assert (len(leads(CHECKS[name], flawed)), leads(CHECKS[name], sound)) == (1, [])


def test_a_defence_in_another_function_does_not_count():
    source = (
        "def safe(request):\n    return os.path.join(ROOT, basename(request.name))\n\n"
        "def unsafe(request):\n    return os.path.join(ROOT, request.name)\n"
    )
    assert leads(CHECKS["path traversal"], source) == [5]


def test_a_comment_raises_no_flaw():
    assert leads(CHECKS["code injection"], "// never eval(input)") == []


@pytest.mark.parametrize(
    ("name", "line", "is_raised"),
    [
        ("code injection", 'RISKY = "eval(input())"', False),
        ("code injection", 'log("eval(x)"); eval(x)', True),
        ("data race", "go func() { wg.Add(1) }()", False),
        ("server-side request forgery", "fetch(config.tokenUrl, req.body)", False),
        ("command injection", 'raise Failure(f"git {name} failed")', False),
        ("command injection", 'run(f"git {name}")', True),
    ],
)
def test_what_only_resembles_a_flaw_is_no_lead(name, line, is_raised):
    assert bool(leads(CHECKS[name], line)) == is_raised


SMALL = stretto.Profile(small=True, concurrency=1, context_tokens=8192)
TRAVERSAL = "const name = req.query.name;\nread(path.join(ROOT, name));\n"


def change_of(files):
    return Change.of([from_bytes(name, text.encode(), None) for name, text in files.items()])


def reviewed(change, answers, **settings):
    """The model must be asked for just these answers."""
    replies = [{"answer": answer} if isinstance(answer, str) else answer for answer in answers]
    model = ScriptedModel({"verifier": replies}, profile=SMALL)
    result = stretto.run(review_team(Settings(**settings)), change, model=model)
    model.verify()
    team = replace(ReviewTeam.of(ReviewSection(**settings)), model=model)
    assert team.needs_model(change) == bool(answers)
    found = [(f.line, f.severity, f.evidence) for f in result.output.findings]
    return result, found, model.requests


@pytest.mark.parametrize(
    ("answers", "evidence"),
    [(["yes"], "verified"), (["no", "yes"], "verified"), (["no", "no"], "unconfirmed")],
)
def test_one_yes_confirms_a_lead(answers, evidence):
    assert reviewed(change_of({"a.js": TRAVERSAL}), answers)[1] == [(2, "high", evidence)]


@pytest.mark.parametrize(
    ("files", "severity", "found"),
    [
        ({"a.js": "function load(name) {\n  return read(path.join(ROOT, name));\n}\n"}, {}, []),
        ({"a.test.js": TRAVERSAL}, {}, []),
        ({"a.js": TRAVERSAL}, {"CWE-22": "low"}, [(2, "low", "unconfirmed")]),
        ({"a.py": "eval(input())\n"}, {}, [(1, "critical", "analyser")]),
    ],
    ids=["no sign", "a test", "low", "found by ruff"],
)
def test_with_no_question_the_model_is_not_needed(files, severity, found):
    assert reviewed(change_of(files), [], rules={"severity": severity})[1] == found


def test_a_lead_that_is_graver_than_the_analysers_finding_is_asked_about():
    change, rules = change_of({"a.py": "eval(input())\n"}), {"severity": {"ruff/S307": "low"}}
    assert reviewed(change, ["yes"], rules=rules)[1] == [(1, "critical", "analyser")]


def test_a_specialists_instructions_go_with_its_questions():
    agents = {"security": {"add": "ROOT is private."}}
    _, _, (request,) = reviewed(change_of({"a.js": TRAVERSAL}), ["yes"], agents=agents)
    assert "ROOT is private." in str(request.messages)


@pytest.mark.parametrize(
    ("source", "answers"),
    [("eval(a);\n", [fail("out of order")]), ("eval(a);\n" * (MAX_LEADS + 1), ["yes"] * MAX_LEADS)],
    ids=["failed", "too many"],
)
def test_a_serious_lead_that_is_not_checked_makes_the_review_incomplete(source, answers):
    source = "".join(line.replace("(a", f"(a{n}") for n, line in enumerate(source.splitlines(True)))
    result, _, _ = reviewed(change_of({"a.js": source}), answers)
    assert (result.status, result.output.coverage[0].state) == ("degraded", "failed")


def test_the_example_shop_yields_its_four_flaws_for_two_questions():
    shop = Path(__file__).parents[3] / "examples" / "shop"
    _, found, _ = reviewed(from_paths([shop]), ["yes", "yes"])
    assert found == [
        (12, "critical", "analyser"),
        (8, "high", "verified"),
        (16, "high", "verified"),
        (18, "high", "analyser"),
    ]
