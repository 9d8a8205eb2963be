"""Start the embedded model's worker, and send it requests over a Unix socket in a directory private to the user."""

import hashlib
import json
import logging
import math
import re
import select
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from functools import cache
from http.client import HTTPConnection, HTTPException
from itertools import takewhile
from typing import Any

from bt_agent.llm.errors import ModelError, PlanningCancelledError
from bt_agent.llm.weights import get_cache_directory
from bt_agent.progress import report_progress

logger = logging.getLogger(__name__)

Messages = Sequence[tuple[str, str]]

_MAX_PROMPT_CACHE_BYTES = 2 << 30


class LlamaServerClient:
    """The client of one worker process. It serialises requests, and restarts a worker that has exited."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._lock = threading.RLock()
        self._process: subprocess.Popen[str] | None = None
        self._socket_path = self._identity = ""
        self._prefilled: Messages = ()

    def start_worker(self) -> None:
        with self._lock:
            if self._process and self._process.poll() is None:
                return
            self._socket_path, self._prefilled = f"{tempfile.mkdtemp(prefix='bt-agent-')}/model.sock", ()
            command = [sys.executable, "-m", "bt_agent.llm.worker", self._source, self._socket_path]
            # In a process group of its own, so that Ctrl-C stops the robot and leaves the model loaded.
            pipe = subprocess.PIPE
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, process_group=0)
            assert process.stdout
            with report_progress("Loading the model") as on_progress:
                while (line := process.stdout.readline().strip()).startswith("progress "):
                    on_progress(line.removeprefix("progress "))
            self._identity = line
            if not self._identity.startswith("ready"):
                process.communicate()
                reason = self._identity or f"its worker exited with code {process.returncode}"
                raise ModelError(f"The model {self._source} could not be loaded: {reason.rstrip('.')}.")
            self._process = process
            logger.info("Started worker %d for model %s", process.pid, self._source)

    def prefill_prefix(self, prefix: Messages, abort_event: threading.Event) -> None:
        """Load `prefix` into the KV cache. The cache is saved to disk, so each prefix is evaluated once per machine."""
        with self._lock:
            self.start_worker()
            if tuple(prefix) == self._prefilled:
                return
            self._prefilled = ()
            text = self._apply_template([*prefix, ("user", _get_common_user_prefix(prefix))], abort_event)
            parts = (f"{self._identity}{prefix[:1]}", text)
            name = "-".join(hashlib.sha256(part.encode()).hexdigest()[:16] for part in parts)
            cache_file = get_cache_directory("prompts") / name
            try:
                self._post_request("/slots/0?action=restore", {"filename": name}, abort_event)
                cache_file.touch()
            except ModelError:  # The file is missing, truncated, or from another version of the runtime.
                logger.info("Prompt cache miss for %s; evaluating %d characters", name, len(text))
                self._restore_similar_prefix(name, abort_event)
                self._evaluate_prompt(text, abort_event)
                with suppress(ModelError, OSError):  # A full disk only makes the next start slower.
                    self._post_request("/slots/0?action=save", {"filename": name}, abort_event)
                    _trim_prompt_cache()
            self._prefilled = tuple(prefix)

    def complete_chat(
        self,
        messages: Messages,
        prefix_length: int,
        abort_event: threading.Event,
        should_pause: Callable[[str], bool] | None,
        **options: Any,
    ) -> dict[str, Any]:
        """Generate greedily, continuing a trailing assistant message. The first `prefix_length` messages are cached."""
        messages, partial_response = (
            (messages[:-1], messages[-1][1]) if messages[-1][0] == "assistant" else (messages, "")
        )
        with self._lock:
            self.start_worker()
            if prefix_length:
                self.prefill_prefix(messages[:prefix_length], abort_event)
            else:
                self._prefilled = ()
            body = {
                "prompt": self._apply_template(messages, abort_event) + partial_response,
                "temperature": 0,
                "stream": True,
                **options,
            }
            text, tokens = "", []
            with closing(self._stream_responses("/completion", body, abort_event)) as chunks:
                while True:
                    chunk = next(chunks)
                    text += chunk["content"]
                    tokens += [
                        (chunk["content"], _read_probabilities(token))
                        for token in chunk.get("completion_probabilities", ())[-1:]
                    ]
                    if chunk["stop"] or (should_pause and should_pause(text)):
                        return chunk | {"content": text, "tokens": tokens}

    def _evaluate_prompt(self, text: str, abort_event: threading.Event) -> None:
        """Load `text` into the KV cache, and report the progress after each batch."""
        label = "The model is reading its prompt, once"
        body = {"prompt": text, "n_predict": 1, "stream": True, "return_progress": True}
        with (
            report_progress(label) as on_progress,
            closing(self._stream_responses("/completion", body, abort_event)) as chunks,
        ):
            while not (chunk := next(chunks))["stop"]:
                if counts := chunk.get("prompt_progress"):
                    on_progress(f"{label}: {counts['processed']:,} of {counts['total']:,} tokens")

    def _restore_similar_prefix(self, name: str, abort_event: threading.Event) -> None:
        """Restore the latest prefix with the model and first message of `name`. The server reuses the common tokens."""
        with suppress(ModelError, OSError):
            files = get_cache_directory("prompts").glob(f"{name.partition('-')[0]}-*")
            if latest := max(files, key=lambda path: path.stat().st_mtime, default=None):
                self._post_request("/slots/0?action=restore", {"filename": latest.name}, abort_event)

    def _apply_template(self, messages: Messages, abort_event: threading.Event) -> str:
        # Escape control tokens, so that they are tokenised as plain text.
        turns = [{"role": role, "content": text.replace("<|", "< |")} for role, text in messages]
        body = {"messages": turns, "chat_template_kwargs": {"enable_thinking": False}}
        # Some templates include the date, which would change the responses and the cache keys every day.
        return re.sub(
            r"Today Date: .*\n", "", self._post_request("/apply-template", body, abort_event)["prompt"], count=1
        )

    def _post_request(self, path: str, body: dict[str, Any], abort_event: threading.Event) -> dict[str, Any]:
        with closing(self._stream_responses(path, body, abort_event)) as responses:
            return next(responses)

    def _stream_responses(
        self, path: str, body: dict[str, Any], abort_event: threading.Event
    ) -> Generator[dict[str, Any], None, None]:
        """Yield each JSON response, one per token of a stream. Closing the connection stops the generation."""
        with closing(HTTPConnection("localhost")) as connection:
            try:
                connection.sock = socket.socket(socket.AF_UNIX)
                connection.sock.connect(self._socket_path)
                connection.request("POST", path, json.dumps(body, ensure_ascii=False).encode(errors="replace"))
                while not select.select([connection.sock], [], [], 0.05)[0]:
                    if abort_event.is_set():
                        raise PlanningCancelledError
                for line in connection.getresponse():
                    if abort_event.is_set():
                        raise PlanningCancelledError
                    if line.startswith((b"{", b"data: ")):
                        yield self._check_response(json.loads(line.removeprefix(b"data: ")))
                raise ValueError("the response stream ended early")
            except (OSError, HTTPException, ValueError) as error:
                raise ModelError(f"The model {self._source} stopped responding ({error}). Try again.") from None

    def _check_response(self, response: dict[str, Any]) -> dict[str, Any]:
        if "error" in response:
            raise ModelError(f"The model {self._source} returned an error: {response['error']['message']}.")
        return response


@cache
def get_server_client(source: str) -> LlamaServerClient:
    """Return the shared client for `source`, so that a process loads each model once."""
    return LlamaServerClient(source)


def _read_probabilities(token: dict[str, Any]) -> dict[str, float]:
    """Return the probabilities of `token` and of the likeliest tokens at its position, before any grammar applies."""
    return {each["token"]: math.exp(each["logprob"]) for each in (*reversed(token["top_logprobs"]), token)}


def _get_common_user_prefix(prefix: Messages) -> str:
    """Return the common prefix of the user messages. The next one probably shares it, so it is prefilled too."""
    columns = zip(*(text for role, text in prefix if role == "user"), strict=False)
    return "".join(column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns))


def _trim_prompt_cache() -> None:
    total_bytes = 0
    for path in sorted(get_cache_directory("prompts").iterdir(), key=lambda path: -path.stat().st_mtime):
        total_bytes += path.stat().st_size
        if total_bytes > _MAX_PROMPT_CACHE_BYTES:
            path.unlink()
