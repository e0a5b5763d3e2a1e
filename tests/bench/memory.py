"""Work that must finish under a cap on memory (`ulimit -d`), each with its matrix checked. Needs 10 GB of disk."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from pathlib import Path
from typing import Any

from measure import run, show, wait
from streams import duck

CAP_KIB = 1 << 20
ACTIVITIES = 20
STEPS = 10
PATIENCE_SECONDS = 1800

# An execution starts every 20 ms and lasts 70, so it overlaps the next three and almost meets the fourth.
EXECUTIONS = f"""
select 'order-' || i // {STEPS} as "case", 'a' || i % {ACTIVITIES} as activity,
       1767225600000 + i * 20 as start, 1767225600070 + i * 20 as "end"
from range({{count}}) t(i)
"""
FLAVOUR_BY_DISTANCE = {1: "partial", 2: "partial", 3: "partial", 4: "almost"}

STARTS_AND_ENDS = f"""
select "case", activity, unnest(['start', 'complete']) as lifecycle, unnest([start, "end"]) as time from ({EXECUTIONS})
"""

ENDLESS_STARTS = f"""
select 'lost-' || i as "case", 'a' || i % {ACTIVITIES} as activity, 'start' as lifecycle, 1767000000000 + i * 8 as time
from range({{count}}) t(i)
"""

WIDE_ROWS = f"select *, repeat('x', 8000) as payload from ({EXECUTIONS})"


def write(query: str, count: int, path: Path) -> Path:
    duck(f"copy ({query.format(count=count)}) to '{path}'")
    return path


def capped(weir: Path, *arguments: object) -> list[str]:
    return ["sh", "-c", f'ulimit -d {CAP_KIB} && exec "$@"', "sh", str(weir), *map(str, arguments)]


def expected_matrix(executions: int) -> Counter[tuple[str, str, str]]:
    """The cross-case counts. An activity has the same place in every case that it is in."""
    counts: Counter[tuple[str, str, str]] = Counter()
    for first in range(ACTIVITIES):
        for distance, flavour in FLAVOUR_BY_DISTANCE.items():
            second = first + distance
            if first // STEPS != second // STEPS:
                pairs = len(range(second, executions, ACTIVITIES))
                counts[f"a{first}", f"a{second % ACTIVITIES}", flavour] += pairs
                counts[f"a{second % ACTIVITIES}", f"a{first}", flavour] += pairs
    return counts


def check_matrix(path: Path, executions: int) -> None:
    found: Counter[tuple[str, str, str]] = Counter()
    for activity, other, *counts in duck(f"select activity, other, complete, partial, almost from '{path}'"):
        for flavour, count in zip(("complete", "partial", "almost"), counts, strict=True):
            found[activity, other, flavour] = count
    if found != expected_matrix(executions):
        sys.exit(f"{path} is not the matrix of {executions:,} executions")


def starts_and_ends(weir: Path, folder: Path, executions: int) -> None:
    log = write(STARTS_AND_ENDS, executions, folder / "log.csv")
    result = folder / "risk.parquet"
    cost = run(capped(weir, "risk", log, "-o", result, "--log-level", "error"))
    check_matrix(result, executions)
    show(f"weir risk, {executions:,} starts with their ends", cost)


def endless_starts(weir: Path, folder: Path, starts: int) -> None:
    """A few executions follow the starts, and must be counted as ever."""
    executions = 1000
    logs = [write(ENDLESS_STARTS, starts, folder / "a.csv"), write(STARTS_AND_ENDS, executions, folder / "b.csv")]
    data = folder / "data"
    errors = folder / "stderr"
    for name in (f"the daemon, {starts:,} starts with no end", "its restart"):
        began = time.perf_counter()
        with errors.open("w") as stderr:
            command = capped(weir, "run", *logs, "--data-dir", data, "--listen", "127.0.0.1:0")
            daemon = subprocess.Popen(command, stderr=stderr)
        try:
            wait_until_counted(daemon, errors, starts + 2 * executions)
        finally:
            daemon.terminate()
        cost = wait(daemon, began)
        check_matrix(data / "snapshots/latest/risk.parquet", executions)
        show(name, cost)


def wait_until_counted(daemon: subprocess.Popen, errors: Path, records: int) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while daemon.poll() is None and time.monotonic() < deadline:
        time.sleep(0.2)
        if listening := re.search(r"listening on (\S+)\s", errors.read_text()):
            accounts = get_json(f"{listening[1]}/api/v1/status").get("records", {})
            if accounts.get("decoded") == records and accounts.get("buffered") == 0:
                return
    sys.exit(f"the daemon did not count {records:,} records:\n{errors.read_text()}")


def get_json(url: str) -> dict[str, Any]:
    """Empty if there is no reply."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as reply:
            return json.load(reply)
    except OSError:
        return {}


def wide_rows(weir: Path, folder: Path, rows: int) -> None:
    log = write(WIDE_ROWS, rows, folder / "log.csv")
    data = folder / "data"
    for command in (["run", "--once"], ["rebuild"]):
        cost = run(capped(weir, *command, log, "--data-dir", data, "--log-level", "error"))
        check_matrix(data / "snapshots/latest/risk.parquet", rows)
        show(f"weir {' '.join(command)}, {rows:,} rows of 8 KB", cost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default=Path("target/release/weir"))
    parser.add_argument("--executions", type=int, default=50_000_000, help="as start and end rows; 0 for none")
    parser.add_argument("--starts", type=int, default=10_000_000, help="that never end; 0 for none")
    parser.add_argument("--wide-rows", type=int, default=200_000, help="of 8 KB; 0 for none")
    args = parser.parse_args()
    for work, size in ((starts_and_ends, args.executions), (endless_starts, args.starts), (wide_rows, args.wide_rows)):
        if size > 0:
            with tempfile.TemporaryDirectory() as folder:
                work(args.weir, Path(folder), size)
    print(f"Each finished under a cap of {CAP_KIB >> 10} MiB, with the right matrix.")


if __name__ == "__main__":
    main()
