"""The API for the code of a Python skill: its context, and its exception."""

import math
import time
from asyncio import CancelledError
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

# Feedback is dropped if it follows the last within this many seconds, unless it is one of the first stage changes.
MIN_FEEDBACK_INTERVAL = 0.02
MAX_UNTHROTTLED_STAGE_CHANGES = 100


class SkillError(Exception):
    """Fails a call with `message`. A tree reads `code` as `last_failure.code`."""

    def __init__(self, message: str, code: str = "failed") -> None:
        super().__init__(message)
        self.code = code


class SkillContext:
    """One call, passed to a parameter named `context`. Thread-safe.

    Attributes:
        is_simulated: Whether the back end is a simulator.
        has_seen_cancel: Whether the function was told of a cancel request, so that its return is not a success.
    """

    def __init__(
        self,
        cancel_request: Future[None],
        on_feedback: Callable[[str | None, float | None, str | None], None],
        get_node: Callable[[], Any],
        is_simulated: bool,
    ) -> None:
        self.is_simulated = is_simulated
        self.has_seen_cancel = False
        self._cancel_request = cancel_request
        self._on_feedback = on_feedback
        self._get_node = get_node
        self._stage: str | None = None
        self._stage_change_count = 0
        self._feedback_sent_at = -math.inf

    @property
    def is_cancelled(self) -> bool:
        """Whether the call must end. Once this has been True, the call cannot succeed."""
        if self._cancel_request.done():
            self.has_seen_cancel = True
        return self.has_seen_cancel

    @property
    def node(self) -> Any:
        """An rclpy node that spins in another thread, or None unless the back end is `ros`."""
        return self._get_node()

    def sleep(self, seconds: float) -> None:
        """Block for `seconds`. Raises `asyncio.CancelledError` as soon as the call is cancelled."""
        wait([self._cancel_request], seconds)
        if self.is_cancelled:
            raise CancelledError

    def send_feedback(
        self, stage: str | None = None, progress: float | None = None, message: str | None = None
    ) -> None:
        """Report the call's `stage`, its `progress` from 0 to 1, and a `message`."""
        now, is_new_stage = time.monotonic(), stage != self._stage
        self._stage_change_count += is_new_stage
        is_exempt = is_new_stage and self._stage_change_count <= MAX_UNTHROTTLED_STAGE_CHANGES
        if is_exempt or now - self._feedback_sent_at >= MIN_FEEDBACK_INTERVAL:
            self._stage, self._feedback_sent_at = stage, now
            self._on_feedback(stage, progress, message)
