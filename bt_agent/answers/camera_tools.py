"""The tool that captures a frame from a camera that the manifest declares."""

from io import BytesIO

from bt_agent.answers.context import ReadContext
from bt_agent.diagnostics import AgentError, format_list
from bt_agent.expressions.values import Value
from bt_agent.introspection.sampling import SAMPLE_TIMEOUT, sample_topics

MAX_IMAGE_SIZE = (1024, 1024)
# Pillow's image mode and raw mode, by the encoding of a sensor_msgs/Image.
_RAW_MODES = {
    "rgb8": ("RGB", "RGB"),
    "bgr8": ("RGB", "BGR"),
    "rgba8": ("RGB", "RGBX"),
    "bgra8": ("RGB", "BGRX"),
    "mono8": ("L", "L"),
}


def list_cameras(context: ReadContext) -> dict[str, str]:
    return dict.fromkeys(context.manifest.cameras, "")


def capture_frame(context: ReadContext, name: str) -> bytes:
    """Return a JPEG from the camera `name`, or from the first if it is empty."""
    cameras = context.manifest.cameras
    if (declared_topic := cameras.get(name or next(iter(cameras), ""))) is None:
        raise AgentError(f"The manifest's cameras are: {format_list(cameras) or 'none'}. Declare one under cameras.")
    topic = context.graph.resolve_name(declared_topic)
    sample = sample_topics(context.graph, [topic], 0)[topic]
    if not sample.messages:
        raise AgentError(f"{topic} gave no frame: {sample.error or f'none arrived in {SAMPLE_TIMEOUT:g} s'}.")
    try:
        return encode_jpeg(sample.messages[-1].decode())
    except (ValueError, OSError) as error:
        raise AgentError(f"The frame on {topic} cannot be decoded: {error}.") from None


def encode_jpeg(message: Value) -> bytes:
    """Convert an Image or a CompressedImage to a JPEG within MAX_IMAGE_SIZE. Raises ValueError or OSError."""
    from PIL import Image

    match message:
        case {"format": _, "data": data}:
            try:
                image = Image.open(BytesIO(bytes(data)), formats=["JPEG", "PNG"]).convert("RGB")
            except Image.DecompressionBombError as error:
                raise ValueError(error) from None
        case {"encoding": encoding, "width": width, "height": height, "step": step, "data": data}:
            if encoding not in _RAW_MODES:
                raise ValueError(f"encoding is {encoding[:40]!r}; expected {format_list(_RAW_MODES)}")
            if not 0 < width * height <= len(data):
                raise ValueError(f"data has {len(data)} bytes for {width} x {height} pixels")
            mode, raw_mode = _RAW_MODES[encoding]
            image = Image.frombytes(mode, (width, height), bytes(data), "raw", raw_mode, step)
        case _:
            raise ValueError("its type is neither sensor_msgs/Image nor CompressedImage")
    image.thumbnail(MAX_IMAGE_SIZE)
    image.save(output := BytesIO(), "JPEG")
    return output.getvalue()
