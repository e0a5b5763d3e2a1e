"""Rules beside Flink CEP on a log with planted violations; the memory of open instances; the delay of a push.

Flink's libraries come from Maven on the first run, and need a JDK.
"""

import argparse
import heapq
import json
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from measure import Cost, median, run, show

MILLION = 1_000_000
BEGINNING = 1_767_225_600_000
LIMIT = 300_000
PEER = Path(__file__).parent / "flink"

RULE = """
name = "payment-file"
steps.received = {{}}
steps.registered = {{ after = ["received"] }}
steps.delivered = {{ after = ["registered"], within = {{ received = "{limit}" }}, final = true }}
"""

LIVE = """
rules.paths = ["live-rule.toml"]
sources.log = {{ type = "file", paths = ["live.jsonl"], lateness = "{lateness}s" }}
findings.push.hook = {{ type = "webhook", url = "http://127.0.0.1:{port}/" }}
"""


def line(case: str, activity: str, millis: int) -> str:
    stamp = datetime.fromtimestamp(millis / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return f'{{"case":"{case}","activity":"{activity}","time":"{stamp}"}}\n'


def planted_log(late: set[str]) -> Iterator[str]:
    """A million events in order of time, from 100 cases a second. `late` gets the cases that miss their limit."""
    draw = random.Random(5)
    pending: list[tuple[int, str, str]] = []
    events, now = 0, BEGINNING
    while events < MILLION:
        now += draw.randrange(21)
        case, lot = f"file-{events}", draw.randrange(1000)
        # Never delivered, late by a millisecond, late, and exactly on time.
        planted = [0, LIMIT + 1, draw.randrange(LIMIT + 2, 2 * LIMIT), LIMIT]
        takes = planted[lot // 4] if lot < 16 else draw.randrange(2000, LIMIT)
        steps = [(0, "received"), (draw.randrange(1, 2000), "registered")] + [(takes, "delivered")] * (takes > 0)
        if not 0 < takes <= LIMIT:
            late.add(case)
        for delay, activity in steps:
            heapq.heappush(pending, (now + delay, case, activity))
        events += len(steps)
        while pending and (pending[0][0] <= now or events >= MILLION):
            millis, case, activity = heapq.heappop(pending)
            yield line(case, activity, millis)
    yield line("end", "closed", now + 3 * LIMIT)


def build_peer(folder: Path) -> str:
    libraries, classes = folder / "flink-libraries", folder / "flink-classes"
    if not libraries.exists():
        fetch = ["dependency:copy-dependencies", f"-DoutputDirectory={libraries}"]
        subprocess.run(["mvn", "-q", "-B", "-f", PEER / "pom.xml", *fetch], check=True)
    subprocess.run(["javac", "-nowarn", "-cp", f"{libraries}/*", "-d", classes, PEER / "Deadline.java"], check=True)
    return f"{classes}:{libraries}/*"


def flink(class_path: str, log: Path, parallelism: int, late: set[str]) -> float:
    """The seconds that the job itself reports, which leave out the start of the JVM and the cluster."""
    command = ["java", "-XX:+UseParallelGC", "-Xms2g", "-cp", class_path, "Deadline", str(log), str(parallelism)]
    *cases, millis = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    agree("Flink", cases, late)
    return int(millis) / 1000


def agree(who: str, cases: list[str], late: set[str]) -> None:
    if sorted(cases) != sorted(late):
        sys.exit(f"{who} missed {len(late - set(cases))} and invented {len(set(cases) - late)} of {len(cases)}")


def once(weir: Path, folder: Path, log: Path) -> Cost:
    shutil.rmtree(folder / "data", ignore_errors=True)
    flags = ["--rules", folder / "rule.toml", "--data-dir", folder / "data", "--log-level", "error"]
    return run([weir, "run", "--once", *flags, log])


def rate(weir: Path, folder: Path) -> None:
    late: set[str] = set()
    log, result = folder / "planted.jsonl", folder / "findings.json"
    with log.open("w") as file:
        file.writelines(planted_log(late))
    one_shot = median(5, lambda: run([weir, "verify", folder / "rule.toml", log, "-o", result], exits=1))
    agree("weir", [finding["case"] for finding in json.loads(result.read_text())], late)
    daemon = median(3, lambda: once(weir, folder, log))

    class_path = build_peer(folder)
    peer = min(flink(class_path, log, parallelism, late) for parallelism in (1, 2, 1, 2))
    print(f"Flink CEP, best of four jobs: {peer:.3f} s. Both found the {len(late)} planted violations and no other.")
    show("weir verify", one_shot, f"{peer / one_shot.seconds:.1f}x Flink's rate (target 5x)")
    show("weir run --once", daemon, f"{peer / daemon.seconds:.1f}x")


def memory(weir: Path, folder: Path) -> None:
    log = folder / "open.jsonl"
    with log.open("w") as file:
        file.writelines(
            line(f"{n:08x}-7d1c-4f6e-9a52-0c3b8e5d41f7", "received", BEGINNING + n // 5) for n in range(MILLION)
        )
    verify = run([weir, "verify", "--log-level", "error", folder / "rule.toml", log])
    show("a million open instances, weir verify", verify, "target 512 MiB")
    show("a million open instances, weir run --once", once(weir, folder, log), "target 512 MiB")


def push(weir: Path, folder: Path, lateness: int, gap: float, cases: int) -> None:
    """Starts a case every `gap` seconds, and finishes none."""
    delays: dict[str, float] = {}

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            for finding in json.loads(self.rfile.read(int(self.headers["Content-Length"])))["findings"]:
                delays.setdefault(finding["id"], time.time() - datetime.fromisoformat(finding["time"]).timestamp())
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Hook)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    home = Path(tempfile.mkdtemp(dir=folder))
    (home / "weir.toml").write_text(LIVE.format(lateness=lateness, port=server.server_port))
    (home / "live-rule.toml").write_text(RULE.format(limit="1s"))
    with (home / "live.jsonl").open("w", buffering=1) as log:
        flags = ["--config", str(home / "weir.toml"), "--listen", "127.0.0.1:0", "--log-level", "error"]
        daemon = subprocess.Popen([str(weir), "run", *flags])
        try:
            time.sleep(2)
            for case in range(cases):
                log.write(line(str(case), "received", int(time.time() * 1000)))
                time.sleep(gap)
            time.sleep(lateness + 4)
        finally:
            daemon.terminate()
            daemon.wait()
    server.shutdown()
    if len(delays) != cases:
        sys.exit(f"{len(delays)} of {cases} deadlines were pushed")
    print(
        f"a case every {gap} s: pushed at most lateness + {max(delays.values()) - lateness:.2f} s after falling due (target 2 s)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, required=True, help="a release build")
    parser.add_argument("--folder", type=Path, help="keeps Flink's libraries between runs")
    parser.add_argument("--only", choices=["rate", "memory", "push"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (args.folder or Path(temporary)).resolve()
        folder.mkdir(exist_ok=True)
        (folder / "rule.toml").write_text(RULE.format(limit="5m"))
        if args.only in (None, "rate"):
            rate(args.weir, folder)
        if args.only in (None, "memory"):
            memory(args.weir, folder)
        if args.only in (None, "push"):
            push(args.weir, folder, lateness=5, gap=0.02, cases=500)
            push(args.weir, folder, lateness=5, gap=1.3, cases=8)


if __name__ == "__main__":
    main()
