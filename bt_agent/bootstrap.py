"""The set-up of `make demo`: `python -m bt_agent.bootstrap [PIP_OPTION...]`, run in a checkout.

It installs the checkout into its own, possibly empty, environment, and prepares the model concurrently.
"""

import importlib
import signal
import subprocess
import sys
import threading
from contextlib import suppress

from bt_agent.progress import report_progress

# All that `prepare_weights` imports.
CONVERTER_REQUIREMENTS = ("gguf", "huggingface-hub", "platformdirs", "pydantic>=2.11")


def prepare_weights() -> None:
    """Download and convert the model that an agent selects by default, if that is an embedded one."""
    from bt_agent.llm.client import LlmClient
    from bt_agent.llm.weights import resolve_weights_file

    if (client := LlmClient()).is_embedded:
        with report_progress("Preparing the model") as on_progress:
            resolve_weights_file(client.name.removeprefix("local:"), on_progress)


def install_packages(*arguments: str) -> None:
    """Run `pip install` with `arguments`. If it fails, exit with its code."""
    if exit_code := subprocess.call([sys.executable, "-m", "pip", "install", *arguments]):
        sys.exit(exit_code)
    importlib.invalidate_caches()


def main(*pip_options: str) -> None:
    def try_prepare_weights() -> None:
        with suppress(Exception):  # The agent tries again, and reports the error.
            prepare_weights()

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The cache needs no clean-up.
    model_thread = threading.Thread(target=try_prepare_weights, daemon=True)
    with report_progress("Installing libraries"):
        install_packages(*pip_options, "--no-compile", *CONVERTER_REQUIREMENTS)
        model_thread.start()
        install_packages(*pip_options, "--editable", ".")
    model_thread.join()


if __name__ == "__main__":
    main(*sys.argv[1:])
