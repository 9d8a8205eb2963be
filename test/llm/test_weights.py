"""Selection, download and conversion of a local model's files."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gguf
import numpy as np
import pytest

from bt_agent.llm.client import DEFAULT_MODEL
from bt_agent.llm.quantise import quantise_q4_k
from bt_agent.llm.weights import resolve_weights_file

SHARDS = ["m-Q4_K_M-00001-of-00002.gguf", "m-Q4_K_M-00002-of-00002.gguf"]
LLAMA_3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|"
    r"\s+(?!\S)|\s+"
)
DIGITS, LLAMA_3_SPLIT = {"type": "Digits"}, {"type": "Split", "pattern": {"Regex": LLAMA_3_PATTERN}}
VERSION_4 = {"torch_dtype": "bfloat16", "rope_theta": 500000.0, "rope_scaling": None}
VERSION_5 = {"dtype": "bfloat16", "rope_parameters": {"rope_theta": 500000.0, "rope_type": "default"}}


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "model").mkdir()
    return tmp_path / "model"


@pytest.fixture
def downloads(directory, monkeypatch):
    """The keyword arguments of each download. Every Hub model is `directory`."""
    calls = []
    monkeypatch.setattr("bt_agent.llm.hub.snapshot_download", lambda _, **keywords: calls.append(keywords) or directory)
    return calls


@pytest.fixture
def remote_directory(directory, downloads, tmp_path, monkeypatch):
    """A two-shard model on the Hub, of which only the JSON files are in `directory`."""
    remote = tmp_path / "remote"
    remote.mkdir()
    names_by_shard = {
        "a.safetensors": ["model.embed_tokens.weight", "model.layers.0.mlp.up_proj.weight"],
        "b.safetensors": ["model.layers.0.mlp.down_proj.weight"],
    }
    for path in (directory, remote):
        write_model(path, VERSION_5)
        (path / "model.safetensors").unlink()
    for shard, names in names_by_shard.items():
        write_shard(remote / shard, names)
    weight_map = {name: shard for shard, names in reversed(names_by_shard.items()) for name in names}
    (directory / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))

    def cat_file(_self, path, start, end, **_options):
        return (remote / path.removeprefix(f"owner/m@{directory.name}/")).read_bytes()[start:end]

    monkeypatch.setattr("bt_agent.llm.hub.HfFileSystem.cat_file", cat_file)
    return remote


def create_files(directory, names):
    for name in names:
        (directory / name).touch()


def write_model(directory, config, first_step=DIGITS, dtype="BF16"):
    sizes = {"num_hidden_layers": 1, "hidden_size": 256, "num_attention_heads": 4, "vocab_size": 3}
    (directory / "config.json").write_text(json.dumps({"model_type": "llama"} | sizes | config))
    tokenizer = {
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [first_step, {"type": "ByteLevel"}]},
        "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]},
        "added_tokens": [],
    }
    (directory / "tokenizer.json").write_text(json.dumps(tokenizer))
    write_shard(directory / "model.safetensors", ["model.embed_tokens.weight"], dtype)


def write_shard(path, names, dtype="BF16"):
    """Write a random 3 x 256 matrix for each of `names`, with the data in the reverse order of the header."""
    tensors = {
        name: {"dtype": dtype, "shape": [3, 256], "data_offsets": [1536 * (index - 1), 1536 * index]}
        for name, index in zip(names, range(len(names), 0, -1), strict=True)
    }
    header = json.dumps(tensors).encode()
    values = np.random.default_rng(len(names)).normal(size=768 * len(names)).astype(np.float32)
    path.write_bytes(len(header).to_bytes(8, "little") + header + (values.view("<u4") >> 16).astype("<u2").tobytes())


def test_q4_k_weights_dequantised_by_gguf_have_small_error():
    rows = np.random.default_rng(0).normal(0, 0.02, (8, 512)).astype(np.float32)
    rows[0], rows[1] = 0, abs(rows[1])
    error = gguf.dequantize(quantise_q4_k(rows), gguf.GGMLQuantizationType.Q4_K) - rows
    assert error.std() < 0.08 * 0.02 and not error[0].any()


@pytest.mark.parametrize(
    ("names", "source", "expected"),
    [
        (["mmproj-F16.gguf", "qwen.gguf"], "", "qwen.gguf"),
        (["m-F16.gguf", "m-Q4_K_M.gguf"], "", "m-Q4_K_M.gguf"),
        (SHARDS, "", SHARDS[0]),
        (SHARDS, SHARDS[1], SHARDS[0]),
    ],
)
def test_local_gguf_files_resolve_to_the_language_model(directory, names, source, expected):
    create_files(directory, names)
    assert resolve_weights_file(str(directory / source)) == directory / expected


@pytest.mark.parametrize(
    ("name", "message"), [("mmproj-F16.gguf", "projector"), (SHARDS[0], f"{SHARDS[1]} is missing")]
)
def test_incomplete_gguf_model_raises_value_error(directory, name, message):
    create_files(directory, [name])
    with pytest.raises(ValueError, match=message):
        resolve_weights_file(str(directory / name))


def test_split_hub_model_resolves_beside_its_shards_and_downloads_once(directory, downloads):
    create_files(directory, [*SHARDS, "a-mmproj-Q4_K_M.gguf"])
    assert resolve_weights_file("owner/m") == directory / SHARDS[0]
    downloads.clear()
    assert resolve_weights_file("owner/m") == directory / SHARDS[0] and not downloads


def test_default_model_has_pinned_revision_and_released_cache_name(directory, downloads):
    write_model(directory, VERSION_4)
    assert resolve_weights_file(DEFAULT_MODEL.removeprefix("local:")).name == "SmolLM3-3B-3dc57c24-v1.gguf"
    assert [len(call["revision"]) for call in downloads] == [40]


@pytest.mark.parametrize("config", [VERSION_4, VERSION_5])
@pytest.mark.parametrize(("first_step", "expected"), [(DIGITS, "smollm"), (LLAMA_3_SPLIT, "llama-bpe")])
def test_conversion_writes_rope_base_and_pre_tokenizer(directory, config, first_step, expected):
    write_model(directory, config, first_step)
    fields = gguf.GGUFReader(resolve_weights_file(str(directory))).fields
    assert (fields["llama.rope.freq_base"].contents(), fields["tokenizer.ggml.pre"].contents()) == (500000, expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"config": VERSION_4 | {"rope_scaling": {"rope_type": "llama3"}}}, "rope_type=llama3"),
        ({"config": VERSION_5 | {"rope_parameters": {"rope_type": "yarn", "rope_theta": 1.0}}}, "rope_type=yarn"),
        ({"config": VERSION_5 | {"dtype": "float16"}}, "dtype=float16"),
        ({"config": VERSION_5 | {"model_type": "qwen3"}}, "model_type=qwen3"),
        ({"config": VERSION_5 | {"head_dim": 128}}, "head_dim=128"),
        ({"first_step": {"type": "Metaspace"}}, "pre_tokenizer"),
        ({"dtype": "F16"}, "dtype=F16"),
    ],
)
def test_unsupported_model_raises_value_error_with_the_cause(directory, changes, message):
    write_model(directory, **{"config": VERSION_5} | changes)
    with pytest.raises(ValueError, match=message):
        resolve_weights_file(str(directory))


@pytest.mark.parametrize("chunk_bytes", [7, 1000, 1536])
def test_streamed_conversion_equals_local_conversion(remote_directory, monkeypatch, chunk_bytes):
    expected = resolve_weights_file(str(remote_directory)).read_bytes()
    monkeypatch.setattr("bt_agent.llm.safetensors.CHUNK_BYTES", chunk_bytes)
    texts = []
    assert resolve_weights_file("owner/m", texts.append).read_bytes() == expected
    assert texts[-1].startswith("Downloading and converting the model: 100% of")


def test_conversion_keeps_the_values_of_each_tensor(remote_directory):
    embedding, up_projection, _ = gguf.GGUFReader(resolve_weights_file("owner/m")).tensors
    expected = np.random.default_rng(2).normal(size=(2, 3, 256))
    actual = [gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in (up_projection, embedding)]
    assert np.abs(actual - expected).max() < 0.3


@pytest.mark.parametrize(("size", "message"), [(0, "truncated"), (1000, "truncated"), (None, "b.safetensors failed")])
def test_failed_download_caches_nothing_and_can_be_repeated(remote_directory, tmp_path, size, message):
    shard = remote_directory / "b.safetensors"
    content = shard.read_bytes()
    shard.unlink() if size is None else shard.write_bytes(content[:size])
    with pytest.raises(ValueError, match=message):
        resolve_weights_file("owner/m")
    assert [path.suffix for path in tmp_path.glob("cache/bt_agent/models/*")] == [".lock"]
    shard.write_bytes(content)
    assert len(gguf.GGUFReader(resolve_weights_file("owner/m")).tensors) == 3


@pytest.mark.parametrize("is_killed", [False, True])
def test_second_process_waits_and_converts_only_if_the_first_is_killed(directory, wait_until, is_killed):
    write_model(directory, VERSION_5)
    script = """if True:
        import os, sys
        from bt_agent.llm.weights import resolve_weights_file
        os.fsync = lambda file: input("written\\n")
        resolve_weights_file(sys.argv[1])"""
    command, texts = [sys.executable, "-c", script, directory], []
    with (
        ThreadPoolExecutor() as pool,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as first_process,
    ):
        assert first_process.stdout.readline() == "written\n"
        future = pool.submit(resolve_weights_file, str(directory), texts.append)
        assert wait_until(lambda: texts) == ["Waiting for another process to convert the model"]
        first_process.kill() if is_killed else first_process.communicate("\n")
        target = future.result()
    assert any(text.startswith("Converting") for text in texts) == is_killed
    assert sorted(path.suffix for path in target.parent.iterdir()) == [".gguf", ".lock"]
    assert len(gguf.GGUFReader(target).tensors) == 1
