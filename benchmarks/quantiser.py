"""Compare bt_agent's quantiser with llama.cpp's Q4_K_M on the same weights, by size, KL divergence and speed.

Needs llama-quantize, llama-perplexity and llama-bench on PATH, and temporary space for twice the model's safetensors.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from gguf import GGMLQuantizationType

from benchmarks.measurement import skip_topic
from bt_agent.llm.client import DEFAULT_MODEL
from bt_agent.llm.hub import download_files
from bt_agent.llm.quantise import write_gguf
from bt_agent.llm.safetensors import open_local_shards, read_tensors

TEXT_FILE = Path(__file__).parents[1] / "docs/architecture.md"
THREAD_COUNT = len(os.sched_getaffinity(0))
MIN_SCORED_TOKENS = 100  # llama-perplexity prints no statistics for fewer.
METRICS = {
    "KL divergence": r"Mean\s+KLD:\s+(\S+ ±\s+\S+)",
    "same top token, %": r"Same top p:\s+(\S+ ±\s+\S+)",
    "perplexity / BF16's": r"Mean PPL\(Q\)/PPL\(base\)\s*:\s+(\S+ ±\s+\S+)",
}


def run_program(*arguments: object) -> str:
    process = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, errors="replace", check=False)
    if process.returncode:
        raise SystemExit(f"{arguments[0]} exited with code {process.returncode}:\n{process.stderr[-1000:]}")
    return process.stdout


def measure_divergence(model_file: Path, perplexity_arguments: list[object]) -> list[str]:
    output = run_program("llama-perplexity", "-m", model_file, *perplexity_arguments, "--kl-divergence")
    return [" ".join(re.findall(pattern, output)[-1].split()) for pattern in METRICS.values()]


def measure_speed(model_file: Path, token_count: int) -> list[str]:
    """Return tokens per second for a prompt of 4 * `token_count` tokens, and for a response of `token_count`."""
    sizes = ["-p", 4 * token_count, "-n", token_count, "-r", 2]
    results = json.loads(run_program("llama-bench", "-m", model_file, "-t", THREAD_COUNT, *sizes, "-o", "json"))
    return [f"{result['avg_ts']:.1f} ± {result['stddev_ts']:.1f}" for result in results]


def compare_quantisers(source: Path, output_directory: Path, arguments: argparse.Namespace) -> None:
    reference_file, shards = output_directory / "bf16.gguf", open_local_shards(source)
    write_gguf(
        source,
        read_tensors(shards),
        reference_file,
        lambda _name, bits, _pool: (GGMLQuantizationType.BF16, bits.view(np.uint8)),
    )
    perplexity_arguments: list[object] = ["-f", TEXT_FILE, "-t", THREAD_COUNT, "--no-warmup"]
    perplexity_arguments += ["-c", arguments.context, "-b", arguments.context, "--chunks", arguments.chunks]
    perplexity_arguments += ["--kl-divergence-base", output_directory / "logits.bin"]
    run_program("llama-perplexity", "-m", reference_file, *perplexity_arguments)
    quantisers = {
        "bt_agent": lambda target: write_gguf(source, read_tensors(shards), target),
        "llama-quantize Q4_K_M": lambda target: run_program("llama-quantize", reference_file, target, "Q4_K_M"),
    }
    columns = ["quantiser", "MB", "seconds to quantise", *METRICS, "prompt tokens/s", "response tokens/s"]
    print("|", " | ".join(columns), "|\n|" + " --- |" * len(columns))
    for index, (name, quantise_model) in enumerate(quantisers.items()):
        model_file, start_time = output_directory / f"{index}.gguf", time.monotonic()
        quantise_model(model_file)
        row = [name, f"{model_file.stat().st_size / 1e6:.0f}", f"{time.monotonic() - start_time:.0f}"]
        row += [*measure_divergence(model_file, perplexity_arguments), *measure_speed(model_file, arguments.tokens)]
        print("|", " | ".join(row), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hugging Face id, or a directory of safetensors")
    parser.add_argument("--chunks", type=int, default=3, help="the number of text chunks; half of each is scored")
    parser.add_argument("--context", type=int, default=256, help="the number of tokens in a chunk")
    parser.add_argument("--tokens", type=int, default=16, help="the number of tokens that llama-bench generates")
    arguments = parser.parse_args()
    if arguments.chunks * (arguments.context // 2 - 1) < MIN_SCORED_TOKENS:
        parser.error(f"--chunks and --context must score at least {MIN_SCORED_TOKENS} tokens.")
    for program in ("llama-quantize", "llama-perplexity", "llama-bench"):
        if not shutil.which(program):
            skip_topic(f"{program} is not on PATH. Install llama.cpp")
    model = arguments.model.removeprefix("local:")
    source = Path(model) if Path(model).is_dir() else download_files(model, ["*.json", "*.jinja", "*.safetensors"])
    with tempfile.TemporaryDirectory() as directory:
        compare_quantisers(source, Path(directory), arguments)


if __name__ == "__main__":
    main()
