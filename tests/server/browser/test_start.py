"""From New run to a downloaded result, as a person does it."""

import asyncio
import io
import json
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

import docx
import pytest
from playwright.async_api import expect
from pydantic import BaseModel

from stretto import File, Team, context, step
from stretto.sandbox import Sandbox
from stretto.teams.registry import load_target, registered
from stretto.testing import ScriptedModel
from tests.support import counsel, reviewer
from tests.support.browser import hurry, scrolls_sideways, visit
from tests.support.desk import MARKUP
from tests.support.site import Site

pytestmark = pytest.mark.asyncio(loop_scope="session")

EXPENSES = Path(__file__).parents[3] / "examples" / "expenses"
TERMS = [
    "1. The Customer shall pay the Supplier within 30 days.",
    "2. The Supplier shall bear unlimited liability.",
    "3. The Supplier shall indemnify the Customer against all claims.",
    "4. The Customer may ask for reports.",
]
DIFF = f"""\
--- a/shop/总计.js
+++ b/shop/总计.js
@@ -7,3 +7,4 @@
 function total(items) {{
-  return sum(items);
+  show('{MARKUP}');
+  return sum(items) - 1; // FLAG logic high
 }}
"""


def teams():
    review = replace(registered("review"), model=ScriptedModel(reviewer.script()))
    return review, replace(registered("contract"), model=counsel.lawyer())


def word_file(name, paragraphs):
    document, saved = docx.Document(), io.BytesIO()
    document.core_properties.subject = "The user's own"
    for text in paragraphs:
        document.add_paragraph(text)
    document.save(saved)
    return upload(name, saved.getvalue())


def upload(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


async def tab_to(tab, control):
    await expect(control).to_be_attached()
    for _ in range(60):
        if await control.evaluate("control => control === document.activeElement"):
            return
        await tab.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {control}")


async def drop(tab, target, name, text):
    data = await tab.evaluate_handle(
        "([name, text]) => { const data = new DataTransfer();"
        " data.items.add(new File([text], name)); return data; }",
        [name, text],
    )
    await tab.dispatch_event(target, "drop", {"dataTransfer": data})


async def output_of(tab, site):
    await tab.wait_for_url("**/runs/**")
    run = tab.url.partition("/runs/")[2].removesuffix("/report")
    return (await asyncio.to_thread(site.until, run, "ok"))["output"]


async def test_a_contract_goes_from_upload_to_a_redline_by_keyboard_alone(tab):
    keys = tab.keyboard
    with Site(*teams()) as site:
        await hurry(tab)
        await visit(tab, site)
        for name in ("New run", "Contract"):
            await tab_to(tab, tab.get_by_role("link", name=name))
            async with tab.expect_navigation():
                await keys.press("Enter")
        async with tab.expect_file_chooser() as asked:
            await tab_to(tab, tab.get_by_label("Contract", exact=True))
            await keys.press("Space")
        await (await asked.value).set_files(word_file("供货合同.docx", TERMS))
        await expect(tab.get_by_text("Read 4 clauses")).to_be_visible()
        await tab_to(tab, tab.get_by_role("radio", name="Customer", exact=True))
        await keys.press("ArrowRight")
        await tab_to(tab, tab.get_by_role("button", name="Start"))
        await keys.press("Enter")

        await tab.wait_for_url("**/report")  # And for its scripts.
        await expect(tab.get_by_text("Risk is judged for Supplier")).to_be_visible()
        await tab.wait_for_load_state()  # The text may show before the keys' script has come.
        await keys.press("d")
        await keys.press("Enter")
        await expect(tab.get_by_role("alert")).to_contain_text("No amendment is accepted yet")
        liable, indemnity = (tab.locator(".clause", has_text=text[3:]) for text in TERMS[1:3])
        text, card = [
            await liable.locator(part).first.bounding_box() for part in (".terms", "article")
        ]
        assert card["x"] >= text["x"] + text["width"] and abs(card["y"] - text["y"]) < 20
        for key in "jjk":
            await keys.press(key)
        await keys.press("Enter")
        await expect(liable.locator(".inclusion")).to_have_text("In the redline")
        await expect(indemnity.locator(".inclusion")).to_have_text("Not in the redline")
        await expect(tab.locator("#deliverables [role=status]")).to_contain_text("1 of ")
        async with tab.expect_download() as saving:
            await keys.press("d")
            await keys.press("Enter")

        saved = await saving.value
        assert saved.suggested_filename == "供货合同-redline.docx"
        with zipfile.ZipFile(await saved.path()) as redline:
            body, about = (
                redline.read(part) for part in ("word/document.xml", "docProps/core.xml")
            )
        assert body.count(counsel.CAP.encode()) == 1 and b"The user's own" in about
        assert body.index(counsel.CAP.encode()) < body.index(b"indemnify")
        await tab.set_viewport_size({"width": 360, "height": 740})
        assert not await scrolls_sideways(tab)


async def test_a_redline_holds_what_the_page_says_though_an_answer_is_slow_or_anothers(tab):
    with Site(*teams()) as site:
        given = {"text": "\n\n".join(TERMS), "party": "Supplier"}
        await asyncio.to_thread(site.until, run := site.start("contract", given), "ok")
        await visit(tab, site, f"/runs/{run}/report")
        await tab.get_by_role("button", name="Live").click()
        first, second = (tab.locator(".clause form").nth(n) for n in range(2))
        link = tab.locator("#deliverables").get_by_role("link", name="accepted only")

        held = asyncio.Queue()
        await tab.route("**/findings/*", lambda route: held.put_nowait(route))
        await first.get_by_role("button", name="Accept").click()
        async with tab.expect_download() as saving:
            await link.click()
            await (await held.get()).continue_()
        with zipfile.ZipFile(await (await saving.value).path()) as redline:
            assert redline.read("word/document.xml").count(counsel.CAP.encode()) == 1

        site.client.patch(await second.get_attribute("data-finding"), json={"answer": "accepted"})
        await link.click()
        await expect(tab.get_by_role("alert")).to_contain_text("Someone has changed an answer")
        await expect(tab.locator("#deliverables [role=status]")).to_contain_text("2 of ")


async def test_a_bad_file_gets_its_reason_and_nothing_typed_is_lost(tab):
    with Site(*teams()) as site:
        await tab.set_viewport_size({"width": 360, "height": 740})
        await visit(tab, site)
        await tab.goto(f"{site.url}/new?team=contract")
        start, side = tab.get_by_role("button", name="Start"), tab.get_by_label("Your side").first
        await side.fill("Nobody")
        await start.click()
        await expect(tab.get_by_role("alert")).to_have_text("Contract: Choose a file.")

        await drop(tab, "h1", "terms.pdf", "Not a PDF.")
        await expect(tab.get_by_role("alert")).to_contain_text("terms.pdf is named .pdf but is not")
        await tab.get_by_label("Contract", exact=True).set_input_files(word_file("b.docx", TERMS))
        sent = "\r\n\r\n".join(TERMS).replace("30", "60").encode("utf-16")
        await tab.get_by_label("Last round").set_input_files(upload("sent.txt", sent))
        await drop(tab, '[data-upload="template"]', "ours.md", TERMS[0])
        await expect(tab.get_by_text("Read 1 clause")).to_be_visible()
        await start.click()
        await expect(tab.get_by_role("alert")).to_contain_text("never mentions the party 'Nobody'")
        await expect(side).to_have_value("Nobody")
        assert not await scrolls_sideways(tab)

        await tab.get_by_role("radio", name="Customer", exact=True).check()
        await start.click()
        report = await output_of(tab, site)
        assert (report["party"], report["template"]) == ("Customer", "ours.md")
        assert report["round"]["previous"] == "sent.txt" and report["round"]["changes"]


async def test_a_review_shows_each_finding_under_its_line_and_downloads(tab):
    with Site(*teams()) as site:
        await hurry(tab)
        await visit(tab, site, "/new")
        await tab.get_by_label("Or paste the change").fill(DIFF)
        await drop(tab, ".drop", "other.js", "run();\n")
        await expect(tab.get_by_text("1 file to review")).to_be_visible()
        await tab.get_by_role("button", name="Start").click()

        rows = tab.locator(".listing", has_text="shop/总计.js").first.locator("tr")
        await expect(rows).to_have_count(7)
        cells = await rows.evaluate_all(
            "rows => rows.map((r) => [...r.cells].map((c) => c.textContent))"
        )
        assert cells[2:4] == [
            ["8", "", "−", "  return sum(items);"],
            ["", "8", "+", f"  show('{MARKUP}');"],
        ]
        assert cells[4][1] == "9" and "Verifier: I looked." in cells[5][1]
        assert cells[6] == ["9", "10", "", "}"]
        await expect(tab.locator(".listing h2")).to_have_text(["shop/总计.js", "other.js"])
        assert await tab.locator("main img").count() == 0

        await tab.set_viewport_size({"width": 360, "height": 740})
        await tab.locator("#downloads summary").click()
        assert not await scrolls_sideways(tab)
        async with tab.expect_download() as saving:
            await tab.get_by_role("link", name="SARIF").click()
        log = json.loads(Path(await (await saving.value).path()).read_text("utf-8"))
        assert len(log["runs"][0]["results"]) == 1


class Damage(BaseModel):
    part: str
    photo: File


class Claim(BaseModel):
    amount: int
    receipt: File
    damages: list[Damage] = []


@step
def claim(given: Claim) -> list[object]:
    files = [given.receipt, *(damage.photo for damage in given.damages)]
    return [given.amount, *(f"{file.name}: {file.data.hex()}" for file in files)]


class Reader(BaseModel):
    name: str


@step
async def shout(text: str) -> str:
    return f"{text.upper()}, {context().deps(Reader).name}"


async def test_other_teams_get_a_form_from_their_definition(tab):
    auditor = ScriptedModel({"auditor": lambda _: {"reason": "Too dear.", "allowed": False}})
    expenses = replace(load_target(f"{EXPENSES}/stretto_expenses.py:team"), model=auditor)
    start = tab.get_by_role("button", name="Start")
    with Site(claim, Team("shout", shout, target="shout", deps_type=Reader), expenses) as site:
        await visit(tab, site, "/new")
        await tab.get_by_label("Receipt").set_input_files(upload("收据.bin", b"\0\xff"))
        await start.click()
        await expect(tab.get_by_role("alert")).to_contain_text("Amount: ")
        await tab.get_by_label("Amount").fill("12")
        await tab.get_by_role("button", name="Add an item").click()
        await tab.get_by_label("Part").fill("door")
        await tab.locator("li input[type=file]").set_input_files(upload("door.bin", b"\1"))
        await start.click()
        assert await output_of(tab, site) == [12, "收据.bin: 00ff", "door.bin: 01"]

        await tab.goto(f"{site.url}/new?team=shout")
        await tab.get_by_label("Input").fill("hey")
        await tab.get_by_label("Name").fill("Ann")
        await tab.keyboard.press("Control+Enter")
        assert await output_of(tab, site) == "HEY, Ann"

        await tab.goto(f"{site.url}/new?team=expenses")
        await tab.get_by_label("Files").set_input_files(upload("notes.txt", b"?"))
        await start.click()
        await expect(tab.get_by_role("alert")).to_contain_text("reads *.csv, and not notes.txt")
        await tab.get_by_role("button", name="Remove notes.txt").click()
        await tab.get_by_label("Files").set_input_files(EXPENSES / "claims.csv")
        await start.click()
        assert (await output_of(tab, site))["checked"] == 3


async def test_a_served_build_starts_in_its_own_repository(tab, tmp_path):
    (repository := tmp_path / "ours").mkdir()
    team = registered("build").configure({"repo": repository, "sandbox": Sandbox(off=True)})
    with Site(replace(team, model=ScriptedModel({}))) as site:
        await visit(tab, site, "/new")
        await expect(tab.get_by_text(f"on a new branch in {repository.resolve()}")).to_be_visible()
        await tab.get_by_label("Requirement").fill("Add a basket.")
        await tab.get_by_role("button", name="Start").click()
        await tab.wait_for_url("**/report")
        order = site.get(tab.url.removesuffix("report") + "values/input").json()
        assert order["requirement"] == "Add a basket."
        assert order["repository"] == str(repository.resolve())


async def test_download_is_offered_as_soon_as_a_watched_run_ends(tab):
    watched = threading.Event()
    with Site(step(lambda _: watched.wait(60), name="wait")) as site:
        await hurry(tab)
        await visit(tab, site, f"/runs/{site.start('wait', None)}")
        await expect(tab.get_by_role("button", name="Download")).to_be_disabled()
        watched.set()
        await expect(tab.locator("#downloads summary")).to_be_visible()
