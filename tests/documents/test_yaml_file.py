import pytest

from stretto import UsageError
from stretto.documents.yaml_file import YamlFile


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, encoding="utf-8"):
        (tmp_path / "a.yaml").write_bytes(text.encode(encoding))
        return YamlFile(tmp_path / "a.yaml")

    return write_and_read


def test_only_what_is_plainly_a_number_or_a_truth_value_is_not_text(read):
    file = read("[no, on, 007, 1:30, 2024-01-02, '1', !!str 2, .inf, 1, -2.5, 1e3, True, ~]")
    texts = ["no", "on", "007", "1:30", "2024-01-02", "1", "2", ".inf"]
    assert file.value == [*texts, 1, -2.5, 1000.0, True, None]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_file_reads_alike_however_it_was_saved(read, encoding):
    file = read("名称: 合同审查小组\r\n说明: |\r\n  第一行\r\n  第二行\r\n", encoding)
    assert file.value == {"名称": "合同审查小组", "说明": "第一行\n第二行\n"}


def test_a_mapping_may_override_what_it_merges(read):
    assert read("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}").value["b"] == {"x": 1, "y": 3}


def test_comments_and_document_marks_are_no_content(read):
    file = read("---\na: some text # why\nb: 5 #five\nc: 'order #1'\n---\n")
    assert file.value == {"a": "some text", "b": 5, "c": "order #1"}


def test_an_error_gives_the_line_of_the_nearest_key(read):
    error = read("a:\n  - x\n  - b: 1\n").error(["a", 1, "c"], "it is missing.")
    assert str(error).endswith("a.yaml, line 3: a[1].c: it is missing.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "line 2: the key 'a' is a duplicate of line 1"),
        ("a: 1\n---\nb: 2", "line 2: a second document"),
        ("a:\n\tb: 1", "line 2: .* Indent with plain spaces"),
        ("a:\n\u3000\u3000b: 1", "line 2: .*Indent with plain spaces"),
        ("a:\n\xa0\xa0b: 1", "line 2: .*Indent with plain spaces"),
        ("a: 1\nb：2\nc: 3", "line 2: .* plain colon"),
        ("a:\xa01\nb: 2", "line 1: .* plain space"),
        ("```yaml\na: 1\n```", "line 1: .* Markdown"),
        ("a: b: c", "line 1: .* put quotes"),
        ("a: {{ input }}", "line 1: a key must be text"),
        ("a: 订单 #12", "line 1: the text would be cut off"),
        ("a: Use the tag #launch", "line 1: the text would be cut off"),
        ("a: !!python/name:len", "line 1: the tag"),
        ("a: &a [*a]", "names no earlier anchor"),
        ("a: {<<: 1}", "<< takes a mapping"),
        ("a: \x07", "not valid YAML"),
        ("[" * 100_000, "nested more than 100 deep"),
        ("- &n0 x\n" + "".join(f"- &n{n + 1} [*n{n}]\n" for n in range(200)), "100 deep"),
        ("- &n0 x\n" + "".join(f"- &n{n + 1} [*n{n}, *n{n}]\n" for n in range(60)), "expanded"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_what_could_be_misread_is_refused(read, text, message):
    with pytest.raises(UsageError, match=message):
        read(text)


def test_lines_are_counted_as_an_editor_counts_them(read):
    assert read('a: "one\u2028two\x85three"\nb: 1').line_of(["b"]) == 2
    with pytest.raises(UsageError, match="line 1: this is not valid YAML"):
        read("a: {b: 1")


def test_a_number_too_large_to_hold_is_text_and_a_tag_of_any_bytes_is_refused(read):
    assert read(f"a: {'9' * 400}.5").value == {"a": f"{'9' * 400}.5"}
    with pytest.raises(UsageError, match="not valid YAML"):
        read("a: !%ed%a0%80 b")
