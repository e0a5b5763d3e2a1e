"""weir's commands on event logs in files or in memory.

`data` is a path, a glob, any table with the Arrow stream interface, or a list of those. A command's flags are keyword
arguments, and its result is a PyArrow table with the command's columns.
"""

import pathlib
import tempfile
from dataclasses import dataclass, field

import pyarrow as pa

from ._call import Data, Path, call
from ._native import Error, InputWarning, __version__

__all__ = [
    "Error",
    "InputWarning",
    "Picture",
    "__version__",
    "conform",
    "deviations",
    "heat_map",
    "rank",
    "risk",
    "suspects",
    "verify",
]


def risk(data: Data, **flags: object) -> pa.Table:
    """Every non-zero cell of the hidden-concurrency matrix."""
    return pa.Table.from_batches(call("risk", [], data, flags))


def suspects(data: Data, **flags: object) -> pa.Table:
    """The pairs of activities that collide on a key, proven races first."""
    return pa.Table.from_batches(call("suspects", [], data, flags))


def verify(rules: Path, data: Data, **flags: object) -> pa.Table:
    """The findings of a file or folder of rules."""
    return pa.Table.from_batches(call("verify", [rules], data, flags))


def conform(model: Path, data: Data, **flags: object) -> pa.Table:
    """The verdict on each case, by a Petri net, a BPMN file or a folder of them."""
    return pa.Table.from_batches(call("conform", [model], data, flags))


def rank(data: Data, **flags: object) -> pa.Table:
    """Groups of tests to run together, best first."""
    return pa.Table.from_batches(call("rank", [], data, flags))


@dataclass(frozen=True)
class Picture:
    """One or more SVG drawings, which a notebook shows by itself."""

    svgs: list[str] = field(repr=False)

    def _repr_svg_(self) -> str | None:
        return self.svgs[0] if len(self.svgs) == 1 else None

    def _repr_html_(self) -> str | None:
        return "".join(self.svgs) if len(self.svgs) > 1 else None


def heat_map(data: Data, **flags: object) -> Picture:
    """The matrix of the `top` most exposed activities, with `colour="chance"` by exposure over chance."""
    with tempfile.TemporaryDirectory() as folder:
        call("risk", [], data, flags, [f"--output={folder}/map.svg"])
        return _picture(folder)


def deviations(model: Path, data: Data, **flags: object) -> Picture:
    """Each model, with the steps at which cases leave it."""
    with tempfile.TemporaryDirectory() as folder:
        call("conform", [model], data, flags, [f"--pictures={folder}"])
        return _picture(folder)


def _picture(folder: str) -> Picture:
    return Picture([path.read_text(encoding="utf-8") for path in sorted(pathlib.Path(folder).glob("*.svg"))])
