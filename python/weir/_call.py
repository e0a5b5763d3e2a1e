"""Runs a command in this process, on files or on tables in memory."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import pyarrow as pa
from tqdm import tqdm

from . import _native
from ._words import flag_words, paths, text_of, values_of

# Seconds of work before progress is shown.
_PATIENCE = 2.0


class ArrowStream(Protocol):
    """A table of pandas, Polars, DuckDB, PyArrow or any library with the Arrow stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Path = str | os.PathLike[str]
Log = Path | ArrowStream
Data = Log | Sequence[Log]


def call(
    command: str,
    files: Sequence[Path],
    data: Data,
    flags: Mapping[str, object],
    more_words: Sequence[str] = (),
) -> list[pa.RecordBatch]:
    """Runs `weir COMMAND FLAGS FILES DATA`."""
    tables: dict[str, Any] = {}

    def name_of(value: object) -> str:
        if not hasattr(value, "__arrow_c_stream__"):
            return text_of(value)
        name = f"<table {len(tables) + 1}>" if tables else "<table>"
        tables[name] = _as_arrow(value)
        return name

    logs = data if isinstance(data, list | tuple) else [data]
    file_words = paths(files)
    for log in logs:
        if type(log).__module__.startswith("pyspark."):
            raise TypeError("a DataFrame of Spark goes to the functions of weir.spark")
        if type(log).__name__ in ("Series", "ChunkedArray"):
            raise TypeError("data is a whole table, not one column")
        if not isinstance(log, str | os.PathLike) and not hasattr(log, "__arrow_c_stream__"):
            raise TypeError(f"data is a path or a table with the Arrow stream interface, not {type(log).__name__}")
    names = [name_of(log) for log in logs]
    flags = dict(flags)
    shows_progress = flags.pop("progress", True)
    if "test_log" in flags:
        flags["test_log"] = [name_of(log) for log in values_of(flags["test_log"])]
    words = [command, *flag_words(flags), *more_words, "--", *file_words, *names]

    unit = " rows" if tables else "B"
    with tqdm(
        desc=f"weir {command}",
        unit=unit,
        unit_scale=True,
        delay=_PATIENCE,
        leave=False,
        disable=not shows_progress,
        miniters=0,
    ) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total or None
            bar.update(done - bar.n)

        return _native.call(words, tables, command == "rank", show)


def _as_arrow(table: Any) -> Any:
    if (pandas := sys.modules.get("pandas")) and isinstance(table, pandas.DataFrame):
        return _from_pandas(table)
    if (polars := sys.modules.get("polars")) and isinstance(table, polars.DataFrame):
        # Arrow has no such integers, and only PyArrow takes a column of nulls as Polars lays it out.
        return pa.table(table.cast({polars.Int128: polars.String}))
    return table


def _from_pandas(frame: Any) -> pa.Table:
    """An index counts only if it has a name, and a column that mixes text and numbers is text."""
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()

    def column(values: Any) -> Any:
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            return pa.array(values.astype("string"), from_pandas=True)

    return pa.table([column(values) for _, values in frame.items()], names=[str(name) for name in frame.columns])
