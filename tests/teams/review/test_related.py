from difflib import SequenceMatcher

import pytest

from stretto.teams.review import related
from stretto.teams.review.change import Change, Coverage, Excerpt, Passage, SourceFile
from stretto.teams.review.related import with_related

TAX = "def tax(amount):\n    return amount * 0.06"


def diff(path, before, after):
    old, new, passages = before.split("\n"), after.split("\n"), []
    for group in SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes():
        rows = []
        for tag, a, b, c, d in group:
            rows += [(" " if tag == "equal" else "-", line) for line in old[a:b]]
            rows += [("+", line) for line in new[c:d] if tag != "equal"]
        marks, lines = zip(*rows, strict=True)
        passages.append(Passage(group[0][3] + 1, "\n".join(lines), "".join(marks)))
    return SourceFile(path, tuple(passages), after)


def returning(expression, head="", path="shop/orders.py"):
    before = f"{head}\n\ndef total(order):\n    return None\n"
    return diff(path, before, before.replace("return None", f"return {expression}"))


@pytest.fixture
def excerpts(tmp_path):
    def find(file, project=None, others=(), unread=()):
        for name, text in (project or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return with_related(Change((file, *others), unread), tmp_path).files[0].related

    return find


def places(found):
    return [(excerpt.kind, excerpt.name, excerpt.path) for excerpt in found]


def test_the_same_file_comes_before_the_project(excerpts):
    found = excerpts(returning("tax(order)", TAX), {"shop/rates.py": "def tax(): ..."})
    assert found == (Excerpt("definition", "tax", "shop/orders.py", TAX),)


def test_a_function_is_not_shown_beside_its_own_lines(excerpts):
    assert excerpts(returning("total(order.rest)"), {"shop/b.py": "def total(): ..."}) == ()


def test_another_changed_file_is_read_without_a_folder():
    files = returning("tax(order)", "from rates import tax"), diff("rates.py", "", TAX)
    found = with_related(Change(files), None).files[0].related
    assert found == (Excerpt("definition", "tax", "rates.py", TAX),)


@pytest.mark.parametrize(
    ("head", "use", "expected"),
    [
        ("from money.rates import (\n    tax,\n)", "tax(order)", ["money/rates.py"]),
        ("from money import rates", "rates.tax(order)", ["money/rates.py"]),
        ("from . import tax", "tax(order)", ["shop/near.py"]),
        ("from a_library import tax", "tax(order)", []),
        ("import os", "tax(order)", []),
        ("from money.rates import tax", "'tax(order)'  # tax(order)", []),
        ("from money.rates import tax", "f'{tax(order)}'", ["money/rates.py"]),
    ],
)
def test_the_import_decides_which_definition_is_meant(excerpts, head, use, expected):
    project = dict.fromkeys(["money/rates.py", "shop/near.py", "old/far.py", "rates.js"], TAX)
    assert [excerpt.path for excerpt in excerpts(returning(use, head), project)] == expected


def test_an_ambiguous_or_everyday_method_is_left_out(excerpts):
    project = {
        "a/one.py": "class A:\n    def ship(self): ...\n    def get(self): ...",
        "b/two.py": "class B:\n    def ship(self): ...\n    def weigh(self): ...",
    }
    found = excerpts(returning("order.ship() + order.get() + order.weigh()"), project)
    assert found == (Excerpt("definition", "weigh", "b/two.py", "def weigh(self): ..."),)


@pytest.mark.parametrize(
    ("home", "head", "other", "text"),
    [
        ("a.tsx", 'import { tax } from "./x/tax-rates"', "x/tax-rates.js", "const tax = n => n"),
        ("p/a.go", "package p", "p/b.go", "func tax(n int) int { return n }"),
        ("p/a.c", '#include "b.h"', "q/b.c", "int tax(int n) { return n; }"),
    ],
)
def test_a_name_that_many_files_use_is_found_in_other_languages(excerpts, home, head, other, text):
    users = {f"u/{n}{other[other.index('.') :]}": "return tax(1);" for n in range(50)}
    found = excerpts(diff(home, f"{head}\nf(1)", f"{head}\nf(tax(1))"), {**users, other: text})
    assert found == (Excerpt("definition", "tax", other, text),)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_a_file_is_read_however_it_was_saved(excerpts, encoding):
    text = 'def 税额(金额):\n    """按照百分之六的税率计算应缴的税额。"""'
    project = {"税率.py": text.replace("\n", "\r\n").encode(encoding)}
    found = excerpts(returning("税额(order)", "from 税率 import 税额"), project)
    assert [excerpt.text for excerpt in found] == [text]


def test_links_skipped_files_and_large_files_are_not_read(excerpts, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "rates.py"
    outside.write_text(TAX)
    (tmp_path / "link.py").symlink_to(outside)
    project = dict.fromkeys([".env.py", "notes.txt", "node_modules/a.py", "ignored.py"], TAX)
    project["large.py"] = TAX + "\n" * 600_000
    skipped = (Coverage("ignored.py", "skipped"),)
    assert excerpts(returning("tax(order)"), project, unread=skipped) == ()
    assert len(excerpts(returning("tax(order)"), {"rates.py": TAX}, unread=skipped)) == 1


def test_a_secret_in_an_unchanged_file_is_masked(excerpts):
    project = {"conf.py": 'API_KEY = "abcd1234efgh"\nURL = "pg://me:hunter2@db"'}
    found = excerpts(returning("API_KEY + URL", "from conf import API_KEY, URL"), project)
    assert [excerpt.text for excerpt in found] == [
        'API_KEY = "[redacted]"',
        'URL = "pg://me:[redacted]@db"',
    ]


def test_a_long_definition_is_cut_to_its_head(excerpts):
    (found,) = excerpts(returning("tax(order)", "def tax(n):\n" + "    n += 1\n" * 100))
    assert found.text == "def tax(n):\n" + "    n += 1\n" * (related.MAX_EXCERPT_LINES - 1) + "…"


def test_each_hunk_has_its_own_bound(excerpts):
    head = "".join(f"def f{n}(): ...\n" for n in range(20))
    calls = [" + ".join(f"f{n}()" for n in range(start, start + 10)) for start in (0, 10)]
    template = head + "print({})\n" + "pass\n" * 20 + "print({})\n"
    found = excerpts(diff("a.py", template.format(1, 2), template.format(*calls)))
    assert [e.name for e in found] == [f"f{n}" for n in [*range(6), *range(10, 16)]]


CALLERS = {
    "a.py": "from rates import tax\n\nx = 1\ny = tax(x)\n\nz = 2\n",
    "b.py": "import rates\n\nprint(rates.tax(2))\n",
    "own.py": "def tax(): ...\n\ntax()\n",
    "library.py": "from a_library import tax\n\ntax()\n",
    "prose.py": "import rates\n\n# tax(1)\n",
}


@pytest.mark.parametrize("after", [TAX.replace("t)", "t, rate)"), TAX.replace("tax", "vat"), ""])
def test_callers_are_shown_for_a_new_header_a_new_name_or_a_removal(excerpts, after):
    assert excerpts(diff("rates.py", TAX, after), CALLERS) == (
        Excerpt("use", "tax", "a.py", "x = 1\ny = tax(x)"),
        Excerpt("use", "tax", "b.py", "print(rates.tax(2))"),
    )


@pytest.mark.parametrize("after", [TAX.replace("6", "7"), TAX.replace("(amount", "(\n amount,\n")])
def test_a_new_body_or_layout_shows_no_callers(excerpts, after):
    assert excerpts(diff("rates.py", TAX, after), CALLERS) == ()


def test_a_new_constructor_shows_at_most_three_places_that_build_the_class(excerpts):
    before = "class Cart:\n    def __init__(\n        self,\n    ): ...\n"
    project = {f"{n}.py": "from cart import Cart\n\nCart()" for n in range(5)}
    found = excerpts(diff("cart.py", before, before.replace("self,", "self, owner,")), project)
    assert places(found) == [("use", "__init__", f"{n}.py") for n in range(3)]


def test_moved_code_gives_the_same_excerpts(excerpts):
    head, padding = f"from rates import vat\n{TAX}", "import os\n\n" * 30
    first = excerpts(returning("tax(vat(order))", head), {"rates.py": "def vat(n): ..."})
    moved = returning("tax(vat(order))", padding + head)
    assert len(first) == 2
    assert excerpts(moved, {"rates.py": padding + "def vat(n): ..."}) == first


def test_a_whole_file_gets_none(excerpts):
    file = SourceFile("a.py", (Passage(1, "tax(1)"),), "tax(1)")
    assert excerpts(file, {"rates.py": TAX}) == ()
