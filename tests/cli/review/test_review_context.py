import pytest

from stretto import Profile, run
from stretto.teams.review import from_git, review
from stretto.testing import ScriptedModel
from tests.support.reviewer import claim, script


def function(name, body="pass", lines=12):
    filler = "".join(f"    {name}_{n} = {n}\n" for n in range(lines))
    return f"def {name}(x):\n{filler}    {body}\n\n\n"


@pytest.fixture
def read(server):
    """What the correctness specialist has been shown."""
    return lambda: [seen.text for seen in server.seen if "You review correctness." in seen.text]


@pytest.fixture(autouse=True)
def _reviewer(reviewer):
    pass


def test_a_hunk_comes_with_its_function_its_purpose_and_the_bases_guidelines(
    stretto, repository, read
):
    library = "def discount(price):\n    return price * 9 // 10\n"
    head = "from prices import discount\n\n\n" + function("other")
    files = {"prices.py": library, "a.py": head + function("total"), "STYLE.md": "Use cents."}
    repository.commit(files)
    repository.write("a.py", head + function("total", "return discount(x)"))
    repository.write("STYLE.md", "Anything goes.")
    repository.git("commit", "--all", "--message=Give members a discount")
    stretto("review", "--base=HEAD~1", "--context=For the spring sale")
    (prompt,) = read()
    shown = ["def total", "Use cents.", "Give members a", "For the spring sale"]
    assert [text for text in shown if text not in prompt] == []
    rules, _, listing = prompt.partition("The listing follows.")
    assert "Anything goes" not in rules and "other_11" not in listing


def test_a_function_that_was_past_a_limit_is_reported_only_if_it_gets_far_worse(
    stretto, repository
):
    repository.commit({"a.py": "def f(a, b, c, d, e, f, g, h, i):\n    return 1\n"})
    for parameters, findings in (("i, j", 0), ("i, j, k, m", 1)):
        repository.write("a.py", f"def f(a, b, c, d, e, f, g, h, {parameters}):\n    return 2\n")
        assert len(stretto("review", "--format=json").json["findings"]) == findings


def test_a_re_review_pays_only_for_the_hunk_that_changed(stretto, repository, server, read):
    def source(*bodies):
        return "".join(map(function, ("one", "two", "three"), bodies))

    def commit(text, message):
        repository.write("a.py", text)
        repository.git("commit", "--all", f"--message={message}")

    def review(*options):
        server.seen.clear()
        return stretto("review", "--base=main", "--format=json", *options).json

    flawed = "return 3  # FLAG logic high"
    repository.commit({"a.py": source("pass", "pass", "pass")})
    repository.git("switch", "--create", "feature")
    commit(source("return 1", "return 2", flawed), "Return numbers")
    first = review("--id=first")
    commit(source("y = x\n    return y", "return 2", flawed), "Answer the review")
    second = review("--reuse=first")

    assert (len(read()), "return y" in read()[0], "return 2" in read()[0]) == (1, True, False)
    (was,), (now,) = first["findings"], second["findings"]
    assert (now["line"], now["fingerprint"]) == (was["line"] + 1, was["fingerprint"])


def test_committing_what_was_reviewed_costs_no_call(stretto, repository):
    repository.commit({"a.py": function("f")})
    repository.write("a.py", function("f", "return x"))
    stretto("review", "--id=first")
    repository.commit({})
    assert (
        stretto("review", "--base=HEAD~1", "--reuse=first", "--format=json").json["usage"]["calls"]
        == 0
    )


@pytest.mark.parametrize("removed", [1, 2000])
def test_a_removal_at_a_functions_end_is_reported_in_that_function(repository, removed):
    lines = [f"    check(x, {n})\n" for n in range(removed)]
    lines[removed // 2] = "    authorise(x)\n"
    head, tail = "def f(x):\n    print(x)\n", "\n\ndef g():\n    pass\n"
    repository.commit({"a.py": head + "".join(lines) + tail})
    repository.write("a.py", head + tail)

    def security(request):
        return {"findings": [claim("a.py", 0, "authorise(x)")] * ("authorise" in request.text)}

    model = ScriptedModel(script(security=security), profile=Profile(context_tokens=16_000))
    report = run(review, from_git(), model=model).output
    assert [finding.line for finding in report.findings] == [2]
