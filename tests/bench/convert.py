"""Writes a CSV file in another form, to standard output: convert.py FILE FORM"""

import gzip
import struct
import sys
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

BLOCK_BYTES = 4 << 20
GZIP_LEVEL = 6  # gzip's default
GZIP_HEADER_BYTES = 10


def in_parallel(pack: Callable[[bytes], bytes], blocks: list[bytes]) -> Iterator[bytes]:
    with ThreadPoolExecutor() as pool:
        yield from pool.map(pack, blocks)


def deflate(block: bytes) -> bytes:
    """Leaves the stream open and on a byte's boundary, so that another block can follow."""
    packer = zlib.compressobj(GZIP_LEVEL, wbits=-zlib.MAX_WBITS)
    return packer.compress(block) + packer.flush(zlib.Z_SYNC_FLUSH)


def one_gzip_member(blocks: list[bytes]) -> Iterator[bytes]:
    yield gzip.compress(b"")[:GZIP_HEADER_BYTES]
    checksum = 0
    for block, packed in zip(blocks, in_parallel(deflate, blocks), strict=True):
        checksum = zlib.crc32(block, checksum)
        yield packed
    yield zlib.compress(b"", wbits=-zlib.MAX_WBITS)
    yield struct.pack("<II", checksum, sum(map(len, blocks)) % 2**32)


def gzip_members(blocks: list[bytes]) -> Iterator[bytes]:
    return in_parallel(lambda block: gzip.compress(block, GZIP_LEVEL), blocks)


def zstd_frames(blocks: list[bytes]) -> Iterator[bytes]:
    import pyarrow

    return in_parallel(lambda block: pyarrow.Codec("zstd", 3).compress(block, asbytes=True), blocks)


def write_typed(path: str, form: str, output: BinaryIO) -> None:
    import pandas as pd

    table = pd.read_csv(path, engine="pyarrow")
    if form == "dta":
        table.to_stata(output, write_index=False, version=118)
    else:
        table.to_parquet(output)


def main(path: str, form: str) -> None:
    packers = {"csv.gz": one_gzip_member, "members.csv.gz": gzip_members, "frames.csv.zst": zstd_frames}
    if form in packers:
        with open(path, "rb") as text:
            sys.stdout.buffer.writelines(packers[form](list(iter(lambda: text.read(BLOCK_BYTES), b""))))
    else:
        write_typed(path, form, sys.stdout.buffer)


if __name__ == "__main__":
    main(*sys.argv[1:])
