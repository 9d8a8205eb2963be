"""Resolve a local model's GGUF file, which is downloaded, quantised and cached on first use."""

import fcntl
import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from platformdirs import user_cache_path

from bt_agent.llm.model_config import find_unsupported_feature
from bt_agent.progress import ProgressCallback, format_byte_progress

_FORMAT_VERSION = 1  # Part of each file name, so that a change to the conversion invalidates the cache.
_QUANTISED_GLOB = "*[Qq]4_[Kk]_[Mm]*.gguf"
_SHARD_SUFFIX = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")


def get_cache_directory(name: str) -> Path:
    directory = user_cache_path("bt_agent") / name
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def resolve_weights_file(source: str, on_progress: ProgressCallback = lambda _: None) -> Path:
    """Return the GGUF file for `source`: a GGUF file, a directory, or a model id on the Hugging Face Hub."""
    path = Path(source).expanduser()
    if path.is_file():
        return _select_gguf([path])
    if gguf_files := list(path.glob("*.gguf")):
        return _select_gguf(gguf_files)
    fingerprint = [(file.resolve(), file.stat().st_mtime) for file in sorted(path.glob("*.safetensors"))]
    digest = hashlib.sha256(repr(fingerprint or source).encode()).hexdigest()[:8]
    target = (
        get_cache_directory("models") / f"{re.sub(r'[^A-Za-z0-9.]+', '-', path.name)}-{digest}-v{_FORMAT_VERSION}.gguf"
    )
    if not target.exists():
        directory = path if path.is_dir() else _download_model(source, on_progress)
        with target.with_suffix(".lock").open("w") as lock:
            on_progress("Waiting for another process to convert the model")
            fcntl.flock(lock, fcntl.LOCK_EX)
            on_progress("Preparing the model")
            if not target.exists():
                _create_gguf(directory, None if path.is_dir() else source, target, on_progress)
    # llama.cpp finds the other shards by the name of the first.
    return _select_gguf([target.readlink()]) if target.is_symlink() else target


def _download_model(hub_id: str, on_progress: ProgressCallback) -> Path:
    """Download the configuration of `hub_id`, and its Q4_K_M files if its safetensors cannot be converted."""
    from bt_agent.llm.hub import download_files

    directory = download_files(hub_id, ["*.json", "*.jinja"])
    if find_unsupported_feature(directory):
        return download_files(hub_id, [_QUANTISED_GLOB], "*mmproj*", on_progress)
    return directory


def _select_gguf(files: Iterable[Path]) -> Path:
    """Return the language model among `files`, preferring Q4_K_M. For a split model, return its first shard."""
    models = [file for file in files if "mmproj" not in file.name.lower()]
    if not models:
        raise ValueError("an mmproj file is a multimodal projector. Give the GGUF file of the language model")
    model = min(models, key=lambda file: (not file.match(_QUANTISED_GLOB), file))
    if not (suffix := _SHARD_SUFFIX.search(model.name)):
        return model
    stem, shard_count = model.name[: suffix.start()], suffix[1]
    shards = [model.with_name(f"{stem}-{index + 1:05}-of-{shard_count}.gguf") for index in range(int(shard_count))]
    if missing_names := [shard.name for shard in shards if not shard.exists()]:
        raise ValueError(f"it is split into {len(shards)} files, and {missing_names[0]} is missing")
    return shards[0]


def _create_gguf(directory: Path, hub_id: str | None, target: Path, on_progress: ProgressCallback) -> None:
    if gguf_files := list(directory.rglob(_QUANTISED_GLOB)):
        target.unlink(missing_ok=True)  # A dangling symlink.
        target.symlink_to(_select_gguf(gguf_files).absolute())
    elif reason := find_unsupported_feature(directory):
        raise ValueError(f"it has no Q4_K_M GGUF file, and cannot be converted: {reason}. Give a GGUF build of it")
    else:
        _convert_model(directory, hub_id, target, on_progress)


def _convert_model(directory: Path, hub_id: str | None, target: Path, on_progress: ProgressCallback) -> None:
    """Quantise each tensor as it arrives from `hub_id`, or else from `directory`, and create `target` atomically."""
    from bt_agent.llm.hub import open_hub_shards
    from bt_agent.llm.quantise import write_gguf
    from bt_agent.llm.safetensors import open_local_shards, read_tensors

    shards = open_hub_shards(hub_id, directory) if hub_id else open_local_shards(directory)
    label = "Downloading and converting the model" if hub_id else "Converting the model"
    tensors = read_tensors(shards, lambda *counts: on_progress(f"{label}: {format_byte_progress(*counts)}"))
    partial_file = target.with_suffix(".partial")  # A fixed name, to overwrite any left by a killed process.
    try:
        write_gguf(directory, tensors, partial_file)
        with partial_file.open("rb") as file:
            os.fsync(file)
        partial_file.replace(target)
    finally:
        partial_file.unlink(missing_ok=True)
