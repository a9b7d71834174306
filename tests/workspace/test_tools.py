import pytest

from stretto import tool
from stretto.teams.review.secrets.masking import Masker
from stretto.workspace.git import Git
from stretto.workspace.snapshot import Clone, Snapshot
from stretto.workspace.tools import MAX_FOUND_CHARACTERS, MAX_READ_CHARACTERS, Reader, tools_for
from stretto.workspace.tree import CommitTree, TextTree

CART = """\
LIMIT = 3


class Cart:
    @cached
    def total(self):
        return sum(self.prices)


class Order:
    def total(self):
        return self.cart.total() + subtotal
"""
FILES = {
    "shop/cart.py": CART,
    "shop/pay.go": "package shop\n\nfunc (b *Bill) total() int {\n\treturn 1\n}\n",
    "a_test.py": "assert Cart().total() == 0\n",
    "logo.png": None,
}
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
SECRETS = {
    "settings.py": 'DB_PASSWORD = "hunter2hunter2"\n',
    "id.pem": "-----BEGIN PRIVATE KEY-----\n" + f"{KEY_LINE}\n" * 3 + "-----END PRIVATE KEY-----\n",
}


def tools(files=FILES):
    return {each.__name__: each for each in tools_for(Reader(TextTree(files), Masker().code))}


def ask(name, /, *arguments, files=FILES, **keywords):
    return tools(files)[name](*arguments, **keywords)


def test_a_range_has_the_files_own_line_numbers():
    assert ask("read", "./shop/cart.py", 11, 99) == (
        "shop/cart.py:11-12 of 12\n11     def total(self):\n"
        "12         return self.cart.total() + subtotal"
    )


@pytest.mark.parametrize(
    ("name", "places"),
    [
        ("Cart.total", ["shop/cart.py:5-7 of 12"]),
        ("Bill.total()", ["shop/pay.go:3-5 of 5"]),
        ("LIMIT", ["shop/cart.py:1-1 of 12"]),
        ("total", ["shop/cart.py:5-7 of 12", "shop/cart.py:11-12 of 12", "shop/pay.go:3-5 of 5"]),
    ],
)
def test_a_name_gives_its_definition_whole(name, places):
    assert [row for row in ask("read", name=name).split("\n") if " of " in row] == places


def test_a_common_method_is_found_by_its_class():
    files = {f"{n:03}.py": f"class C{n}:\n    def close(self): ...\n" for n in range(100)}
    assert ask("read", name="C99.close", files=files).startswith("099.py:2-2 of 2")


def test_uses_come_by_file_and_definition_with_the_defining_files_first():
    assert ask("uses", "total", "*.py").split("\n") == [
        "shop/cart.py",
        " in Cart.total:",
        "  6 [definition] def total(self):",
        " in Order.total:",
        "  11 [definition] def total(self):",
        "  12 return self.cart.total() + subtotal",
        "a_test.py",
        "  1 assert Cart().total() == 0",
    ]


@pytest.mark.parametrize("path", ["shop", "shop/", "/shop", "shop/**", "**/shop/*.{py,go}"])
def test_a_path_is_a_folder_or_a_glob(path):
    assert ask("list_files", path) == "shop/: cart.py, pay.go"


def test_chinese_names_and_paths_are_found():
    files = {"订单.py": "def 合计():\n    return 1\n"}
    assert "1 [definition] def 合计():" in ask("uses", "合计", "订?.py", files=files)


@pytest.mark.parametrize(
    ("call", "answer"),
    [
        (("read", "src/Cart.py"), "Did you mean: shop/cart.py"),
        (("read", "shop/crat.py"), "Did you mean: shop/cart.py"),
        (("read", "../../outside.txt"), "No file matches"),
        (("read", "shop"), "shop/: cart.py, pay.go"),
        (("read", "logo.png"), "has no text to show"),
        (("read", "a_test.py", 5), "has 1 lines"),
        (("read", "shop/cart.py", 5, 2), "The end is before the start"),
        (
            ("read", "", 1, 0, "prices"),
            "No definition of prices was found. Its uses:\nshop/cart.py",
        ),
        (("search", "total("), "The regex is not valid: missing )"),
        (("search", "(?<=a)b"), "no lookaround"),
        (("search", "(a{999}){999}"), "The regex is not valid"),
        (("search", ""), "Give a pattern"),
        (("search", "x", "shopp"), "Did you mean: shop"),
        (("search", "\ud800\0"), "The regex is not valid"),
        (("uses", "a."), "Give a name"),
        (("list_files", "}*{"), "not valid"),
    ],
)
def test_a_mistake_gets_an_answer_that_helps(call, answer):
    assert answer in ask(*call)


def test_a_pattern_that_would_backtrack_for_ever_is_answered():
    assert ask("search", "(a+)+$", files={"a.txt": "a" * 100_000 + "!"}) == "No matches."


def test_a_long_file_says_how_to_go_on_and_what_is_below():
    files = {"a.py": "".join(f"def f{n}():\n" + "    step()\n" * 99 for n in range(20))}
    first = ask("read", "a.py", files=files)
    reached = int(first.split(" ")[0].rpartition("-")[2])
    assert len(first) < MAX_READ_CHARACTERS + 200
    assert f"[Go on with start={reached + 1}. Below: " in first
    assert first.endswith("f19 1901]")


def test_many_hits_are_shared_among_the_files_and_the_rest_is_named():
    files = {f"p{n // 100}/{n:03}.txt": f"hit {'x' * 300}\n" * 50 for n in range(200)}
    found = ask("search", "hit", files=files)
    assert len(found) < MAX_FOUND_CHARACTERS + 2_000
    assert "[more on lines 4, 5, " in found
    assert "p0/059.txt (50). Give a path" in found
    assert found.endswith("[More than 60 files match. Narrow the search.]")
    assert ask("list_files", files=files) == "200 files in ./\np0/ (100)\np1/ (100)"


def test_a_hit_far_along_a_line_is_in_view():
    assert "needle" in ask("search", "needle", files={"a.js": "x;" * 5_000 + "needle"})


def test_secrets_are_masked_even_in_the_middle_of_a_key():
    assert ask("read", "id.pem", 3, 3, files=SECRETS) == "id.pem:3-3 of 5\n3 [redacted]"
    assert '1 [definition] DB_PASSWORD = "[redacted]"' in ask("uses", "DB_PASSWORD", files=SECRETS)


@pytest.mark.parametrize(
    "pattern",
    ['= "{}', "{}|redacted", r'{}|= "\[', '{}|= "$', r'{}|= "\W', r'{}|"\C"', '{}|= ".{{10}}"'],
)
def test_a_search_cannot_confirm_a_guess_at_a_secret(pattern):
    right, wrong = (ask("search", pattern.format(g), files=SECRETS) for g in ("hunter", "hanter"))
    assert right == wrong


def test_only_with_a_base_is_one_offered():
    reader = Reader(TextTree(FILES))
    for readers, is_offered in [([reader], False), ([reader, reader], True)]:
        for each in map(tool, tools_for(*readers)):
            assert ("base" in each.parameters["properties"]) is is_offered


def test_they_read_a_snapshot_too(repository, tmp_path):
    repository.commit({"a.py": "x = 1\n", "b.py": "x = 2\n"})
    clone = Clone(
        tmp_path / "clone", repository.root, Git(repository.root).commit_id("HEAD"), "sha1"
    )
    reader = Reader(Snapshot(clone, {"b.py": None, "c.txt": "x = 3\n"}))
    assert reader.search("= .") == "a.py\n in x:\n  1 x = 1\nc.txt\n  1 x = 3"


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_commits_files_are_plain_text_however_they_were_saved(repository, codec):
    text = "# 计算订单的总金额，并且返回给调用的人\nx = 1\n"
    repository.commit({"a.py": text.replace("\n", "\r\n").encode(codec), "b.bin": b"\0\1"})
    tree = CommitTree(Git(repository.root), "HEAD")
    assert dict(tree.texts(tree.paths)) == {"a.py": text}


def test_files_past_the_caches_limit_are_still_read(repository, monkeypatch):
    monkeypatch.setattr("stretto.workspace.tree.MAX_CACHED_BYTES", 3)
    repository.commit(files := {"a": "1\n", "b": "2\n"})
    assert dict(CommitTree(Git(repository.root), "HEAD").texts(files)) == files


def test_what_a_partial_clone_lacks_is_not_fetched(repository, tmp_path):
    repository.commit({"a.py": "old\n", "b.py": "kept\n"})
    repository.commit({"a.py": "new\n"})
    repository.git("config", "uploadpack.allowFilter", "true")
    repository.git("clone", "--filter=blob:none", repository.root.as_uri(), tmp_path / "partial")
    tree = CommitTree(Git(tmp_path / "partial"), "HEAD~")
    assert (tree.paths, dict(tree.texts(tree.paths))) == (["a.py", "b.py"], {"b.py": "kept\n"})
