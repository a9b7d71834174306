REPORT = {"go": True, "why": "SQL injection", "found": [{"line": 3, "cwe": "89"}], "tags": ["bug"]}

HOLDING = [
    ("billing\n", {"expect": "billing"}),
    (0, {"expect": 0}),
    (False, {"expect": False}),
    (REPORT, {"expect": {"go": True, "found": [{"line": 3.0}]}}),
    (REPORT, {"contains": {"why": ["SQL", "inject"], "found": {"line": 3}, "tags": "bug"}}),
    (REPORT, {"not_contains": {"why": "XSS", "found": {"line": 4}, "tags": "bu"}}),
    (REPORT, {"matches": {"why": "(?i)^sql"}}),
    ({"contains": "x", "status": 1}, {"expect": {"contains": "x", "status": 1}}),
    ([], {"not_contains": "x"}),
]
BROKEN = [
    ("Billing", {"expect": "billing"}, 'output is "Billing", not "billing"'),
    (1, {"expect": True}, "is 1, not true"),
    ([1, 2], {"expect": [1]}, "is [1, 2], not [1]"),
    (REPORT, {"expect": {"found": [{"line": 4}]}}, "output.found[0].line is 3, not 4"),
    (REPORT, {"expect": {"gone": None}}, 'no field "gone"'),
    (REPORT, {"contains": {"why": ["SQL", "XSS"]}}, 'does not contain "XSS"'),
    (REPORT, {"not_contains": {"why": ["XSS", "SQL"]}}, 'output.why contains "SQL"'),
    (REPORT, {"matches": {"why": "^inj"}}, "does not match"),
    (REPORT, {"not_contains": "SQL"}, "cannot be searched"),
    (REPORT, {"not_contains": {"wyh": "SQL"}}, 'no field "wyh"'),
    (REPORT, {"not_contains": {"found": "89"}}, "cannot be searched"),
    (REPORT, {"not_contains": {"found": {"lien": 3}}}, "cannot be searched"),
]


def cases_of(rows):
    return [{"id": n, "input": output, **checks} for n, (output, checks, *_) in enumerate(rows)]


def test_expectations_that_hold_pass(evaluate):
    printed = evaluate(cases_of(HOLDING))
    assert [case["reasons"] for case in printed.json["cases"]] == [[]] * len(HOLDING)
    assert printed.code == 0


def test_expectations_that_do_not_hold_fail_and_say_why(evaluate):
    printed = evaluate(cases_of(BROKEN))
    for case, (*_, reason) in zip(printed.json["cases"], BROKEN, strict=True):
        assert case["outcome"] == "failed"
        assert reason in case["reasons"][0]
    assert printed.code == 1
