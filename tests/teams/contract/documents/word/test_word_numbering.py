import pytest

from stretto.teams.contract.documents.word.reading import read_word
from tests.support.word_files import (
    definition,
    instance,
    level,
    numbered_as,
    paragraph,
    row,
    style,
    table,
    tracked,
    word_file,
)

OUTLINE = definition(0, level(0, "%1."), level(1, "%1.%2"), level(2, "(%3)", "lowerLetter"))
ONE_LIST = OUTLINE + instance(1, 0)


def labels(*body, numbering=ONE_LIST, **parts):
    data = word_file(*body, numbering=numbering, **parts)
    return [block.label for block in read_word(data, "a.docx").blocks]


def items(*depths, list_id=1):
    return "".join(paragraph("Term", number=(list_id, depth)) for depth in depths)


def test_a_level_restarts_after_any_above_it():
    assert labels(items(0, 1, 2, 2, 1, 2, 0, 1)) == "1. 1.1 (a) (b) 1.2 (a) 2. 2.1".split()


def test_a_skipped_level_counts_as_used():
    assert labels(items(1, 0)) == ["1.1", "2."]


def test_numbers_continue_inside_and_after_a_table():
    body = items(0), table(row(items(1), "Note"), row("Fee", "10")), items(1)
    assert labels(*body) == ["1.", "1.1", "", "", "1.2"]


def test_a_style_numbers_through_its_ancestors_unless_the_list_is_zero():
    linked = definition(0, level(0, "%1."), level(1, "%1.%2", extra='<w:pStyle w:val="Sub"/>'))
    styles = (
        style("Top", f"<w:pPr>{numbered_as(1)}</w:pPr>")
        + style("Sub", '<w:basedOn w:val="Top"/>')
        + style("Child", '<w:basedOn w:val="Sub"/>')
        + style("Loop", '<w:basedOn w:val="Loop"/>')
    )
    body = [paragraph("Term", style=name) for name in ("Top", "Sub", "Child", "Loop")]
    body += [paragraph("Term", style="Sub", number=(0, 0)), paragraph("Term", style="Sub")]
    found = labels(*body, numbering=linked + instance(1, 0), styles=styles)
    assert found == ["1.", "1.1", "1.2", "", "", "1.3"]


def test_a_list_style_leads_to_its_definition():
    numbering = OUTLINE + definition(1, '<w:numStyleLink w:val="Legal"/>')
    numbering += instance(1, 0) + instance(2, 1)
    styles = style("Legal", f"<w:pPr>{numbered_as(1)}</w:pPr>")
    assert labels(items(0), items(0, list_id=2), numbering=numbering, styles=styles) == ["1.", "2."]


def test_lists_of_one_definition_continue_each_other_until_one_restarts():
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    roman = f'<w:lvlOverride w:ilvl="0">{level(0, "%1)", "upperRoman")}</w:lvlOverride>'
    numbering = OUTLINE + instance(1, 0) + instance(2, 0, roman) + instance(3, 0, restart)
    body = [items(0, list_id=each) for each in (1, 2, 3, 3, 1)]
    assert labels(*body, numbering=numbering) == ["1.", "II)", "7.", "8.", "9."]


def test_articles_can_run_on_through_chapters():
    chapters = level(0, "第%1章", "chineseCounting")
    articles = level(1, "第%2条", "chineseCounting", '<w:lvlRestart w:val="0"/>')
    numbering = definition(0, chapters, articles) + instance(1, 0)
    assert labels(items(0, 1, 0, 1), numbering=numbering) == "第一章 第一条 第二章 第二条".split()


def test_legal_numbering_shows_an_article_in_digits():
    article = level(0, "Article %1", "upperRoman", start=4)
    section = level(1, "Section %1.%2", "decimalZero", "<w:isLgl/>")
    numbering = definition(0, article, section) + instance(1, 0)
    assert labels(items(0, 1), numbering=numbering) == ["Article IV", "Section 4.01"]


def test_a_deleted_paragraph_takes_no_number_and_an_empty_one_does():
    gone = paragraph(tracked("del", "Old"), number=(1, 0), mark=tracked("del"))
    assert labels(items(0), gone, paragraph(number=(1, 0)), items(0)) == ["1.", "2.", "3."]


def test_a_list_or_level_that_is_not_defined_gives_no_number():
    assert labels(items(0, list_id=9), items(5, -1, 40)) == [""] * 4


@pytest.mark.parametrize(
    ("format", "number", "label"),
    [
        ("bullet", 1, ""),
        ("lowerLetter", 28, "bb"),
        ("lowerRoman", 49, "xlix"),
        ("upperRoman", 2_000_000_000, "2000000000"),
        ("ordinal", 112, "112th"),
        ("ordinal", 22, "22nd"),
        ("cardinalText", 121, "One hundred twenty-one"),
        ("ordinalText", 32, "Thirty-second"),
        ("ordinalText", 40, "Fortieth"),
        ("chineseCounting", 21, "二十一"),
        ("chineseCountingThousand", 12, "十二"),
        ("chineseCountingThousand", 110, "一百一十"),
        ("chineseCountingThousand", 1001, "一千〇一"),
        ("japaneseCounting", 17, "十七"),
        ("chineseLegalSimplified", 23, "贰拾叁"),
        ("ideographTraditional", 3, "丙"),
        ("ideographDigital", 20, "二〇"),
        ("decimalEnclosedCircle", 20, "⑳"),
        ("decimalEnclosedCircle", 21, "21"),
        ("decimalFullWidth", 12, "１２"),
        ("thaiCounting", 3, "3"),
    ],
)
def test_each_format_is_shown_as_word_shows_it(format, number, label):
    numbering = definition(0, level(0, "%1", format, start=number)) + instance(1, 0)
    assert labels(items(0), numbering=numbering) == [label]
