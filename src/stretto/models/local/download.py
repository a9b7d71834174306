"""Fetches a model from Hugging Face, as a GGUF file or as weights to convert."""

import shutil
from pathlib import Path

import httpx2
import huggingface_hub as hub
from huggingface_hub.errors import DryRunError, HFValidationError

from stretto.models.local.convert import can_convert, convert
from stretto.models.local.files import announce
from stretto.models.protocol import ModelUnusable

PREFERRED_QUANTISATIONS = ("q4_k_m", "q4_0", "q8_0")
_DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")


def download(name: str, target: Path) -> None:
    repository, _, wanted = name.partition(":")
    try:
        info = hub.model_info(repository)
        files = sorted(file.rfilename for file in info.siblings or ())
        if wanted or any(file.endswith(".gguf") for file in files):
            (file,) = _fetch(repository, info.sha, [choose_gguf(repository, files, wanted)])
            shutil.copyfile(file, target)
            return
        weights = [file for file in files if file.endswith(".safetensors") and "/" not in file]
        if not weights or not can_convert(
            Path(hub.hf_hub_download(repository, "config.json", revision=info.sha))
        ):
            raise ModelUnusable(
                f"{repository} has no GGUF file, and Stretto converts only SmolLM models. "
                "Name a GGUF repository or file."
            )
        needed = [file for file in files if file in _DESCRIPTIONS] + weights
        folder = _fetch(repository, info.sha, needed)[0].parent
    except (httpx2.HTTPError, ConnectionError, DryRunError, HFValidationError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelUnusable(
            f"{repository} cannot be downloaded: {cause}\nCheck the name and the network, or name "
            "a file that you have: --model local:FILE.gguf"
        ) from error
    announce("Converting it, once. This takes up to a minute or two.")
    convert(folder, target)


def choose_gguf(repository: str, files: list[str], wanted: str) -> str:
    """The one file whose name holds `wanted`, or else the best of the usual quantisations."""
    candidates = [file for file in files if file.endswith(".gguf")]
    for part in [wanted.lower()] if wanted else ["", *PREFERRED_QUANTISATIONS]:
        matches = [file for file in candidates if part in file.lower()]
        if len(matches) == 1:
            return matches[0]
    raise ModelUnusable(
        f"Name one GGUF file, as local:{repository}:FILE. "
        f"It has: {', '.join(candidates) or 'none'}."
    )


def _fetch(repository: str, revision: str | None, files: list[str]) -> list[Path]:
    plans = [hub.hf_hub_download(repository, f, revision=revision, dry_run=True) for f in files]
    if size := sum(plan.file_size or 0 for plan in plans if plan.will_download):
        shown = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
        announce(f"Downloading {repository} ({shown}), once. After that it works offline.")
    # One at a time: the hub's parallel download would hold up Ctrl-C until it finished.
    return [Path(hub.hf_hub_download(repository, file, revision=revision)) for file in files]
