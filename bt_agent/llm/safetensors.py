"""Read safetensors files in chunks, from disk or the network. The safetensors package gives NumPy no bfloat16."""

import json
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Returns the bytes of one file from a start offset up to an end offset.
type RangeReader = Callable[[int, int], bytes]

CHUNK_BYTES = 16 << 20
_PREFETCH_CHUNK_COUNT = 32
_READER_THREAD_COUNT = 4


class _Chunk(NamedTuple):
    reader: RangeReader
    start: int
    end: int

    def read_bytes(self) -> bytes:
        data = self.reader(self.start, self.end)
        if len(data) != self.end - self.start:
            raise ValueError(f"one of its safetensors files is truncated before byte {self.end:,}")
        return data


class _TensorLayout(NamedTuple):
    name: str
    shape: list[int]
    chunks: list[_Chunk]


def read_file_range(path: Path, start: int, end: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(min(end - start, path.stat().st_size))  # A corrupt header can give any `end`.


def open_local_shards(directory: Path) -> list[RangeReader]:
    return [partial(read_file_range, path) for path in sorted(directory.glob("*.safetensors"))]


def read_tensors(
    shards: Sequence[RangeReader], on_bytes: Callable[[int, int], None] = lambda *_: None
) -> Iterator[tuple[str, NDArray[np.uint16]]]:
    """Yield the name and the bfloat16 bits of each tensor in `shards`, while threads read the next ones.

    `on_bytes` is called with the number of bytes read and their total.
    """
    layouts = [layout for shard in shards for layout in _read_header(shard)]
    if not (chunks := [chunk for layout in layouts for chunk in layout.chunks]):
        raise ValueError("it has no safetensors file and no GGUF file")
    byte_count, total_bytes = 0, sum(chunk.end - chunk.start for chunk in chunks)
    with closing(_prefetch_chunks(chunks)) as contents:
        for layout in layouts:
            data = bytearray()
            for _ in layout.chunks:
                data += next(contents)
                on_bytes(byte_count + len(data), total_bytes)
            byte_count += len(data)
            yield layout.name, np.frombuffer(data, "<u2").reshape(layout.shape)


def _read_header(shard: RangeReader) -> Iterator[_TensorLayout]:
    data_start = 8 + int.from_bytes(_Chunk(shard, 0, 8).read_bytes(), "little")
    for name, entry in json.loads(_Chunk(shard, 8, data_start).read_bytes()).items():
        if name != "__metadata__":
            if entry["dtype"] != "BF16":
                raise ValueError(f"its tensor {name} has dtype={entry['dtype']}; only BF16 can be converted")
            start, end = (data_start + offset for offset in entry["data_offsets"])
            chunks = [
                _Chunk(shard, offset, min(offset + CHUNK_BYTES, end)) for offset in range(start, end, CHUNK_BYTES)
            ]
            yield _TensorLayout(name, entry["shape"], chunks)


def _prefetch_chunks(chunks: Iterable[_Chunk]) -> Generator[bytes, None, None]:
    """Yield the content of each of `chunks`, in order. `Executor.map` bounds its buffer only from Python 3.14."""
    pool, futures = ThreadPoolExecutor(_READER_THREAD_COUNT), deque[Future[bytes]]()
    try:
        for chunk in chunks:
            futures.append(pool.submit(chunk.read_bytes))
            if len(futures) > _PREFETCH_CHUNK_COUNT:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
