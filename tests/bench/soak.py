"""Memory, file handles and disk of a daemon with risk, a rule and a model on, over 100 million events."""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import NamedTuple

STEPS = ["order", "reserve", "charge", "pack", "ship"]
SETTINGS = """
listen = "127.0.0.1:0"
history.max_size = "1GiB"
rules.paths = ["rule.toml"]
plugins.lpo-verify.model = "model.pn"
"""
RULE = """
name = "shipping"
steps.ordered = { activity = "order" }
steps.shipped = { activity = "ship", after = ["ordered"], within = { ordered = "1m" }, final = true }
"""


def model() -> str:
    arcs = [f"p{i} {step}\n{step} p{i + 1}" for i, step in enumerate(STEPS)]
    places = [f"p{i} {int(i == 0)}" for i in range(len(STEPS) + 1)]
    transitions = [f"{step} {step}" for step in STEPS]
    return "\n".join([".type pn", ".transitions", *transitions, ".places", *places, ".arcs", *arcs, ""])


def hour_of_events() -> bytes:
    """A million executions in order of end, with `@` for the hour. One case in 10,000 is shipped late."""
    chance, rows = random.Random(1), []
    for case in range(200_000):
        now = case * 0.017
        for step in STEPS:
            start = now + (70 if step == "ship" and case % 10_000 == 0 else 0.01)
            now = start + chance.uniform(0.05, 0.5)
            rows.append((now, start, case, step))
    row = '{{"case":"@-{}","activity":"{}","start":"@:{:02.0f}:{:09.6f}Z","end":"@:{:02.0f}:{:09.6f}Z"}}\n'
    clock = [
        (case, step, *divmod(round(start, 5), 60), *divmod(round(end, 5), 60))
        for end, start, case, step in sorted(rows)
    ]
    return "".join(row.format(*fields) for fields in clock).encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default=Path("target/release/weir"))
    parser.add_argument("--millions", type=int, default=100)
    args, hour = parser.parse_args(), hour_of_events()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, text in {"weir.toml": SETTINGS, "rule.toml": RULE, "model.pn": model()}.items():
            (folder / name).write_text(text)
        command = [args.weir.absolute(), "run", "-", "--config", "weir.toml"]
        with (folder / "log").open("w") as log:
            daemon = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stderr=log)
        try:
            feed(daemon, folder, hour, args.millions)
        finally:
            daemon.terminate()
            daemon.wait()


class Use(NamedTuple):
    memory_mib: int
    handles: int
    disk_mib: int


def use_of(daemon: subprocess.Popen[bytes], folder: Path) -> Use:
    resident = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[1]
    # du complains of files that vanish while it counts.
    disk = subprocess.run(["du", "-sm", folder / "weir-data"], capture_output=True, check=False).stdout.split()[0]
    return Use(int(resident) >> 10, len(os.listdir(f"/proc/{daemon.pid}/fd")), int(disk))


def most(uses: list[Use]) -> Use:
    return Use(*map(max, zip(*uses, strict=True)))


def feed(daemon: subprocess.Popen[bytes], folder: Path, hour: bytes, millions: int) -> None:
    began, uses = time.perf_counter(), []
    print("The most in each ten million events:\nmillions   seconds    MiB   handles   MiB on disk")
    for done in range(1, millions + 1):
        daemon.stdin.write(hour.replace(b"@", f"2026-01-{1 + done // 24:02}T{done % 24:02}".encode()))
        daemon.stdin.flush()
        uses.append(use_of(daemon, folder))
        if done % 10 == 0:
            memory, handles, disk = most(uses[-10:])
            print(f"{done:8}{time.perf_counter() - began:10.0f}{memory:7}{handles:10}{disk:14}", flush=True)
    middle, last = most(uses[millions // 3 : 2 * millions // 3]), most(uses[2 * millions // 3 :])
    growth = [f"{name} {after / before:.2f}x" for name, before, after in zip(Use._fields, middle, last, strict=True)]
    print("The last third beside the middle third (target 1):", ", ".join(growth))

    url = re.search(r"listening on (\S+)", (folder / "log").read_text())[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(240):
        records = json.load(opener.open(f"{url}/api/v1/status"))["records"]
        findings = int(opener.open(f"{url}/api/v1/findings?limit=1").headers["weir-total-count"])
        if (records["applied"], findings) == (millions * 1_000_000, millions * 20):
            return print(
                f"All were applied, with the {findings} planted findings, after {time.perf_counter() - began:.0f} s."
            )
        time.sleep(0.5)
    sys.exit(f"{records}, and {findings} findings\n{(folder / 'log').read_text()}")


if __name__ == "__main__":
    main()
