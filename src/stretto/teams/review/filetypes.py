"""What a file is, by its name or its first lines. That decides who reviews it, if anyone."""

import re
from pathlib import PurePosixPath
from typing import Literal

Kind = Literal["code", "settings", "prose"]

HEADER_LINES = 20
DELETED, GENERATED = "deleted", "generated code"
VENDORED_FOLDERS = frozenset(
    """
    .git .hg .svn .venv venv .tox node_modules __pycache__ .mypy_cache .pytest_cache
    .ruff_cache
    """.split()
)
_LOCK_FILES = frozenset(
    """
    npm-shrinkwrap.json go.sum go.work.sum package.resolved shrinkwrap.yaml pylock.toml
    """.split()
)
_LOCK_ENDINGS = tuple(
    """
    .lock .lockb .lockfile .lock.json .lock.hcl -lock.json -lock.yaml -lock.yml
    """.split()
)
_GENERATED_ENDINGS = tuple(
    """
    .min.js .min.mjs .min.css _pb2.py _pb2.pyi _pb2_grpc.py
    .pb.go .pb.gw.go .pb.cc .pb.h .pb.swift .pb.dart _pb.js _pb.d.ts .g.dart .freezed.dart
    .designer.cs .g.cs .generated.cs .generated.ts .pnp.cjs
    """.split()
)
_DATA = frozenset(
    """
    .csv .tsv .psv .jsonl .ndjson .geojson .topojson .har .arff .svg .log .snap .map
    """.split()
)
# Tools write these in any size, and nothing runs them.
_BULK = frozenset(".json .xml .sql .txt .md .rst .css".split())
_MANIFESTS = frozenset("package.json composer.json pom.xml build.xml requirements.txt".split())
_ASSETS = frozenset(
    """
    .png .jpg .jpeg .gif .webp .avif .bmp .ico .icns .tif .tiff .heic .psd .pdf .doc .docx .xls
    .xlsx .ppt .pptx .odt .ods .ttf .otf .woff .woff2 .eot .mp3 .mp4 .m4a .wav .ogg .flac .webm
    .mov .avi .zip .gz .tgz .bz2 .xz .zst .7z .tar .bin .dat .db .sqlite .sqlite3 .parquet .npy
    .npz .h5 .onnx .safetensors .gguf .mo .glb .ds_store
    """.split()
)
_COMPILED = frozenset(".pyc .pyd .so .dll .dylib .exe .class .jar .war .whl .wasm .node".split())
_EXECUTABLE_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\0asm", b"MZ\x90")
# Beside the languages that lizard knows.
_SCRIPTS = frozenset(".sh .bash .zsh .ps1 .psm1 .bat .cmd .pyi .pyw".split())
# Lizard knows these too, but is slow to import.
_COMMON = frozenset(".py .js .ts .go .java .rs".split())
_GENERATED_MARKER = re.compile(
    r"""^[ \t]*(?:\#|//|/\*|\*|--|<!--|;|%|\"{3})\W*
        (?: @generated\b | <?auto-generated\s*/?>
          | (?:(?:this\ )?(?:code|file)\ (?:is\ |was\ |has\ been\ )?)?
            (?: (?:auto-?|automatically\ )generated\ (?:by|from|file|code)\b
              | (?:auto-?|automatically\ )?generated\b.*\bdo\ not\ (?:edit|modify)\b )
          | do\ not\ (?:edit|modify)\b.*generated\b )""",
    re.IGNORECASE | re.VERBOSE,
)
_PROSE = frozenset(
    """
    .md .rst .txt .adoc license licence readme notice authors changelog
    """.split()
)
_SETTINGS = frozenset(
    """
    .json .yaml .yml .toml .ini .cfg .conf .properties .env .xml .tf .tfvars .css .pem .key
    dockerfile .gitignore .gitattributes .editorconfig .npmrc
    """.split()
)


def kind_of(path: str) -> Kind:
    """An unknown file counts as code, which gets the fullest review."""
    ending = _ending(path)
    return "prose" if ending in _PROSE else "settings" if ending in _SETTINGS else "code"


def is_python(path: str) -> bool:
    return _ending(path) in (".py", ".pyi", ".pyw")


def is_program(path: str) -> bool:
    """Its name is that of source code in a known language."""
    if _ending(path) in _SCRIPTS | _COMMON:
        return True
    from lizard_languages import get_reader_for

    return get_reader_for(path) is not None


def is_asset(path: str) -> bool:
    """Its name is that of a picture, a font, an archive or other binary data."""
    return _ending(path) in _ASSETS


def is_compiled(path: str, data: bytes) -> bool:
    return _ending(path) in _COMPILED or data.startswith(_EXECUTABLE_STARTS)


def is_bulk(path: str) -> bool:
    return _ending(path) in _BULK and PurePosixPath(path).name.lower() not in _MANIFESTS


def says_it_is_generated(text: str) -> bool:
    """Whether a comment in its first lines has one of the usual markers."""
    header = text[:10_000].split("\n")[:HEADER_LINES]
    return any(_GENERATED_MARKER.match(line[:300]) for line in header)


def is_lock_file(path: str) -> bool:
    name = PurePosixPath(path).name.lower()
    return name in _LOCK_FILES or name.endswith(_LOCK_ENDINGS)


def reason_to_skip(path: str) -> str | None:
    if is_lock_file(path):
        return "a lock file"
    if path.lower().endswith(_GENERATED_ENDINGS):
        return GENERATED
    return "a data file" if _ending(path) in _DATA else None


def _ending(path: str) -> str:
    file = PurePosixPath(path.lower())
    return ".env" if file.name.startswith(".env") else file.suffix or file.name
