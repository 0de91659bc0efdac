"""Has pyarrow write files."""

import importlib
import sys
from pathlib import Path
from typing import Any

from harness import ROOT, unavailable


def pyarrow() -> Any:
    """That of packaging/install-dependencies, unless Python has its own."""
    if str(ROOT / "third-party") not in sys.path:
        sys.path.append(str(ROOT / "third-party"))
    numpy = importlib.import_module("numpy")
    try:
        sys.modules["numpy"] = None  # type: ignore[assignment]  # pyarrow needs none, and refuses Debian's
        importlib.import_module("pyarrow.parquet")
    except ImportError:
        unavailable("pyarrow is not installed")
    finally:
        sys.modules["numpy"] = numpy
    return sys.modules["pyarrow"]


def parquet_file(table: Any, **options: Any) -> bytes:
    sink = pyarrow().BufferOutputStream()
    pyarrow().parquet.write_table(table, sink, **options)
    return bytes(sink.getvalue())


def ipc_file(table: Any, is_stream: bool = False, batch_rows: int | None = None, **options: Any) -> bytes:
    ipc, sink = pyarrow().ipc, pyarrow().BufferOutputStream()
    start = ipc.new_stream if is_stream else ipc.new_file
    with start(sink, table.schema, options=ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, batch_rows)
    return bytes(sink.getvalue())


def write_part(path: Path, table: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(parquet_file(table))
