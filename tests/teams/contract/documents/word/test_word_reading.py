import pytest

from stretto import UsageError
from stretto.teams.contract.documents.model import Block, Caveat, Unread
from stretto.teams.contract.documents.word.package import open_word
from stretto.teams.contract.documents.word.reading import read_word
from tests.support.word_files import (
    MAIN_TYPE,
    control,
    definition,
    field,
    field_step,
    instance,
    level,
    links,
    note,
    paragraph,
    reference,
    row,
    run,
    style,
    table,
    text_box,
    tracked,
    unzipped,
    word_file,
    zipped,
)


def read(*body, **parts):
    return read_word(word_file(*body, **parts), "a.docx")


def texts(*body, **parts):
    return [block.text for block in read(*body, **parts).blocks]


def altered(name, old, new):
    members = unzipped(word_file(paragraph("Terms")))
    assert old.encode() in members[name]
    return zipped({**members, name: members[name].replace(old.encode(), new.encode())})


def test_a_tracked_not_does_not_vanish():
    source = read(paragraph("It shall ", tracked("ins", "not "), tracked("del", "ever "), "pay."))
    assert source.blocks == (Block("It shall not pay."),)
    assert source.tracked_changes == 2


def test_moves_joined_paragraphs_and_deleted_rows_read_as_accepted():
    assert texts(
        paragraph(tracked("moveFrom", "Moved."), "One ", mark=tracked("del")),
        paragraph("sentence. ", tracked("moveTo", "Moved.")),
        table(row("Old", "1", properties=tracked("del")), row("New", "2")),
    ) == ["One sentence. Moved.", "New | 2"]


def test_a_real_tracked_file_reads_as_its_accepted_copy(shared_data):
    folder = shared_data / "contracts" / "word_features"
    marked, accepted = (
        read_word((folder / name).read_bytes(), name)
        for name in ("tracked.docx", "tracked_accepted.docx")
    )
    assert marked.blocks == accepted.blocks != ()
    assert marked.tracked_changes > accepted.tracked_changes == 0


def test_wrappers_give_their_text_and_fields_their_result():
    link = f"<w:hyperlink><w:smartTag>{run('the site')}</w:smartTag></w:hyperlink>"
    nested = field_step("begin") + field("REF a", "code") + field_step("separate")
    nested += run("shown") + field_step("end")
    simple = f'<w:fldSimple w:instr="DATE">{run(" today ")}</w:fldSimple>'
    body = control(
        paragraph(control(run("See ")), link, " and ", field("REF b", "7.1"), simple, nested)
    )
    assert texts(body) == ["See the site and 7.1 today shown"]


def test_a_field_that_is_never_closed_hides_no_later_paragraph():
    assert texts(paragraph("One", field_step("begin")), paragraph("Two")) == ["One", "Two"]


def test_check_boxes_symbols_tabs_and_hyphens_are_characters():
    box = field_step("begin", "<w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>")
    signs = '<w:r><w:sym w:font="Wingdings" w:char="F0A8"/><w:tab/><w:t>non</w:t>'
    signs += "<w:noBreakHyphen/><w:t>com</w:t><w:softHyphen/><w:t>pete</w:t></w:r>"
    assert texts(paragraph(box, field_step("end"), signs)) == ["☒☐\tnon-compete"]


def test_a_line_break_starts_a_block_unless_it_wraps_a_sentence():
    br = "<w:r><w:br/></w:r>"
    assert texts(paragraph("1. Fees are", br, "due.", br, br, "2. Term")) == [
        "1. Fees are due.",
        "2. Term",
    ]


def test_headings_come_from_styles_and_outline_levels_but_a_sentence_is_none():
    styles = style("2", name="heading 2") + style(
        "Part", '<w:pPr><w:outlineLvl w:val="0"/></w:pPr>'
    )
    sentence = "The Customer shall pay each invoice within thirty days."
    body = (
        paragraph("Fees", style="Part"),
        paragraph("Tax", style="2"),
        paragraph(sentence, style="2"),
    )
    assert read(*body, styles=styles).blocks == (
        Block("Fees", "heading", level=0),
        Block("Tax", "heading", level=1),
        Block(sentence),
    )


def test_short_cells_make_a_row_and_long_or_nested_ones_are_read_once():
    long = "The Supplier shall deliver. " * 10 + "End."
    merged = "<w:tcPr><w:vMerge/></w:tcPr><w:p/>"
    body = table(
        row("Fee", "10", "EUR"),
        row(merged, "20", "USD"),
        row("Scope", long),
        row("In", table(row("a", "b"))),
    )
    assert [(block.kind, block.text) for block in read(body).blocks] == [
        ("row", "Fee | 10 | EUR"),
        ("row", "20 | USD"),
        ("paragraph", "Scope"),
        ("paragraph", long),
        ("paragraph", "In"),
        ("row", "a | b"),
    ]


def test_notes_and_text_boxes_follow_their_paragraph_once():
    box = text_box(paragraph(tracked("ins", "Boxed")))
    source = read(
        paragraph("Fees", reference(5), box, reference(2, "endnote"), tracked("del", reference(6))),
        paragraph("Term"),
        footnotes=note(5, " Net of tax.", reference(5)) + note(6, "Deleted"),
        endnotes=note(2, "Last.", kind="endnote"),
    )
    assert source.blocks == (
        Block("Fees"),
        Block("Net of tax.", "footnote", "1"),
        Block("Boxed", "text box"),
        Block("Last.", "footnote", "i"),
        Block("Term"),
    )
    assert source.tracked_changes == 2


def test_hidden_text_and_a_generated_table_of_contents_are_left_out():
    styles = style("Secret", "<w:rPr><w:vanish/></w:rPr>") + style("TOC1", name="toc 1")
    hidden = run("not ", "<w:vanish/>") + run("ever ", '<w:rStyle w:val="Secret"/>')
    assert texts(
        paragraph(field_step("begin"), field_step("separate"), "1. Fees 3", style="TOC1"),
        paragraph("2. Term 4", field_step("end"), style="TOC1"),
        paragraph("It shall ", hidden, run("pay.", '<w:vanish w:val="0"/>')),
        styles=styles,
    ) == ["It shall pay."]


def test_hidden_struck_and_marginal_words_are_caveats():
    hidden = run("n", "<w:vanish/>") + run("ot ", "<w:vanish/>")
    source = read(
        paragraph("It shall ", hidden, run("ever ", "<w:strike/>"), "pay."),
        header=paragraph("Page 1 of 2"),
        footer=paragraph("Our terms apply.", text_box(paragraph("Draft"))),
        comments=f"<w:comment>{paragraph('Agreed by phone.')}</w:comment>",
    )
    assert source.blocks[0].text == "It shall pay."
    assert source.caveats == (
        Caveat("hidden", "not"),
        Caveat("struck", "ever"),
        Caveat("margin", "Our terms apply."),
        Caveat("margin", "Draft"),
        Caveat("comment", "Agreed by phone."),
    )


def test_embedded_files_equations_and_page_sized_pictures_are_unread_but_a_logo_is_not():
    def picture(inches):
        extent = f'<wp:extent cx="{inches * 914400}" cy="{inches * 914400}"/>'
        return f"<w:r><w:drawing><wp:inline>{extent}<a:blip/></wp:inline></w:drawing></w:r>"

    shape = '<v:shape style="width:450pt;height:9in"><v:imagedata/></v:shape>'
    old_picture = f"<w:r><w:pict>{shape}</w:pict></w:r>"
    equation = "<m:oMath><m:r><m:t>12</m:t></m:r></m:oMath>"
    source = read(
        "<w:altChunk/>",
        paragraph(equation, "<w:r><w:object/></w:r>"),
        paragraph(picture(1), picture(7), old_picture),
    )
    assert source.unread == (Unread("embedded"),) * 3 + (Unread("picture"),) * 2
    assert source.blocks == ()


@pytest.mark.parametrize(
    "content_type",
    [
        "application/vnd.ms-word.document.macroEnabled.main+xml",
        MAIN_TYPE.replace("document.main", "template.main"),
    ],
)
def test_templates_and_files_with_macros_are_read(content_type):
    data = altered("[Content_Types].xml", MAIN_TYPE, content_type)
    assert read_word(data, "a.docm").blocks == (Block("Terms"),)


def test_a_lost_picture_and_a_link_in_another_letter_case_are_forgiven():
    members = unzipped(word_file(paragraph("Fees", reference(1)), footnotes=note(1, "Net.")))
    members["word/_rels/document.xml.rels"] = links({"image": "NULL", "footnotes": "Footnotes.xml"})
    assert [block.text for block in read_word(zipped(members), "a.docx").blocks] == ["Fees", "Net."]


def with_slip(name, old, new):
    """`old` is replaced in the part's name and content. None for `new` leaves the part out."""
    numbering = definition(1, level(0, "%1."), level(1, "(%2)", "lowerLetter")) + instance(1, 1)
    body = paragraph("Fees", reference(1), number=(1, 0)), paragraph("Tax", number=(1, 1))
    members = unzipped(
        word_file(*body, numbering=numbering, footnotes=note(1, "Net."), settings="")
    )
    kinds = {kind: f"{kind}.xml" for kind in ("numbering", "footnotes", "settings")}
    members["word/_rels/document.xml.rels"] = links(kinds | {"image": "a%20b.bmp"}).encode()
    members["word/a b.bmp"] = b"BM"
    content = members.pop(name)
    assert old in name or old.encode() in content
    if new is not None:
        members[name.replace(old, new)] = content.replace(old.encode(), new.encode())
    return zipped(members)


SLIPS = {
    "no list of types": ("[Content_Types].xml", "", None),
    "the list in small letters": ("[Content_Types].xml", "Content_Types", "content_types"),
    "no type for the numbers": ("[Content_Types].xml", "/word/numbering", "/word/other"),
    "a wrong type for the notes": ("[Content_Types].xml", "footnotes+xml", "xml"),
    "a backslash": ("word/numbering.xml", "word/numbering", "word\\numbering"),
    "damaged settings": ("word/settings.xml", "</w:settings>", ""),
    "a link with no target": ("word/_rels/document.xml.rels", 'Target="settings.xml"', ""),
    "a first level with no index": ("word/numbering.xml", 'w:ilvl="0"', ""),
    "a second level with no index": ("word/numbering.xml", 'w:ilvl="1"', ""),
    "a number with a point": ("word/document.xml", 'numId w:val="1"', 'numId w:val="1.0"'),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_that_leaves_the_text_whole_loses_nothing(slip):
    blocks = read_word(with_slip(*SLIPS[slip]), "a.docx").blocks
    assert [(b.label, b.text) for b in blocks] == [("1.", "Fees"), ("1", "Net."), ("(a)", "Tax")]


def test_a_wrong_checksum_is_forgiven_in_a_picture_but_not_in_the_text():
    def with_wrong_checksum(name):
        data = bytearray(with_slip("word/settings.xml", "", None))
        data[data.rindex(b"PK\x01\x02", 0, data.rindex(name)) + 16] ^= 1
        return bytes(data)

    saved = open_word(with_wrong_checksum(b"word/a b.bmp"), "a.docx").save()
    assert unzipped(saved)["word/a b.bmp"] == b"BM"
    with pytest.raises(UsageError, match="is damaged"):
        read_word(with_wrong_checksum(b"word/document.xml"), "a.docx")


REFUSED = {
    "is damaged": lambda: word_file(paragraph("Terms"))[:-30],
    "is damaged, or": lambda: altered("word/document.xml", "</w:body>", ""),
    "not a Word file": lambda: zipped({"notes.txt": "Terms"}),
    "not a Word document": lambda: altered("word/document.xml", "w:body", "w:sheet"),
    "more than 5,000 files": lambda: zipped(dict.fromkeys(map(str, range(5_001)), "")),
    "too deeply": lambda: word_file("<w:sdt>" * 300 + "</w:sdt>" * 300),
    "entities": lambda: altered(
        "word/document.xml", "<w:document", '<!DOCTYPE d [<!ENTITY a "b">]><w:document'
    ),
    "Strict Open XML": lambda: altered(
        "_rels/.rels",
        "schemas.openxmlformats.org/officeDocument/2006",
        "purl.oclc.org/ooxml/officeDocument",
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(cause):
    with pytest.raises(UsageError, match=f"^deal.docx .*{cause}"):
        read_word(REFUSED[cause](), "deal.docx")


@pytest.mark.parametrize(("name", "limit"), [("a.xml", "100 MB of text"), ("a.png", "300 MB")])
def test_an_oversized_archive_is_refused_before_it_is_unpacked(name, limit):
    data = bytearray(zipped({name: "x"}))
    size = data.rindex(b"PK\x01\x02") + 24
    data[size : size + 4] = (int(limit[:3]) + 1 << 20).to_bytes(4, "little")
    with pytest.raises(UsageError, match=f"unpacks to more than {limit}"):
        read_word(bytes(data), "deal.docx")


def test_tables_nested_as_deeply_as_xml_allows_are_read():
    body = paragraph("Core")
    for _ in range(82):
        body = table(row(body))
    assert texts(body) == ["Core"]
