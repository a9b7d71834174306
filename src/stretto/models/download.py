"""Fetches a model from Hugging Face: a GGUF file, or weights that are converted into one."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import httpx2
import huggingface_hub as hub
import numpy as np
from huggingface_hub.errors import DryRunError, HFValidationError
from numpy.typing import NDArray

from stretto.models.local import announce
from stretto.models.protocol import ModelUnusable

PREFERRED_QUANTISATIONS = ("q4_k_m", "q4_0", "q8_0")
_DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")

Quant = gguf.GGMLQuantizationType

# Hugging Face's model type -> llama.cpp's architecture and pre-tokenizer.
ARCHITECTURES = {
    "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
    "llama": (gguf.MODEL_ARCH.LLAMA, "smollm"),
}
SMOLLM_VOCABULARY = 49_152
# Four bits cost a model below a billion parameters too much of its sense.
SMALL_MODEL_BYTES = 2_000_000_000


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
        if not weights or not _can_convert(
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


def convert(source: Path, target: Path) -> None:
    """Write the SmolLM model in the folder `source` to `target`, quantised."""
    config = _read_json(source / "config.json")
    architecture, pre_tokenizer = ARCHITECTURES[config["model_type"]]
    shards = sorted(source.glob("*.safetensors"))
    small = sum(shard.stat().st_size for shard in shards) < SMALL_MODEL_BYTES

    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    _add_shape(writer, config)
    _add_tokenizer(writer, source, config, pre_tokenizer)
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for name, weights in _tensors(shards):
        if name.endswith("q_proj.weight"):
            weights = _interleave_rotary_halves(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = _interleave_rotary_halves(weights, config["num_key_value_heads"])
        if weights.ndim == 1:
            quant = Quant.F32
        else:
            quant = Quant.Q8_0 if small or "embed_tokens" in name else Quant.Q4_0
        gguf_name = names[name.removesuffix(".weight")] + ".weight"
        writer.add_tensor(gguf_name, gguf.quantize(weights, quant), raw_dtype=quant)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _fetch(repository: str, revision: str | None, files: list[str]) -> list[Path]:
    plans = [hub.hf_hub_download(repository, f, revision=revision, dry_run=True) for f in files]
    if size := sum(plan.file_size or 0 for plan in plans if plan.will_download):
        shown = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
        announce(f"Downloading {repository} ({shown}), once. After that it works offline.")
    # One at a time: the hub's parallel download would hold up Ctrl-C until it finished.
    return [Path(hub.hf_hub_download(repository, file, revision=revision)) for file in files]


def _can_convert(config_file: Path) -> bool:
    config = _read_json(config_file)
    kind = config.get("model_type")
    # Other llama models have other tokenizers, and would convert into nonsense without an error.
    known = kind == "smollm3" or (kind == "llama" and config.get("vocab_size") == SMOLLM_VOCABULARY)
    return known and "bfloat16" in (config.get("torch_dtype"), config.get("dtype"))


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(
    writer: gguf.GGUFWriter, source: Path, config: dict[str, Any], pre_tokenizer: str
) -> None:
    tokenizer = _read_json(source / "tokenizer.json")
    tokens = {n: (text, gguf.TokenType.NORMAL) for text, n in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    texts, kinds = zip(*(tokens[n] for n in range(config["vocab_size"])), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def _tensors(shards: list[Path]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    for shard in shards:
        with gguf.utility.SafetensorsLocal(shard) as tensors:
            for name, tensor in tensors.items():
                weights = gguf.dequantize(tensor.mmap_bytes(), Quant.BF16)
                yield name, weights.reshape(tensor.shape)


def _interleave_rotary_halves(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """llama.cpp rotates neighbouring rows of a head, where the source rotates its two halves."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
