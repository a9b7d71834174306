"""LibreOffice as a second opinion. It is slow to start, so there is one test."""

import re

from stretto.teams.contract.documents.model import Clause, Document, Edit
from stretto.teams.contract.documents.word.reading import read_word
from stretto.teams.contract.documents.word.redlining import redline
from tests.support.word_files import shown_by_libreoffice

# From 100 on, Word writes this file's format digit by digit, and LibreOffice does not.
COMPARABLE = {"zh_autonumber": 99}


def squeezed(text):
    return re.sub(r"\s", "", text)


def test_libreoffice_shows_the_same_numbers_and_opens_a_redline(shared_data, tmp_path):
    files = {path.stem: path.read_bytes() for path in (shared_data / "contracts").rglob("*.docx")}
    sources = {name: read_word(data, name) for name, data in files.items()}
    blocks = sources["commonpaper_csa_with_ai"].blocks
    at = max(at for at, block in enumerate(blocks) if block.label)
    clause = Clause(id=1, number="1", text=blocks[at].text, blocks=(at,))
    document = Document(name="a", format="docx", language="en", clauses=(clause,))
    edits = [Edit(clause=id, old="", new=f"Added at {id}.", comment="Why") for id in (1, None)]
    files["marked"] = redline(document, edits, files["commonpaper_csa_with_ai"])
    files["typeset"] = redline(document, edits, None)

    shown = shown_by_libreoffice(files, tmp_path)

    compared = 0
    for name, source in sources.items():
        lines = iter(map(squeezed, shown[name].splitlines()))
        for block in [block for block in source.blocks if block.label][: COMPARABLE.get(name)]:
            opening = squeezed(block.label + block.text[:20])
            assert any(line.startswith(opening) for line in lines), f"{name}: {opening}"
            compared += 1
    assert compared == 241
    for name in ("marked", "typeset"):
        assert "Added at 1.\n" in shown[name] and "Added at None.\n" in shown[name]
