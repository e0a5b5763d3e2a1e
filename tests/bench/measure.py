"""What the benchmarks share: timing a whole process, and printing a ratio beside its target."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass
class Cost:
    seconds: float
    peak_mib: float


def run(command: Sequence[object], exits: int = 0) -> Cost:
    began = time.perf_counter()
    child = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    return wait(child, began, exits)


def wait(child: subprocess.Popen, began: float, exits: int = 0) -> Cost:
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != exits:
        sys.exit(f"failed with status {child.returncode}: {child.args!r}")
    return Cost(time.perf_counter() - began, usage.ru_maxrss / 1024)


def median(times: int, attempt: Callable[[], Cost]) -> Cost:
    return typical([attempt() for _ in range(times)])


def typical(costs: Sequence[Cost]) -> Cost:
    """The median time and the highest peak of memory."""
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.peak_mib for cost in costs))


def show(what: str, cost: Cost, comparison: str = "") -> None:
    print(f"{what:<48}{cost.seconds:8.3f} s{cost.peak_mib:7.0f} MiB   {comparison}", flush=True)
