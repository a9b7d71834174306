"""A plain Word file of a document that came in another format."""

import io
from dataclasses import replace

import docx
from docx.shared import Pt

from stretto.documents.outline import Document
from stretto.documents.word.markup import W, writable

INDENT = 18
DEEPEST_INDENT = 5


def typeset(document: Document) -> tuple[Document, bytes]:
    """The file, and the document as it stands in that file: a block for each line."""
    file = docx.Document()
    file.core_properties.title = writable(document.name)[:255]
    file.core_properties.author = file.core_properties.comments = ""
    if document.language == "zh":
        for language in file.styles.element.iter(W + "lang"):
            language.set(W + "eastAsia", "zh-CN")
        fonts = file.styles["Normal"].element.get_or_add_rPr().get_or_add_rFonts()
        fonts.set(W + "eastAsia", "SimSun")
    # Adding at the end would search the whole body each time.
    end = file.add_paragraph()
    clauses, blocks = [], 0
    depths: dict[int | None, int] = {}
    for clause in document.clauses:
        depths[clause.id] = depths.get(clause.parent, -1) + 1
        text, heading = writable(clause.text), writable(clause.heading)
        lines = [line for line in text.split("\n") if line.strip()]
        number = writable(clause.number).strip()
        lines = lines or ([""] if number else [])
        for position, line in enumerate(lines):
            paragraph = end.insert_paragraph_before()
            indent = INDENT * min(depths[clause.id], DEEPEST_INDENT)
            paragraph.paragraph_format.left_indent = Pt(indent)
            if position == 0:
                title = heading if line.startswith(heading) else ""
                paragraph.add_run(f"{number} {title}" if number else title).bold = True
                line = line.removeprefix(title)
            paragraph.add_run(line)
        clauses.append(replace(clause, text=text, blocks=tuple(range(blocks, blocks + len(lines)))))
        blocks += len(lines)
    saved = io.BytesIO()
    file.save(saved)
    return replace(document, clauses=tuple(clauses)), saved.getvalue()
