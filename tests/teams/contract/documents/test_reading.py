import io
import re
import zipfile

import docx
import pytest

from stretto import UsageError
from stretto.teams.contract.documents.reading import (
    document_from_bytes,
    document_from_text,
    read_document,
)
from tests.support.pdfs import FEES, TERM, pdf, prose, text

ENGLISH = f"{FEES}\n\n{TERM}\n"
CHINESE = (
    "第一条 付款\n甲方应当在三十日内以 USD 支付全部费用。\n\n第二条 期限\n本合同有效期为一年。\n"
)
PDF = pdf(prose(FEES, TERM))
OLE = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504)
HTML = "<html><body><p>1. Fees</p></body></html>"


def word(*paragraphs):
    document, file = docx.Document(), io.BytesIO()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    document.save(file)
    return file.getvalue()


def archive(*parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as package:
        for part in parts:
            package.writestr(part, "")
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "format"),
    [
        ("deal.PDF", PDF, "pdf"),
        ("deal.docx", PDF, "pdf"),
        ("download", b"Content-Type: application/pdf\r\n\r\n" + PDF, "pdf"),
        ("deal.doc", word(FEES, TERM), "docx"),
        ("deal.MD", ENGLISH.encode(), "markdown"),
        ("deal.Markdown", ENGLISH.encode(), "markdown"),
        ("合同", ENGLISH.encode(), "text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_content_chooses_the_reader_before_the_name_does(tmp_path, name, data, format):
    (tmp_path / name).write_bytes(data)
    document = read_document(tmp_path / name)
    assert (document.name, document.format, document.language) == (name, format, "en")
    assert [(c.number, c.text) for c in document.clauses] == [("1", FEES[3:]), ("2", TERM[3:])]


def test_text_that_mentions_a_format_is_text():
    assert document_from_bytes(b"PKI files start with %PDF-1.7 or <html>.", "a").format == "text"


@pytest.mark.parametrize("encoding", ["utf_8_sig", "utf_16", "gbk"])
def test_text_reads_alike_however_it_was_saved(encoding):
    document = document_from_bytes(CHINESE.replace("\n", "\r\n").encode(encoding), "contract")
    assert document == document_from_text(CHINESE)
    assert document.language == "zh"


def test_an_encoding_can_be_given():
    text = "第一條 本合約有效期為一年。"
    assert document_from_bytes(text.encode("big5"), "contract", "big5") == document_from_text(text)
    with pytest.raises(UsageError, match="not an encoding"):
        document_from_bytes(b"1. Fees", "contract", "latin-99")


def test_a_chinese_name_leaves_a_contract_english():
    assert document_from_text(f"Party: 北风贸易（上海）有限公司\n\n{ENGLISH}").language == "en"


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", b"", "is empty"),
        ("a.txt", b" \r\n", "is empty"),
        ("a.md", b"---\n", "holds no text"),
        ("a.pdf", pdf(""), "holds no text"),
        ("a.docx", word(), "holds no text"),
        ("a.docx", OLE, r"old Word file.*save it as \.docx"),
        ("a.docx", OLE + "EncryptedPackage".encode("utf_16_le"), "encrypted.*password"),
        ("a.doc", rb"{\rtf1\ansi Fees}", "RTF"),
        ("a.doc", HTML.encode(), "web page"),
        ("a.doc", HTML.encode("utf_16"), "web page"),
        ("a.doc", b"MIME-Version: 1.0\nContent-Type: multipart/related", "web archive"),
        ("a.odt", archive("mimetype", "META-INF/manifest.xml"), "OpenDocument"),
        ("a.xlsx", archive("xl/workbook.xml"), "Excel"),
        ("a.pptx", archive("ppt/presentation.xml"), "PowerPoint"),
        ("a.zip", archive("deal.docx"), "ZIP archive.*Unpack"),
        ("a.pdf", b"\xff\xd8\xff\xe0\0\x10JFIF", r"image.*\[ocr\]"),
        ("a.heic", b"\0\0\0\x18ftypheic", "HEIC.*JPEG"),
        ("a.PDF", b"Access denied", "is not a PDF"),
        ("a.docx", b"Access denied", "is not a Word file"),
        ("a.docx", word(FEES)[:2000], "damaged"),
        ("a.pdf", PDF[:200], "damaged"),
        ("a.bin", bytes(range(256)), "is not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_file_and_the_cause(name, data, cause, without_ocr):
    with pytest.raises(UsageError, match=f"^{re.escape(name)} .*{cause}"):
        document_from_bytes(data, name)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(UsageError, match=r"deal\.pdf does not exist"):
        read_document(tmp_path / "deal.pdf")
    with pytest.raises(UsageError, match="is a folder"):
        read_document(tmp_path)


def test_an_oversized_file_is_refused(tmp_path):
    with (tmp_path / "deal.pdf").open("wb") as file:
        file.truncate(201 * 10**6)
    with pytest.raises(UsageError, match="over the limit of 200 MB"):
        read_document(tmp_path / "deal.pdf")


@pytest.mark.parametrize("data", [PDF, ENGLISH.encode()], ids=["pdf", "text"])
@pytest.mark.parametrize("unit", ["characters", "clauses"])
def test_too_much_text_is_refused(monkeypatch, unit, data):
    monkeypatch.setattr(f"stretto.teams.contract.documents.reading.MAX_{unit.upper()}", 1)
    with pytest.raises(UsageError, match=f"over the limit of 1 {unit}"):
        document_from_bytes(data, "deal")


# The file, its language and pages, a clause's number and page, and words that are in that clause.
PUBLIC_CONTRACTS = [
    ("bonterms_psa_cover.docx", "en", None, "", None, "Licensed Deliverables"),
    ("commonpaper_csa_with_ai.docx", "en", None, "5.5(b)", None, "within 60 days"),
    ("commonpaper_mutual_nda.md", "en", None, "9", None, "Governing Law and Jurisdiction"),
    ("cuad_c05_service.pdf", "en", 9, "7(2)(d)", 4, "obligations of Service Recipient"),
    ("cuad_c10_distributor.pdf", "en", 10, "4.2", 6, "upon 30 days prior written notice"),
    ("zh_data_processing.docx", "zh", None, "第四条 9（2）", None, "投诉、权利主张、指控"),
    ("zh_mandate.txt", "zh", None, "第一条", None, "委托事务"),
]


def test_every_public_contract_reads(shared_data):
    folder = shared_data / "contracts"
    assert {path.name for path in folder.glob("*.*")} >= {row[0] for row in PUBLIC_CONTRACTS}
    for name, language, pages, number, page, words in PUBLIC_CONTRACTS:
        document = read_document(folder / name)
        assert (document.language, document.pages, document.unread) == (language, pages, ()), name
        assert (number, page) in {(c.number, c.page) for c in document.clauses if words in c.text}


def test_an_encoding_that_writes_a_byte_order_mark_can_be_named():
    document = document_from_bytes(CHINESE.encode("utf-8-sig"), "a.txt", "utf-8-sig")
    assert document == document_from_text(CHINESE, "a.txt")


def test_text_whose_place_overflows_is_kept():
    page = text("Fees") + "999999999 0 0 999999999 0 0 cm " * 9 + text("Term", 0, 792)
    clauses = document_from_bytes(pdf(page), "a.pdf").clauses
    assert [word in " ".join(c.text for c in clauses) for word in ("Fees", "Term")] == [True, True]
