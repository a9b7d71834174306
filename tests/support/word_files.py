"""Small Word files, written as XML, and what a word processor makes of them."""

import io
import shutil
import subprocess
import zipfile

import pytest
from lxml import etree

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
OPEN_XML = "http://schemas.openxmlformats.org"
NAMESPACES = (
    f'xmlns:w="{W[1:-1]}" xmlns:mc="{OPEN_XML}/markup-compatibility/2006" '
    f'xmlns:wp="{OPEN_XML}/drawingml/2006/wordprocessingDrawing" '
    f'xmlns:a="{OPEN_XML}/drawingml/2006/main" xmlns:v="urn:schemas-microsoft-com:vml" '
    f'xmlns:m="{OPEN_XML}/officeDocument/2006/math" '
    'xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape"'
)
MAIN_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"


def word_file(*body, **parts):
    """`parts` are the contents of `styles`, `numbering`, `footnotes` and so on."""
    parts = {"document": f"<w:body>{''.join(body)}</w:body>", **parts}
    types = "".join(
        f'<Override PartName="/word/{name}.xml" ContentType="'
        f'{MAIN_TYPE if name == "document" else MAIN_TYPE.replace("document.main", name)}"/>'
        for name in parts
    )
    return zipped(
        {
            "[Content_Types].xml": f'<Types xmlns="{OPEN_XML}/package/2006/content-types">'
            '<Default Extension="rels" '
            f'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{types}'
            "</Types>",
            "_rels/.rels": links({"officeDocument": "word/document.xml"}),
            "word/_rels/document.xml.rels": links({n: f"{n}.xml" for n in list(parts)[1:]}),
            **{f"word/{n}.xml": f"<w:{n} {NAMESPACES}>{xml}</w:{n}>" for n, xml in parts.items()},
        }
    )


def links(targets):
    entries = "".join(
        f'<Relationship Id="{kind}" Target="{target}" '
        f'Type="{OPEN_XML}/officeDocument/2006/relationships/{kind}"/>'
        for kind, target in targets.items()
    )
    return f'<Relationships xmlns="{OPEN_XML}/package/2006/relationships">{entries}</Relationships>'


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def part(data, name="document"):
    return etree.fromstring(unzipped(data)[f"word/{name}.xml"])


def run(text, formatting=""):
    return f'<w:r><w:rPr>{formatting}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def runs(*contents):
    return "".join(each if each.startswith("<") else run(each) for each in contents)


def paragraph(*contents, style="", number=None, mark="", properties=""):
    """`number` is a list's id and a level."""
    style = style and f'<w:pStyle w:val="{style}"/>'
    numbered = numbered_as(*number) if number else ""
    properties = f"{style}{numbered}<w:rPr>{mark}</w:rPr>{properties}"
    return f"<w:p><w:pPr>{properties}</w:pPr>{runs(*contents)}</w:p>"


def numbered_as(list_id, depth=None):
    level = "" if depth is None else f'<w:ilvl w:val="{depth}"/>'
    return f'<w:numPr>{level}<w:numId w:val="{list_id}"/></w:numPr>'


def level(depth, pattern, format="decimal", extra="", start=1):
    return (
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="{start}"/><w:numFmt w:val="{format}"/>{extra}'
        f'<w:lvlText w:val="{pattern}"/></w:lvl>'
    )


def definition(id, *levels):
    return f'<w:abstractNum w:abstractNumId="{id}">{"".join(levels)}</w:abstractNum>'


def instance(id, of, overrides=""):
    return f'<w:num w:numId="{id}"><w:abstractNumId w:val="{of}"/>{overrides}</w:num>'


def style(id, content="", name=None):
    return f'<w:style w:styleId="{id}"><w:name w:val="{name or id}"/>{content}</w:style>'


def table(*rows):
    return f"<w:tbl>{''.join(rows)}</w:tbl>"


def row(*cells, properties=""):
    filled = (cell if cell.startswith("<") else paragraph(cell) for cell in cells)
    return (
        f"<w:tr><w:trPr>{properties}</w:trPr>{''.join(f'<w:tc>{c}</w:tc>' for c in filled)}</w:tr>"
    )


def tracked(kind, *contents, id=1):
    inner = runs(*contents)
    if kind == "del":
        inner = inner.replace("<w:t ", "<w:delText ").replace("</w:t>", "</w:delText>")
    return f'<w:{kind} w:id="{id}" w:author="Counsel">{inner}</w:{kind}>'


def control(content, settings=""):
    return f"<w:sdt><w:sdtPr>{settings}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def field_step(step, content=""):
    return f'<w:r><w:fldChar w:fldCharType="{step}">{content}</w:fldChar></w:r>'


def field(code, *result):
    begin, separate, end = map(field_step, ("begin", "separate", "end"))
    return f"{begin}<w:r><w:instrText>{code}</w:instrText></w:r>{separate}{runs(*result)}{end}"


def text_box(content):
    box = f"<w:txbxContent>{content}</w:txbxContent>"
    return (
        f'<w:r><mc:AlternateContent><mc:Choice Requires="wps"><w:drawing>{box}</w:drawing>'
        f"</mc:Choice><mc:Fallback><w:pict><v:shape><v:textbox>{box}</v:textbox></v:shape></w:pict>"
        "</mc:Fallback></mc:AlternateContent></w:r>"
    )


def reference(id, kind="footnote"):
    return f'<w:r><w:{kind}Reference w:id="{id}"/></w:r>'


def note(id, *contents, kind="footnote"):
    return f'<w:{kind} w:id="{id}">{paragraph(*contents)}</w:{kind}>'


def rejected(data):
    """The file after Reviewer's changes are rejected."""
    members = unzipped(data)
    for name in {"word/document.xml", "word/footnotes.xml"} & set(members):
        root = etree.fromstring(members[name])
        for change in root.findall(f".//*[@{W}author='Reviewer']"):
            if change.tag == W + "ins":
                change.tag = W + "del"
            elif change.tag == W + "pPrChange":
                properties = change.getparent()
                properties[:] = [*change[0], *properties.iterchildren(W + "rPr", W + "sectPr")]
            elif change.tag == W + "del":
                change.tag = W + "ins"
                for text in change.iter(W + "delText", W + "delInstrText"):
                    text.tag = W + ("t" if text.tag == W + "delText" else "instrText")
        members[name] = etree.tostring(root)
    return zipped(members)


def shown_by_libreoffice(files, folder):
    """The text of each file, by name. One call converts them all, since it is slow to start."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    for name, data in files.items():
        (folder / f"{name}.docx").write_bytes(data)
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "txt:Text (encoded):UTF8"]
    command += [f"{name}.docx" for name in files]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=120)
    return {name: (folder / f"{name}.txt").read_text("utf-8-sig") for name in files}
