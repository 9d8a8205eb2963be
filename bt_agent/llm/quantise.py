"""Convert a model's safetensors to one quantised GGUF file, the format that the runtime loads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Format
from numpy.typing import NDArray

from bt_agent.llm.model_config import find_pre_tokenizer, read_config, read_json

type Array = NDArray[Any]
type TensorEncoder = Callable[[str, Array, ThreadPoolExecutor], tuple[Format, Array]]

_ROWS_PER_BATCH = 64  # Small enough to fit the CPU cache.


def write_gguf(
    directory: Path, tensors: Iterable[tuple[str, Array]], target: Path, encode_matrix: TensorEncoder | None = None
) -> None:
    """Write `tensors`, as names and bfloat16 bits, to `target`, with the configuration and tokenizer in `directory`.

    `encode_matrix` replaces the quantiser.
    """
    config, encode_matrix = read_config(directory), encode_matrix or _quantise_matrix
    model_type = config["model_type"]
    writer = gguf.GGUFWriter(target, model_type)
    _add_hyperparameters(writer, config)
    _add_tokenizer(writer, directory, config)
    architecture = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == model_type)
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, weights in tensors:
            head_count = heads.get(name.split(".")[-2])
            # GGUF interleaves the two halves of each rotary head.
            rows = weights.reshape(head_count, 2, -1, weights.shape[1]).swapaxes(1, 2) if head_count else weights
            rows = rows.reshape(weights.shape)
            kind, data = encode_matrix(name, rows, pool) if rows.ndim > 1 else (Format.F32, _to_float32(rows))
            writer.add_tensor(str(names.get_name(name, try_suffixes=(".weight", ".bias"))), data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantise_q4_k(rows: Array) -> Array:
    """Encode `rows` as Q4_K blocks: 256 4-bit weights, in 8 groups that each have a 6-bit step and a 6-bit offset."""
    groups = rows.reshape(-1, 8, 32)
    minimum = np.minimum(groups.min(2, keepdims=True), 0)
    step = (groups.max(2, keepdims=True) - minimum) / 15
    # A least-squares line through the rounded levels fits better than one through the two extremes.
    levels = _round_to_levels(groups - minimum, step, 15)
    deviations = levels - (mean_level := levels.mean(2, keepdims=True))
    step = _divide_safely((deviations * groups).sum(2, keepdims=True), (deviations * deviations).sum(2, keepdims=True))
    offset = np.maximum(step * mean_level - groups.mean(2, keepdims=True), 0)
    step_unit, offset_unit = ((part.max(1, keepdims=True) / 63).astype(np.float16) for part in (step, offset))
    steps, offsets = _round_to_levels(step, step_unit, 63), _round_to_levels(offset, offset_unit, 63)
    nibbles = (
        _round_to_levels(groups + offsets * offset_unit, steps * step_unit, 15).astype(np.uint8).reshape(-1, 4, 2, 32)
    )
    steps, offsets = (part.astype(np.uint8).reshape(-1, 8) for part in (steps, offsets))
    parts = [
        *(unit.reshape(-1, 1).view(np.uint8) for unit in (step_unit, offset_unit)),
        *(part[:, :4] | (part[:, 4:] >> 4 << 6) for part in (steps, offsets)),
        (steps[:, 4:] & 15) | (offsets[:, 4:] << 4),
        (nibbles[:, :, 0] | (nibbles[:, :, 1] << 4)).reshape(-1, 128),
    ]
    return np.concatenate(parts, axis=1).reshape(len(rows), -1)


def _divide_safely(numerator: Array, denominator: Array) -> Array:
    result: Array = numerator / np.maximum(denominator.astype(np.float32), 1e-30)
    return result


def _round_to_levels(values: Array, step: Array, max_level: int) -> Array:
    result: Array = np.clip(np.rint(_divide_safely(values, step)), 0, max_level)
    return result


def _quantise_matrix(name: str, weights: Array, pool: ThreadPoolExecutor) -> tuple[Format, Array]:
    """Return the format and data of a matrix. Embeddings, keys and values degrade most at 4 bits, so they use 8."""
    is_sensitive = any(part in name for part in ("embed", "lm_head", "k_proj", "v_proj"))
    kind = Format.Q8_0 if is_sensitive or weights.shape[1] % 256 else Format.Q4_K

    def quantise_batch(start: int) -> Array:
        rows = _to_float32(weights[start : start + _ROWS_PER_BATCH])
        return quantise_q4_k(rows) if kind is Format.Q4_K else gguf.quantize(rows, kind)

    return kind, np.concatenate(list(pool.map(quantise_batch, range(0, len(weights), _ROWS_PER_BATCH))))


def _to_float32(bfloats: Array) -> Array:
    return (bfloats.astype(np.uint32) << 16).view(np.float32)


def _add_hyperparameters(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    settings = {
        "num_hidden_layers": writer.add_block_count,
        "max_position_embeddings": writer.add_context_length,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rope_theta": writer.add_rope_freq_base,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "vocab_size": writer.add_vocab_size,
        "attention_multiplier": writer.add_attention_scale,
        "embedding_multiplier": writer.add_embedding_scale,
        "residual_multiplier": writer.add_residual_scale,
        "logits_scaling": writer.add_logit_scale,
    }
    for key, add_setting in settings.items():
        if key in config:
            add_setting(config[key])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, directory: Path, config: dict[str, Any]) -> None:
    tokenizer = read_json(directory / "tokenizer.json")
    tokens = {index: (text, gguf.TokenType.NORMAL) for text, index in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    table = [tokens.get(index, (f"[PAD{index}]", gguf.TokenType.UNUSED)) for index in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(str(find_pre_tokenizer(config, tokenizer)))
    writer.add_token_list([text for text, _ in table])
    writer.add_token_types([kind for _, kind in table])
    gguf.SpecialVocab(directory, load_merges=True).add_to_gguf(writer, quiet=True)
