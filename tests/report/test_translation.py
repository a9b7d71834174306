import ast
import re
from pathlib import Path

import pytest

import stretto
from stretto.report.translation import catalogue, gettext, ngettext, pgettext

SOURCE = Path(stretto.__file__).parent


def messages():
    """The context and the English forms of each message that is spelled out in the source."""
    for path in SOURCE.rglob("*.py"):
        if "report.translation" not in (source := path.read_text("utf-8")):
            continue
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call):
                function = ast.unparse(node.func)
                texts = [each.value for each in node.args if isinstance(each, ast.Constant)]
                if function == "pgettext":
                    yield texts[0], texts[1:]
                elif texts and function in ("gettext", "ngettext", "N_"):
                    yield "", texts
    for path in (SOURCE / "teams").rglob("*.html"):
        calls = re.findall(r'gettext\((?:"([^"]*)", )?"([^"]*)"', path.read_text("utf-8"))
        yield from ((context, [message]) for context, message in calls)


def placeholders(text):
    return set(re.findall(r"\{.*?\}", text))


def test_every_message_has_a_translation_with_the_same_placeholders():
    found, chinese = list(messages()), catalogue("zh")
    assert ("", ["{n} call", "{n} calls"]) in found and ("", ["The contract"]) in found
    assert [forms for context, forms in found if (context, forms[0]) not in chinese] == []
    for context, forms in found:
        for form in forms:
            assert placeholders(form) == placeholders(chinese[context, forms[0]]), form


def test_the_catalogue_has_each_message_once_and_none_left_in_english():
    entries = (SOURCE / "report" / "zh.po").read_text("utf-8").count("\nmsgid ")
    assert len(catalogue("zh")) == entries - 1  # The header is an entry too.
    for (_, english), text in catalogue("zh").items():
        assert text != english and placeholders(text) == placeholders(english), english


@pytest.mark.parametrize(
    ("language", "n", "expected"),
    [("en", 1, "1 call"), ("en", 1200, "1,200 calls"), ("zh", 1200, "1,200 次调用")],
)
def test_a_count_takes_its_languages_plural(language, n, expected):
    assert ngettext(language, "{n} call", "{n} calls", n) == expected


def test_a_context_chooses_between_translations():
    assert (gettext("zh", ", "), pgettext("zh", "between items", ", ")) == ("，", "、")


def test_values_and_unknown_text_stay_as_they_are():
    assert gettext("zh", "Wrote {path}", path="{x}") == "已写入 {x}"
    assert gettext("zh", "Unheard of: {n}", n=1) == "Unheard of: 1"
    assert gettext("zh", "a model's {0} {") == "a model's {0} {"
