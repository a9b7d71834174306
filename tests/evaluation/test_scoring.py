import pytest

SCORES = """
def as_given(case, output):
    return case.data

async def typed(case, output):
    print("not part of the report")
    return output.count == case.input.count == 1

def broken(case, output):
    return case.data["lines"]

def lonely(output): ...
"""


@pytest.fixture(autouse=True)
def scores(folder):
    (folder / "scores.py").write_text(SCORES)


def scored(evaluate, scores, *options, function="as_given"):
    cases = [{"input": n, "data": score} for n, score in enumerate(scores)]
    return evaluate(cases, "--score", f"scores.py:{function}", *options)


def outcomes(printed):
    return [case["outcome"] for case in printed.json["cases"]]


def test_every_metric_must_reach_the_minimum(evaluate):
    printed = scored(evaluate, [True, False, 0.5, {"a": 1, "b": 0.25}, {"a": 0.5}])
    assert outcomes(printed) == ["passed", "failed", "passed", "failed", "passed"]
    assert printed.json["metrics"]["a"] == {"mean": 0.75, "total": 1.5, "cases": 2}
    assert outcomes(scored(evaluate, [0.7, 0.8], "--min-score", "0.8")) == ["failed", "passed"]


def test_the_function_gets_typed_values_and_expectations_still_count(evaluate):
    cases = [{"input": {"item": item}, "expect": {"item": "a"}} for item in "ab"]
    printed = evaluate(cases, "--score", "scores.py:typed", target="order")
    assert outcomes(printed) == ["passed", "failed"]


def test_what_is_no_score_is_neither_a_pass_nor_a_failure(evaluate):
    printed = scored(evaluate, [None, 7, "yes", {}, {"a": -1}])
    assert (printed.code, set(outcomes(printed))) == (3, {"incomplete"})


def test_a_function_that_raises_is_shown_with_its_line(evaluate):
    printed = scored(evaluate, [{}], function="broken")
    assert printed.code == 3
    assert "KeyError: 'lines' (scores.py, line 10)" in printed.json["cases"][0]["reasons"][0]


@pytest.mark.parametrize(("name", "fix"), [("lonely", "(case, output)"), ("typd", "'typed'")])
def test_a_wrong_function_is_refused(evaluate, name, fix):
    printed = scored(evaluate, [1], function=name)
    assert printed.code == 2
    assert fix in printed.err
