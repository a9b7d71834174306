import pytest

from stretto.workspace.syntax import definitions, grammars, parses

SAMPLES = {
    "a.py": (
        "LIMIT = 1\n@frozen\n@other(\n  1)\nclass Cart:\n  def total(self):\n    n = 1\n"
        "    def inner(): ...\n",
        "LIMIT:1-1 Cart:2-8 total():6-8 inner():8-8",
    ),
    "a.JSX": (
        "export const View = () => {\n  const n = 1\n  return <p/>\n}\nexports.run = () => {}",
        "View():1-4 run():5-5",
    ),
    "a.ts": (
        "@Component()\nexport class Cart {\n  @Input()\n  add(n: number) {}\n}\ntype Id = string",
        "Cart:1-5 add():3-4 Id:6-6",
    ),
    "a.go": (
        "package a\nconst Limit = 1\ntype Cart struct{}\nfunc (c Cart) Total() {\n  var n = 1\n}\n",
        "Limit:2-2 Cart:3-3 Total():4-6",
    ),
    "A.java": (
        "class Cart {\n  static final int LIMIT = 1;\n  @Override\n  int total() { return 1; }\n}",
        "Cart:1-5 LIMIT:2-2 total():3-4",
    ),
    "a.rs": (
        '#[derive(Debug)]\nstruct Cart;\nimpl Cart {\n  fn total() { r""; }\n}',
        "Cart:1-2 total():4-4",
    ),
    "a.c": (
        "#define LIMIT 1\nstruct cart { int n; };\nchar *total(struct cart c) {\n  return 0;\n}",
        "LIMIT:1-1 cart:2-2 total():3-5",
    ),
    "a.cpp": ("template <class T>\nT &shop::Cart::total() {}", "total():1-2"),
    "a.cs": ("class Cart {\n  [Test]\n  void Total() {}\n}", "Cart:1-4 Total():2-3"),
    "a.rb": ("class Shop::Cart\n  def empty?\n  end\nend\n", "Cart:1-4 empty?():2-3"),
    "a.php": ("<?php\nclass Cart {\n  function total() {}\n}", "Cart:2-4 total():3-3"),
    "a.kt": ("const val LIMIT = 1\nfun Cart.total() = 1\n", "LIMIT:1-1 total():2-2"),
    "a.swift": ("struct Cart {\n  func total() -> Int { 1 }\n}\n", "Cart:1-3 total():2-2"),
    "a.scala": ("object Cart {\n  def total() = 1\n}\n", "Cart:1-3 total():2-2"),
    "订单.py": ('税率 = "百分之六"\ndef 合计():\n    return "元"\n', "税率:1-1 合计():2-3"),
}


def outline(path, text):
    found = definitions(path, text)
    return " ".join(f"{d.name}{'()' * d.is_function}:{d.first}-{d.last}" for d in found)


@pytest.mark.parametrize("path", SAMPLES)
def test_definitions_come_in_order_with_their_lines(path):
    text, expected = SAMPLES[path]
    assert outline(path, text) == expected
    assert outline(path, "\ufeff" + text.replace("\n", "\r\n")) == expected
    assert parses(path, text) is True
    assert parses(path, text + "\n) (") is False


@pytest.mark.parametrize("ending", grammars())
def test_every_listed_grammar_and_kind_of_node_exists(ending):
    assert definitions(f"a{ending}", "") == []
    assert parses(f"a{ending}", "") is True


def test_other_files_have_no_definitions_and_no_parser():
    assert definitions("notes.md", "def f(): ...") == []
    assert parses("notes.md", "(") is None


def test_broken_syntax_keeps_the_definitions_around_it():
    assert "good():1-1" in outline("a.py", "def good(): ...\ndef bad(:\n\udc80\0")


def test_deep_nesting_does_not_end_the_process():
    assert len(definitions("a.js", "function f() {\n" * 3000 + "}\n" * 3000)) == 3000
    assert definitions("a.py", "".join(f"{' ' * n}def f():\n" for n in range(900)) + '"a"') == []
    assert parses("a.kt", '"${' * 3000) is None


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.c", "int f() { int a = 1 }", False),
        ("a.py", "return 1", False),
        ("a.py", "x = " + "(" * 5000, False),
        ("a.py", "raise SystemExit('\\d' is 1)", True),
        ("a.json", '{"a": 1,}', False),
        ("a.json", '\ufeff{"a": 1}', True),
        ("a.toml", "a = 1\na = 2", False),
        ("a.yml", "a: !Ref b\n---\nc: 1", True),
        ("a.yaml", "a: [1", False),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_parsing_is_strict_and_runs_nothing(path, text, expected, recwarn):
    assert parses(path, text) is expected
    assert not recwarn
