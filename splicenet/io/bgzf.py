"""Writing bgzip's blocks with ISA-L, which compresses ten times faster than zlib."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from isal import isal_zlib

BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_BLOCK = 0xFF00


@contextmanager
def bgzf_writer(stream: BinaryIO) -> Iterator[Callable[[bytes], None]]:
    """The blocks do not depend on how the bytes are split between calls. The end mark is written only on success."""
    rest = b""

    def put(block: memoryview | bytes) -> None:
        packed = isal_zlib.compress(block, 2, wbits=-15)
        sizes = struct.pack("<H", len(packed) + 25), struct.pack("<II", isal_zlib.crc32(block), len(block))
        stream.write(BGZF_END[:16] + sizes[0] + packed + sizes[1])

    def write(data: bytes) -> None:
        nonlocal rest
        view = memoryview(rest + data)
        for start in range(0, whole := len(view) - len(view) % _BLOCK, _BLOCK):
            put(view[start : start + _BLOCK])
        rest = bytes(view[whole:])

    yield write
    if rest:
        put(rest)
    stream.write(BGZF_END)
