"""Keyword arguments as the words of a command line."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta

from ._native import Error

# The result is a table, which the caller writes as it likes.
_NOT_FOR_TABLES = ("format", "output", "help")


def text_of(value: object) -> str:
    """A value as the command line takes it."""
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)}us"
    if isinstance(value, date):
        return value.isoformat()
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def paths(files: Sequence[object]) -> list[str]:
    """The rules or models of a call."""
    for file in files:
        if not isinstance(file, str | os.PathLike):
            raise TypeError(f"the first argument is the path of the rules or model, not {type(file).__name__}")
    return [text_of(file) for file in files]


def values_of(given: object) -> list[object]:
    """What an argument holds, whether it is one value, a dict, or any kind of list or column."""
    if isinstance(given, Mapping):
        return [f"{key}={value}" for key, value in given.items()]
    is_one = isinstance(given, str | bytes) or _is_table(given)
    values = given if isinstance(given, Iterable) and not is_one else [given]
    return [value for value in values if value is not None and value is not False]


def flag_words(flags: Mapping[str, object]) -> list[str]:
    """`max_duration="1h"` is `--max-duration=1h`. A list repeats its flag, and None or False leaves it out."""
    words = []
    for name, given in flags.items():
        if name in _NOT_FOR_TABLES:
            raise Error(f"there is no argument `{name}`: the result is a table")
        flag = "--" + name.replace("_", "-")
        for value in values_of(given):
            if _is_table(value):
                raise TypeError(f"`{name}` takes no table; give the path of a file, or one column")
            words.append(flag if value is True else f"{flag}={text_of(value)}")
    return words


def _is_table(value: object) -> bool:
    return hasattr(type(value), "columns") or hasattr(type(value), "schema")
