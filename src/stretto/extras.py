"""The parts that need packages beyond the library's, and what to tell a user who lacks one.

`stretto` installs most of them always, and `stretto-slim` none. The latter's build reads `EXTRAS`
from this file, and takes each version bound from the former's pyproject.toml.
"""

import shlex
import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import Distribution

_CLI = {"cyclopts": "cyclopts", "rich": "rich"}
# Each of these two teams uses the other's code.
_CODE = {
    "ast-grep-py": "ast_grep_py",
    "google-re2": "re2",
    "lizard": "lizard",
    "packaging": "packaging",
    "pathspec": "pathspec",
    "pytest": "pytest",
    "ruff": "ruff",
    "ty": "ty",
    "unidiff": "unidiff",
}
_CONTRACT = {
    "lxml": "lxml",
    "markdown-it-py": "markdown_it",
    "pypdfium2": "pypdfium2",
    "python-docx": "docx",
}

EXTRAS = {
    "anthropic": {"pydantic-ai-slim[anthropic]": "anthropic"},
    "bedrock": {"pydantic-ai-slim[bedrock]": "boto3"},
    "build": _CODE,
    "cli": _CLI,
    "cluster": {
        "psycopg[binary,pool]": "psycopg_pool",
        "redis": "redis",
        "temporalio": "temporalio",
    },
    "contract": _CONTRACT,
    "gemini": {"pydantic-ai-slim[google]": "google.genai"},
    "heic": {"pillow": "PIL", "pillow-heif": "pillow_heif"},
    "local": {
        "gguf": "gguf",
        "huggingface-hub": "huggingface_hub",
        "numpy": "numpy",
        "xllamacpp": "xllamacpp",
    },
    "mcp": {"mcp": "mcp_types"},  # Version 1 of the SDK has no such module.
    "ocr": _CONTRACT | {"onnxruntime": "onnxruntime", "pillow": "PIL", "rapidocr": "rapidocr"},
    "otel": {
        "opentelemetry-exporter-otlp-proto-http": "opentelemetry.exporter.otlp.proto.http",
        "opentelemetry-sdk": "opentelemetry.sdk",
    },
    "pictures": {"pillow": "PIL"},
    "review": _CODE,
    "server": _CLI
    | {
        "fastapi": "fastapi",
        "prometheus-client": "prometheus_client",
        "python-multipart": "python_multipart",
        "uvicorn": "uvicorn",
    },
}
"""Each extra's requirements, with a module that shows one to be installed."""


def has_extra(extra: str) -> bool:
    try:
        return all(map(find_spec, EXTRAS[extra].values()))
    except ModuleNotFoundError:  # A dotted name's parent.
        return False


def require_extra(subject: str, extra: str) -> None:
    """Raises `UsageError`, unless the extra is installed."""
    if not has_extra(extra):
        from stretto.core import UsageError  # `stretto --help` does without the engine.

        raise UsageError(how_to_install(subject, extra))


def how_to_install(subject: str, *extras: str) -> str:
    """The command names this Python and this version, so it only adds to what is installed."""
    own = distribution()
    # What `stretto` always installs is no extra of it, and comes back with the name alone.
    offered = [extra for extra in extras if extra in own.metadata.get_all("Provides-Extra", ())]
    wanted = f"{own.name}[{','.join(offered)}]" if offered else own.name
    python = shlex.quote(sys.executable) if sys.platform != "win32" else f'"{sys.executable}"'
    installer = f"{python} -m pip install" if find_spec("pip") else f"uv pip install -p {python}"
    needs = f"the {' and '.join(offered)} extra{'s' * (len(offered) > 1)}"
    return (
        f"{subject} needs {needs if offered else 'a package that is missing'}. "
        f'Run: {installer} "{wanted}=={own.version}"'
    )


def distribution() -> "Distribution":
    """Whichever of the two is installed."""
    from importlib.metadata import Distribution, distributions  # Slow to import.

    return next(iter(distributions(name="stretto-slim")), None) or Distribution.from_name("stretto")
