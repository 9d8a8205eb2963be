"""The tf listener of both ROS back ends: it fills the transform buffer, and reads the state that comes from tf."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from threading import Thread

from bt_agent.geometry.buffer import TransformBuffer
from bt_agent.geometry.transform import Components, Transform
from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.protocol import Event, Reading

STATIC_TOPIC, DYNAMIC_TOPIC = TF_TOPICS = "/tf_static", "/tf"

# In seconds of wall time.
READING_PERIOD = 0.05
FIRST_MESSAGE_TIMEOUT = 1.0
QUIET_PERIOD = 0.3  # Without a new frame, after which the tree counts as complete.

_GEOMETRY_MODULE = "scipy.spatial.transform"

# The parent frame, the child frame, the transform and its stamp.
type TransformSample = tuple[str, str, Components, float]


class TransformListener:
    """`clock` returns the ROS time. All methods but `on_subscribed` belong to the control thread."""

    def __init__(self, manifest: Manifest, clock: Callable[[], float], emit: Callable[[Event], None]) -> None:
        self.buffer = manifest.tf.create_buffer(clock)
        self.buffer.fix_hint = f"Nothing publishes {DYNAMIC_TOPIC} or {STATIC_TOPIC}"
        self._manifest, self._emit = manifest, emit
        self._next_reading_at = self._complete_at = -math.inf
        preload_geometry(manifest)

    def apply_manifest(self, manifest: Manifest) -> None:
        manifest.tf.update_buffer(self.buffer, self._manifest.tf)
        self._manifest, self._next_reading_at = manifest, -math.inf
        self.emit_readings()

    @property
    def is_tree_complete(self) -> bool:
        """Whether frames have stopped appearing, and those that the manifest names are connected."""
        roots = {self.buffer.list_ancestors(frame)[-1] for frame in self._manifest.frames}
        return len(roots) <= 1 and time.monotonic() >= self._complete_at

    def on_subscribed(self) -> None:
        self.buffer.fix_hint, self._complete_at = "", time.monotonic() + FIRST_MESSAGE_TIMEOUT
        Thread(target=import_module, args=[_GEOMETRY_MODULE], name="bt_agent import").start()

    def add_samples(self, topic: str, samples: Iterable[TransformSample]) -> None:
        buffer, is_static = self.buffer, topic == STATIC_TOPIC
        now, frame_count = buffer.read_clock(), buffer.frame_count
        for parent, child, components, stamp in samples:
            buffer.add_transform(parent, child, components, None if is_static else stamp, now)
        if buffer.frame_count != frame_count:
            self._complete_at = time.monotonic() + QUIET_PERIOD
        self.emit_readings()

    def emit_readings(self) -> None:
        """Emit the state that comes from tf, at most once in READING_PERIOD."""
        if time.monotonic() >= self._next_reading_at:
            self._next_reading_at = time.monotonic() + READING_PERIOD
            for reading in read_tf_state(self._manifest, self.buffer):
                self._emit(reading)


def preload_geometry(manifest: Manifest) -> None:
    """Import SciPy ahead of the control thread's first lookup: the import takes long enough to delay a stop."""
    if len(manifest.frames) > 1:
        import_module(_GEOMETRY_MODULE)


def read_tf_state(manifest: Manifest, buffer: TransformBuffer) -> Iterator[Reading]:
    """Yield a reading of each variable that has a fresh transform. Its age is that of the oldest link."""
    for key, source in manifest.tf_sources.items():
        if isinstance(result := buffer.look_up_transform(source.child_frame, source.frame), Transform):
            yield Reading(key, result.to_pose(), buffer.get_age(source.child_frame, source.frame))
