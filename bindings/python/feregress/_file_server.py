"""Reads Parquet and Arrow files with pyarrow for arrow_module.c, which describes the protocol.

It uses only pyarrow's public interface, so one wheel works with all of pyarrow's releases.
"""

from __future__ import annotations

import ctypes
import errno
import os
import socket
import sys
import threading
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from ._frames import capsule_pointer

OPEN_PARQUET, STREAM_COLUMN, STREAM_BATCHES = range(3)
BATCH_ROWS = 1 << 17


class ArrowSchema(ctypes.Structure):
    pass


ArrowSchema._fields_ = (
    ("format", ctypes.c_char_p),
    ("name", ctypes.c_char_p),
    ("metadata", ctypes.c_void_p),
    ("flags", ctypes.c_int64),
    ("n_children", ctypes.c_int64),
    ("children", ctypes.POINTER(ctypes.POINTER(ArrowSchema))),
    ("dictionary", ctypes.POINTER(ArrowSchema)),
    ("release", ctypes.c_void_p),
    ("private_data", ctypes.c_void_p),
)


class Offset(int):
    """A place in a reply, which the receiver turns into a pointer."""


class Reply:
    """Structs of Arrow's C interface and all that they point to, laid out one after another."""

    def __init__(self) -> None:
        self.pieces: list[Any] = []
        self.size = 0
        self.pointers = array("q")

    def add_bytes(self, piece: Any) -> int:
        if piece is None:
            return 0
        start, size = self.size, memoryview(piece).nbytes
        self.pieces += [piece, bytes(-size % 8)]
        self.size += size + -size % 8
        return Offset(start)

    def add_words(self, *words: int) -> int:
        self.pointers.extend(self.size + 8 * i for i, word in enumerate(words) if isinstance(word, Offset))
        return self.add_bytes(array("q", words))

    def add_field(self, field: ArrowSchema) -> int:
        texts = [self.add_bytes((text or b"") + b"\0") for text in (field.format, field.name)]
        metadata = self.add_bytes(metadata_at(field.metadata) if field.metadata else None)
        children = [self.add_field(field.children[i][0]) for i in range(field.n_children)]
        dictionary = self.add_field(field.dictionary[0]) if field.dictionary else 0
        return self.add_words(
            *texts, metadata, field.flags, len(children), self.add_words(*children), dictionary, 0, 0
        )

    def add_schema(self, schema: Any) -> int:
        capsule = schema.__arrow_c_schema__()
        return self.add_field(ArrowSchema.from_address(capsule_pointer(capsule, b"arrow_schema")))

    def add_array(self, values: Any) -> int:
        """The library reads no nested values, so these need no children."""
        values = getattr(values, "storage", values)
        buffers = [self.add_bytes(buffer) for buffer in values.buffers()]
        dictionary = self.add_array(values.dictionary) if hasattr(values, "dictionary") else 0
        counts = len(values), values.null_count, values.offset, len(buffers), 0
        return self.add_words(*counts, self.add_words(*buffers), 0, dictionary, 0, 0)

    def add_batch(self, batch: Any) -> int:
        columns = [self.add_array(column) for column in batch.columns]
        return self.add_words(
            len(batch), 0, 0, 1, len(columns), self.add_words(0), self.add_words(*columns), 0, 0, 0
        )

    def send(self, connection: socket.socket, root: int, fault: int = 0) -> None:
        size = self.size + 8 * len(self.pointers)
        header = array("q", [fault, size, root, len(self.pointers)])
        with connection.makefile("wb") as stream:
            stream.writelines([header, *self.pieces, self.pointers])


def metadata_at(start: int) -> bytes:
    """It is a count of pairs, and then each key and each value after its length."""
    end = start + 4
    for _ in range(2 * ctypes.c_int32.from_address(start).value):
        end += 4 + ctypes.c_int32.from_address(end).value
    return ctypes.string_at(start, end - start)


def send_schema(connection: socket.socket, schema: Any) -> None:
    reply = Reply()
    reply.send(connection, reply.add_schema(schema))


def send_batches(connection: socket.socket, batches: Iterable[Any]) -> None:
    for batch in batches:
        reply = Reply()
        reply.send(connection, reply.add_batch(batch))
    Reply().send(connection, 0)


# ---- Parquet ----


def rows_of_groups(facts: Any) -> list[int]:
    """Rows are allocated by these counts, so they must agree."""
    groups = [facts.row_group(i) for i in range(facts.num_row_groups)]
    rows = [group.num_rows for group in groups]
    if sum(rows) != facts.num_rows or any(
        group.num_rows < 0 or (group.num_columns and group.column(0).num_values < group.num_rows)
        for group in groups
    ):
        raise ValueError("its counts of rows disagree")
    return rows


class ParquetFile:
    def __init__(self, file: Any) -> None:
        self.file, self.facts = file, None
        reader = self.reader()
        self.facts, self.schema = reader.metadata, reader.schema_arrow

    def reader(self) -> Any:
        import pyarrow.parquet

        return pyarrow.parquet.ParquetFile(
            self.file,
            metadata=self.facts,
            buffer_size=256 << 10,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # As nanoseconds, Spark's would wrap around after 2262.
        )

    def column(self, group: int, field: int) -> Iterator[Any]:
        name = self.schema.field(field).name
        for batch in self.reader().iter_batches(BATCH_ROWS, [group], [name], use_threads=False):
            yield batch.select([name])


def serve_parquet(connection: socket.socket, file: Any) -> None:
    parquet = ParquetFile(file)
    rows = rows_of_groups(parquet.facts)
    send_schema(connection, parquet.schema)
    reply = Reply()
    reply.send(connection, reply.add_words(len(rows), *rows))
    accept_requests(connection, parquet)


# ---- Feather and IPC streams, whose arrays are the file's own bytes, and so are checked ----


def checked(batches: Iterable[Any]) -> Iterator[Any]:
    for batch in batches:
        batch.validate(full=True)
        yield batch


def whole_stream(reader: Any, file: Any) -> Iterator[Any]:
    yield from reader
    if file.tell() != file.size():
        raise ValueError("more follows the mark of its end")


def serve_batches(connection: socket.socket, file: Any, threads: int, fields: Sequence[int]) -> None:
    from pyarrow import ipc

    options = ipc.IpcReadOptions(included_fields=list(fields), use_threads=threads > 1)
    head = file.read(6)
    file.seek(0)
    if head == b"ARROW1":
        reader = ipc.open_file(file, options=options)
        batches: Iterable[Any] = map(reader.get_batch, range(reader.num_record_batches))
    else:
        reader = ipc.open_stream(file, options=options)
        batches = whole_stream(reader, file)
    send_schema(connection, reader.schema)
    send_batches(connection, checked(batches))


# ---- Requests ----


def receive_words(connection: socket.socket, count: int) -> list[int]:
    return list(array("i", connection.recv(4 * count, socket.MSG_WAITALL) if count else b""))


def answer(connection: socket.socket, descriptor: int | None, parquet: ParquetFile | None) -> None:
    kind, first, count = receive_words(connection, 3)
    words = receive_words(connection, count)
    if parquet:
        send_batches(connection, parquet.column(first, *words))
        return
    import pyarrow

    file = pyarrow.OSFile(f"/proc/self/fd/{descriptor}")  # Opened anew, it has a position of its own.
    if kind == OPEN_PARQUET:
        serve_parquet(connection, file)
    else:
        serve_batches(connection, file, first, words)


FAULTS = ((MemoryError, errno.ENOMEM), (NotImplementedError, errno.ENOSYS), (ImportError, errno.ENOPKG))


def serve(descriptors: list[int], parquet: ParquetFile | None) -> None:
    # The library closes a connection whose rest it does not need.
    with socket.socket(fileno=descriptors[0]) as connection, suppress(ConnectionError):
        try:
            answer(connection, descriptors[1] if descriptors[1:] else None, parquet)
        except Exception as failure:
            fault = next((number for kind, number in FAULTS if isinstance(failure, kind)), errno.EINVAL)
            reply = Reply()
            reply.send(connection, reply.add_bytes(str(failure).encode(errors="replace") + b"\0"), fault)
    for descriptor in descriptors[1:]:
        os.close(descriptor)


def accept_requests(channel: socket.socket, parquet: ParquetFile | None) -> None:
    while descriptors := socket.recv_fds(channel, 1, 2)[1]:
        threading.Thread(target=serve, args=(descriptors, parquet), daemon=True).start()


def main() -> None:
    if sys.stdin.isatty():
        sys.exit("fereg starts this program itself, to read Parquet and Arrow files")
    # A pipe that stayed open here would never end for its reader.
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    # Importing these would take pyarrow longer than reading most files, and it needs neither.
    sys.modules.update(numpy=None, pandas=None)  # type: ignore[call-overload]
    accept_requests(socket.socket(fileno=0), None)
    os._exit(0)
