"""Keyword arguments as the words of a command line."""

import os
from collections.abc import Callable, Mapping, Sequence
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


def flag_words(flags: Mapping[str, object], text: Callable[[object], str] = text_of) -> list[str]:
    """`max_duration="1h"` is `--max-duration=1h`. A list repeats its flag, and None or False leaves it out."""
    words = []
    for name, given in flags.items():
        if name in _NOT_FOR_TABLES:
            raise Error(f"there is no argument `{name}`: the result is a table")
        flag = "--" + name.replace("_", "-")
        if isinstance(given, Mapping):
            given = [f"{key}={value}" for key, value in given.items()]
        for value in given if isinstance(given, list | tuple | set) else [given]:
            if value is not None and value is not False:
                words.append(flag if value is True else f"{flag}={text(value)}")
    return words
