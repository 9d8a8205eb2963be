"""Read a transformers model's configuration, and decide whether the converter supports it."""

import json
from pathlib import Path
from typing import Any

_LLAMA_3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp's name for a pre-tokenizer, by `model_type` and by its steps in tokenizer.json.
_PRE_TOKENIZERS: dict[str, dict[tuple[str, ...], str]] = {
    "granite": {("ByteLevel",): "refact", ("Digits", "ByteLevel"): "refact"},
    "llama": {("Digits", "ByteLevel"): "smollm", (_LLAMA_3_PATTERN, "ByteLevel"): "llama-bpe"},
    "smollm3": {(_LLAMA_3_PATTERN, "ByteLevel"): "smaug-bpe"},
}


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_config(directory: Path) -> dict[str, Any]:
    """Read config.json, in the layout of transformers 4 or 5, with `dtype`, `rope_theta` and `rope_type` at the top."""
    config: dict[str, Any] = read_json(directory / "config.json")
    rope = (config.get("rope_parameters") or {}) | (config.get("rope_scaling") or {})
    return config | {
        "dtype": config.get("dtype") or config.get("torch_dtype"),
        "rope_theta": rope.get("rope_theta") or config.get("rope_theta"),
        "rope_type": rope.get("rope_type") or rope.get("type") or "default",
        "num_key_value_heads": config.get("num_key_value_heads") or config.get("num_attention_heads"),
    }


def find_pre_tokenizer(config: dict[str, Any], tokenizer: dict[str, Any]) -> str | None:
    """Return llama.cpp's name for the pre-tokenizer of `tokenizer`, or None if it is unknown."""
    root = tokenizer.get("pre_tokenizer") or {}
    steps = tuple(
        step.get("pattern", {}).get("Regex") or step.get("type") for step in root.get("pretokenizers", [root])
    )
    return _PRE_TOKENIZERS[config["model_type"]].get(steps)


def find_unsupported_feature(directory: Path) -> str | None:
    """Return why the model in `directory` cannot be converted to GGUF, or None if it can."""
    for name in ("config.json", "tokenizer.json"):
        if not (directory / name).is_file():
            return f"{name} is missing"
    config = read_config(directory)
    for key, supported in {
        "model_type": list(_PRE_TOKENIZERS),
        "dtype": ["bfloat16"],
        "rope_type": ["default"],
    }.items():
        if config.get(key) not in supported:
            return f"{key}={config.get(key)} is not {' or '.join(supported)}"
    if not config["rope_theta"]:
        return "config.json has no rope_theta"
    if (head_dim := config.get("head_dim")) and head_dim * config["num_attention_heads"] != config["hidden_size"]:
        return f"head_dim={head_dim} is not hidden_size / num_attention_heads"
    if not find_pre_tokenizer(config, read_json(directory / "tokenizer.json")):
        return "the pre_tokenizer in tokenizer.json is not that of Granite 3, SmolLM or Llama 3"
    return None
