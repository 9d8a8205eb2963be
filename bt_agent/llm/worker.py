"""The process that runs the embedded model: `python -m bt_agent.llm.worker SOURCE SOCKET`.

llama.cpp takes over SIGINT, holds the GIL while it loads and aborts on an error. None of that may affect the process
that stops the robot. The worker prints any `progress TEXT` lines, then `ready` or an error message. It exits when its
stdin closes.
"""

import os
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

from bt_agent.llm.weights import get_cache_directory, resolve_weights_file

CONTEXT_TOKENS = 8192
_AUTOMATIC_GPU_LAYERS = -1
_MAX_THREADS = 8  # Above this, memory bandwidth is the bottleneck.


def start_server(weights: Path, host: str) -> Any:
    """Start llama.cpp's server on a Unix socket, or on a free port of a host."""
    # By default, threads spin while they wait for each other: twenty times slower once one core is busy.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    import xllamacpp

    core_count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    thread_count = int(os.environ.get("BT_AGENT_THREADS") or min(core_count, _MAX_THREADS))
    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    params.hostnames = [host]
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = thread_count
    params.n_ctx, params.n_parallel = CONTEXT_TOKENS, 1
    params.n_batch = params.n_ubatch = 128  # A cancelled prompt is dropped between batches.
    params.no_extra_bufts = True  # The weights stay mapped: a start takes under a second, and processes share them.
    # Flash attention is faster on long batches. A goal and its response are short, and it slows them by a seventh.
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    params.slot_save_path = f"{get_cache_directory('prompts')}/"
    params.cache_ram_mib = params.verbosity = 0
    params.warmup = params.fit_params = params.ui = False
    params.n_gpu_layers = int(os.environ.get("BT_AGENT_GPU_LAYERS") or _AUTOMATIC_GPU_LAYERS)
    if params.n_gpu_layers and any("GPU" in device["type"].name for device in xllamacpp.get_device_info()):
        params.fit_params = True  # Otherwise every layer is offloaded, whatever memory the GPU has.
        params.n_batch = params.n_ubatch = 512
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_AUTO
    return xllamacpp.Server(params)


def main(source: str, socket_path: str) -> None:
    def exit_with_parent() -> None:
        os.read(0, 1)
        shutil.rmtree(Path(socket_path).parent, ignore_errors=True)
        os._exit(0)

    (watcher := threading.Thread(target=exit_with_parent)).start()
    os.nice(5)  # The control loop has priority.
    with os.fdopen(os.dup(1), "w", buffering=1) as status_pipe:
        os.dup2(2, 1)
        try:
            weights = resolve_weights_file(source, lambda text: print("progress", text, file=status_pipe))
            _server = start_server(weights, socket_path)
            print("ready", weights.resolve(), weights.stat().st_mtime, file=status_pipe)
        except ImportError as error:
            print(f"{error}. It needs xllamacpp from pip, and OpenMP (apt install libgomp1)", file=status_pipe)
        except Exception as error:
            print(" ".join(str(error).split())[:400] or type(error).__name__, file=status_pipe)
    watcher.join()


if __name__ == "__main__":
    main(*sys.argv[1:])
