import pytest

from stretto.teams.review.change import Passage, rows_of
from stretto.teams.review.checklist.checks import checklist

CHECKS = {check.name: check for check in checklist()}

# For each check with a cue: code that raises it, and a sound counterpart that does not.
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
    "deep nesting": ("\t" * 6 + "if ready {", "\tif ready {"),
    "commented-out code": ("// total = add(total, tax);", "// The tax comes later."),
    "unclear name": ("function doStuff() {", "function addTax() {"),
}


def leads(check, source):
    rows = rows_of(Passage(1, source))
    return [row.number for row in check.places(rows) if check.looks_suspect(rows, row)]


@pytest.mark.parametrize("name", [name for name, check in CHECKS.items() if check.cue])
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
        ("unclear name", 'source = "def f(a): pass"', False),
        ("command injection", 'raise Failure(f"git {name} failed")', False),
        ("command injection", 'run(f"git {name}")', True),
    ],
)
def test_talk_of_code_is_not_code(name, line, is_raised):
    assert any(CHECKS[name].places(rows_of(Passage(1, line)))) == is_raised
