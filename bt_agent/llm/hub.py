"""Fetch a model's files from the Hugging Face Hub."""

from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

from huggingface_hub import HfFileSystem, constants, snapshot_download
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError
from huggingface_hub.utils.tqdm import tqdm

from bt_agent.llm import MAX_HTTP_TIMEOUT
from bt_agent.llm.model_config import read_json
from bt_agent.llm.safetensors import RangeReader, read_file_range
from bt_agent.progress import ProgressCallback, format_byte_progress

# The commits on which the published figures were measured. Changing one requires a new weights._FORMAT_VERSION.
PINNED_REVISIONS = {
    "HuggingFaceTB/SmolLM3-3B": "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
    "ibm-granite/granite-3.3-2b-instruct": "707f574c62054322f6b5b04b6d075f0a8f05e0f0",
}
_OFFLINE_HINT = "Go online for the first run, or give a copy as --model local:PATH"


def download_files(
    hub_id: str, patterns: list[str], ignore_pattern: str = "*/*", on_progress: ProgressCallback = lambda _: None
) -> Path:
    """Download the files of `hub_id` that match `patterns` to Hugging Face's cache, and return their directory."""

    class CallbackBar(tqdm):
        """Passes the byte count to `on_progress`, and draws nothing."""

        def __init__(self, **options: Any) -> None:
            counts_bytes = options.get("name") == "huggingface_hub.snapshot_download"
            options |= {"disable": not counts_bytes, "file": StringIO()}
            super().__init__(**options)  # type: ignore[no-untyped-call]

        def display(self, *_: Any, **__: Any) -> None:
            if self.total:
                on_progress(f"Downloading the model: {format_byte_progress(self.n, self.total)}")

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_HTTP_TIMEOUT)
    try:
        directory = snapshot_download(
            hub_id,
            revision=PINNED_REVISIONS.get(hub_id),
            allow_patterns=patterns,
            ignore_patterns=ignore_pattern,
            tqdm_class=CallbackBar,
        )
    except HFValidationError:
        raise ValueError("there is no such file or directory, and it is not a valid Hugging Face id") from None
    except LocalEntryNotFoundError:
        raise ValueError(f"it is not cached, and the Hugging Face Hub is unreachable. {_OFFLINE_HINT}") from None
    return Path(directory)


def open_hub_shards(hub_id: str, snapshot: Path) -> list[RangeReader]:
    """Return a reader for each safetensors file of `hub_id`. A file that is not in `snapshot` is read from the Hub."""
    index_file = snapshot / "model.safetensors.index.json"
    names = set(read_json(index_file)["weight_map"].values()) if index_file.exists() else {"model.safetensors"}
    filesystem = HfFileSystem()

    def read_range(name: str, start: int, end: int) -> bytes:
        if (snapshot / name).exists():
            return read_file_range(snapshot / name, start, end)
        try:  # A snapshot is named after its commit.
            return bytes(filesystem.cat_file(f"{hub_id}@{snapshot.name}/{name}", start, end, cache_type="none"))
        except Exception as error:
            raise ValueError(f"downloading {name} failed ({error}). {_OFFLINE_HINT}") from None

    return [partial(read_range, name) for name in sorted(names)]
