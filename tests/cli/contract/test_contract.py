import io
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import docx
import pytest

from tests.support.chat_server import DRIP
from tests.support.counsel import COURTESY
from tests.support.pdfs import image, pdf, prose
from tests.support.served_counsel import CONTRACT, PARAGRAPHS, PLAYBOOK, UNLIMITED, ServedCounsel

OURS = "--playbook", "ours.yaml"
FILES = "--html", "page.html", "--redline", "marked.docx"


@pytest.fixture(autouse=True)
def counsel(server, monkeypatch, folder):
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    Path("c.txt").write_text(CONTRACT)
    Path("ours.yaml").write_text(PLAYBOOK)
    return ServedCounsel(server)


@pytest.fixture
def word_file(folder):
    file = docx.Document()
    file.core_properties.subject = "The user's own"
    for paragraph in PARAGRAPHS:
        file.add_paragraph(paragraph)
    file.save("c.docx")
    return folder / "c.docx"


@pytest.fixture
def undrafted(stretto, counsel, word_file):
    """The run `r`, which has written its files without the amendment."""
    counsel.can_draft = False
    printed = stretto("contract", "c.docx", *OURS, *FILES, "--id", "r", "--exit-zero")
    counsel.can_draft = True
    assert printed.code == 3
    assert "stretto resume r" in printed.err and "out of order" in printed.out
    assert "up to the fees" not in markup("marked.docx")


def markup(path):
    with zipfile.ZipFile(path) as file:
        return file.read("word/document.xml").decode()


def pipe_in(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


def test_the_json_report(stretto):
    printed = stretto("contract", "c.txt", *OURS, "--party", "Supplier", "--format", "json")
    report = printed.json
    fields = "run status problems usage file round verdict summary party side deal playbook"
    more = "template findings advantages coverage undecided unread tracked_changes caveats"
    assert list(report) == f"{fields} {more} language disclaimer".split()
    assert (printed.code, report["verdict"], report["party"]) == (1, "REQUEST_CHANGES", "Supplier")
    assert [(f["number"], f["quote"]) for f in report["findings"]] == [("2", UNLIMITED)]


def test_a_template_is_compared_and_a_changed_figure_is_a_finding(stretto):
    Path("t.txt").write_text(CONTRACT.replace("30", "60"))
    report = stretto("contract", "c.txt", *OURS, "--against", "t.txt", "--format", "json").json
    severities = {finding["number"]: finding["severity"] for finding in report["findings"]}
    assert (report["template"], severities) == ("t.txt", {"1": "medium", "2": "low"})


def test_the_redline_holds_nothing_of_ours(stretto):
    printed = stretto(
        "contract", "c.txt", *OURS, *FILES, "--party", "Supplier", "--author", "Ann Li"
    )

    with zipfile.ZipFile("marked.docx") as file:
        everything = "".join(file.read(part).decode(errors="ignore") for part in file.namelist())
    ours = "Do not sign", "It is one-sided", "Settle for half", "A bad liability", "Limit it"
    assert all(words in printed.out for words in ours)
    for words in (*ours, "Stretto", "stand-in", "python-docx", "c.txt", "ours", "(high)"):
        assert words not in everything
    comments = docx.Document("marked.docx").comments
    assert [(each.author, each.text) for each in comments] == [("Ann Li", COURTESY)]
    assert set(re.findall(r'w:author="(.*?)"', everything)) == {"Ann Li"}


def test_a_rejected_amendment_is_left_out_of_the_next_export(stretto, word_file, server):
    printed = stretto("contract", "c.docx", *OURS, *FILES, "--party", "Supplier", "--id", "r")
    assert "#1" in printed.out and 'w:author="Supplier"' in markup("marked.docx")
    server.seen.clear()

    stretto("feedback", "r", "1", "rejected")
    again = stretto("resume", "r")
    assert "up to the fees" not in markup("marked.docx") and "leaves out 1 amendment" in again.err

    stretto("feedback", "r", "1", "accepted")
    stretto("contract", "c.docx", *OURS, "--party", "Supplier", "--id", "r", "--redline", "b.docx")
    assert "up to the fees" in markup("b.docx") and not server.seen


def test_the_user_is_told_what_to_check_before_sending_a_redline(stretto, word_file):
    file = docx.Document("c.docx")
    file.add_comment(file.paragraphs[0].runs, "We could live with 45.")
    file.save("c.docx")

    printed = stretto("contract", "c.docx", *OURS, *FILES)

    assert "You named no side" in printed.err and "had comments" in printed.err


def test_an_approval_or_exit_zero_exits_0(stretto, monkeypatch):
    assert stretto("contract", "c.txt", *OURS, "--exit-zero").code == 0
    pipe_in(monkeypatch, PARAGRAPHS[0].encode("utf-16"))
    printed = stretto("contract", "-", *OURS, "--lang", "zh", "--format", "html")
    assert printed.code == 0
    assert printed.out.startswith("<!DOCTYPE html>") and "无重大异议" in printed.out


def test_a_word_file_on_standard_input_is_marked_up(stretto, word_file, monkeypatch):
    pipe_in(monkeypatch, word_file.read_bytes())
    assert stretto("contract", "-", *OURS, *FILES).code == 1
    assert docx.Document("marked.docx").core_properties.subject == "The user's own"
    assert "<ins>up to the fees</ins>" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("gone.txt", "does not exist"),
        ("--thorugh", "Unknown option: --thorugh"),
        ("c.txt --party Nobody", "never mentions the party"),
        ("c.txt --playbook gone.yaml", "gone.yaml"),
        ("c.txt --against gone.txt", "gone.txt does not exist"),
        ("c.txt --encoding klingon", "not an encoding"),
        ("c.txt --reuse never", "never"),
        ("c.txt --id=-r", "hyphen"),
        ("c.txt --outline --html page.html", "--outline makes no page"),
        ("c.txt --author Ann", "Add --redline"),
        ("c.txt --redline a.docx --author=", "a name of 1 to"),
        ("c.txt --side customer", "needs a party"),
        ("c.txt --party Customer --side custmer", "Did you mean 'customer'"),
        ("c.txt --redline marked.pdf", "in .docx"),
        ("gone.txt --html gone/page.html", "cannot be written"),
        ("c.txt --html c.txt/page.html", "cannot be written"),
        ("c.txt --html .", "cannot be written"),
        ("c.txt --html ../work/c.txt", "is the contract"),
        ("c.txt --redline link.docx", "is the contract"),
        ("ours.yaml --against c.txt --html c.txt", "is the template"),
        ("c.txt --playbook ours.yaml --html ours.yaml", "is the playbook"),
        ("c.txt --store runs.db --html runs.db", "is the store"),
        ("c.txt --html a.docx --redline a.docx", "is the page"),
    ],
)
def test_bad_input_is_refused_before_a_model_is_loaded(stretto, monkeypatch, arguments, complaint):
    monkeypatch.setattr("stretto.Model.prepare", lambda _: pytest.fail("a model was loaded"))
    Path("link.docx").symlink_to("c.txt")
    printed = stretto("contract", *arguments.split())
    assert (printed.code, printed.out) == (2, "")
    assert complaint in printed.err
    assert Path("c.txt").read_text() == CONTRACT


def test_a_run_that_is_cut_short_claims_nothing(stretto, server):
    server.script(DRIP)
    printed = stretto("contract", "c.txt", *OURS, "--timeout", "0.1", "--format", "markdown")
    assert printed.code == 3
    opening = "# Contract review: No conclusion yet\n\n**c.txt**\n\nNothing was reviewed."
    assert printed.out.startswith(opening)
    assert "2 clauses could not be reviewed: 1–2." in printed.out


def test_an_outline_needs_no_model_and_no_store(stretto, server, store):
    printed = stretto("contract", "c.txt", "--outline", "--format", "json")
    clause = printed.json["clauses"][1]
    assert (printed.code, clause["number"], clause["text"], clause["page"]) == (
        0,
        "2",
        UNLIMITED,
        None,
    )
    assert f"\n2  {UNLIMITED}\n" in stretto("contract", "c.txt", "--outline").out
    assert not server.seen and not store.parent.exists()


@pytest.mark.parametrize("how", ["--outline", "--exit-zero"])
def test_a_scanned_page_is_named_and_exits_3(stretto, how, without_ocr):
    Path("c.pdf").write_bytes(pdf(prose(PARAGRAPHS[0] + " Time is of the essence." * 9), image()))
    printed = stretto("contract", "c.pdf", *OURS, how)
    assert printed.code == 3
    assert "Not read: scanned text on page 2." in printed.out and "ocr extra" in printed.out
    assert "resume" not in printed.err


def test_a_templates_scanned_page_is_named_in_the_reports_language(stretto):
    Path("t.pdf").write_bytes(pdf(prose(PARAGRAPHS[0] + " Time is of the essence." * 9), image()))
    printed = stretto("contract", "c.txt", *OURS, "--against", "t.pdf", "--lang", "zh")
    assert printed.code == 3 and "t.pdf：未能读取：第 2 页的扫描内容" in printed.out


def test_the_report_names_the_role_and_the_encoding_holds_for_the_template(stretto):
    text = "甲方：青禾\n\n第一條 甲方同意於三十日內付款。"
    Path("c.txt").write_text(text, "big5")
    options = "--against", "c.txt", "--encoding", "big5", "--party", "青禾"
    printed = stretto("contract", "c.txt", *OURS, *options)
    assert printed.code == 0 and "judged for 青禾 (甲方)" in printed.out


def test_an_outline_loads_only_what_it_needs():
    heavy = {"docx", "pypdfium2", "openai", "pydantic_ai", "stretto.teams.review"}
    program = (
        "import sys; from stretto.cli import main; main.run(['contract', 'c.txt', '--outline'])"
    )
    program += f"\nsys.exit({heavy} & set(sys.modules) or 0)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_resume_pays_only_for_what_failed_and_writes_the_files_again(
    stretto, undrafted, server, folder, monkeypatch
):
    server.seen.clear()
    monkeypatch.chdir(folder.parent)
    printed = stretto("resume", "r", "--format", "html")
    assert (printed.code, len(server.seen)) == (1, 2)
    assert printed.out == (folder / "page.html").read_text("utf-8")
    assert "up to the fees" in markup(folder / "marked.docx")
    assert docx.Document(str(folder / "marked.docx")).core_properties.subject == "The user's own"


def test_resume_marks_up_no_file_that_has_changed_or_gone(stretto, undrafted, word_file):
    Path("marked.docx").unlink()
    docx.Document().save(str(word_file))
    changed = stretto("resume", "r")
    word_file.unlink()
    gone = stretto("resume", "r")
    assert (changed.code, gone.code) == (3, 3)
    assert "c.docx has changed" in changed.err and "c.docx is gone" in gone.err
    assert "up to the fees" in gone.out and not Path("marked.docx").exists()


def test_resume_writes_nothing_that_a_shared_store_names(stretto, undrafted, store):
    Path("page.html").unlink()
    store.chmod(0o666)
    refused = stretto("resume", "r")
    assert refused.code == 2 and "Another user can write" in refused.err
    assert not Path("page.html").exists()
    assert stretto("contract", "c.docx", *OURS, *FILES, "--id", "r").code == 1


def test_resume_refuses_a_format_of_another_team(stretto, folder):
    stretto("contract", "c.txt", *OURS, "--id", "r")
    assert "text, json, markdown or html" in stretto("resume", "r", "--format", "sarif").err
    stretto("review", "c.txt", "--id", "code", "--max-calls", "1")
    assert "cannot be written as docx" in stretto("resume", "code", "--format", "docx").err


def test_the_files_of_a_chinese_report_are_announced_in_chinese(stretto):
    printed = stretto("contract", "c.txt", *OURS, *FILES, "--lang", "zh")
    assert (printed.err.count("已写入"), "Wrote" in printed.err) == (2, False)
