#!/usr/bin/env python3
"""How long the web page takes to show its first content on a large site, beside the demo.

The site has 400 activities, a million findings and a model of 200 tasks. The daemon finds a few of the findings, and
the rest are copies of those, added to its store while it is stopped. Each time is that from the start of a fresh load
until a view has what it is opened for. It needs Chromium and chromedriver.
"""

import argparse
import contextlib
import json
import random
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

ACTIVITIES = 400
TASKS = 200
FINDINGS = 1_000_000
CASES = 200
LOADS = 9
MOST_OVER_DEMO = 2
PATIENCE_SECONDS = 600
RULE = """name = "first-steps"
[steps.first]
activity = "task 0"
[steps.second]
activity = "task 1"
after = ["first"]
within = { first = "1s" }
final = true
"""
# By view, the elements that must all be there. The first view is the one that the page opens on.
CONTENT = {
    "overview": ["#suspects p:not([key=waiting])", "#overdue :is(td, p:not([key=waiting]))", "#by-rule td"],
    "findings": ["#list td"],
    "matrix": ["#pairs td", "#grid"],
    "finding": [".bpmn .wrong", "#steps .lane"],
}
WATCH = """new MutationObserver(() => {
  const selectors = CONTENT[location.hash.match(/\\w+/)?.[0]];
  if (selectors?.every((selector) => document.querySelector(selector))) {
    requestAnimationFrame(() => setTimeout(() => (window.shownAt ??= performance.now())));
  }
}).observe(document, { childList: true, subtree: true, attributes: true });"""


def model() -> str:
    """A sequence of tasks, laid out in rows of ten."""
    ids = ["start", *(f"t{number}" for number in range(TASKS)), "end"]
    nodes = [f'<task id="t{number}" name="task {number}"/>' for number in range(TASKS)]
    places = [(place % 10 * 150, place // 10 * 120) for place in range(len(ids))]
    drawn = [
        f'<BPMNShape bpmnElement="{name}"><Bounds x="{x}" y="{y}" width="100" height="80"/></BPMNShape>'
        for name, (x, y) in zip(ids, places, strict=True)
    ]
    for number in range(len(ids) - 1):
        nodes.append(f'<sequenceFlow id="f{number}" sourceRef="{ids[number]}" targetRef="{ids[number + 1]}"/>')
        points = "".join(f'<waypoint x="{x}" y="{y + 40}"/>' for x, y in places[number : number + 2])
        drawn.append(f'<BPMNEdge bpmnElement="f{number}">{points}</BPMNEdge>')
    return (
        '<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL">'
        f'<process id="long"><startEvent id="start"/><endEvent id="end"/>{"".join(nodes)}</process>'
        f"<BPMNDiagram><BPMNPlane>{''.join(drawn)}</BPMNPlane></BPMNDiagram></definitions>"
    )


def log(rng: random.Random) -> Iterator[str]:
    """Cases of the model, of which every tenth skips a task, and as many of activities that it ignores."""
    for case in range(2 * CASES):
        names = [f"task {number}" for number in range(TASKS) if case % 10 or number != TASKS - 20]
        if case % 2:
            names = [f"other {number}" for number in range(ACTIVITIES - TASKS)]
        end = datetime(2026, 1, 1, tzinfo=UTC).timestamp() + 20 * case
        for name in names:
            start = end + rng.random()
            end = start + rng.expovariate(1)
            began, ended = (datetime.fromtimestamp(instant, UTC).isoformat() for instant in (start, end))
            record = {"case": f"case-{case}", "activity": name, "start": began, "end": ended, "sku": rng.randrange(999)}
            yield json.dumps(record) + "\n"


def multiply_findings(store: Path) -> None:
    """Fills the store with older copies of its findings, for other cases and under 20 rules."""
    copy = """WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies)
              INSERT INTO findings
              SELECT NULL, id || n, time - n * 10000000000, 'rule-' || (n % 20), "case" || '-' || n, step, kind,
                     severity, status, message, process, 'copies', position, NULL
              FROM copies CROSS JOIN findings LIMIT ?"""
    with contextlib.closing(sqlite3.connect(store)) as database, database:
        (found,) = database.execute("SELECT count(*) FROM findings").fetchone()
        database.execute(copy, [FINDINGS - found])


def call(url: str, body: object = None, method: str | None = None):
    data = None if body is None else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, data, method=method), timeout=PATIENCE_SECONDS) as reply:
        return json.load(reply)


def eventually(what: str, probe: Callable):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if found := probe():
                return found
        time.sleep(0.1)
    sys.exit(f"gave up waiting for {what}")


@contextlib.contextmanager
def serving(command: list[object], folder: Path) -> Iterator[str]:
    """Runs a server with a free port in place of PORT, and gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [str(word).replace("PORT", str(port)) for word in command]
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@contextlib.contextmanager
def browser(folder: Path) -> Iterator[str]:
    """Gives the URL of a WebDriver session."""
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--no-proxy-server", "--window-size=1400,1000"]
    flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with serving(["chromedriver", "--port=PORT"], folder) as driver:
        eventually("chromedriver", lambda: call(f"{driver}/status"))
        wanted = {"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}}
        session = f"{driver}/session/{call(f'{driver}/session', wanted)['value']['sessionId']}"
        try:
            watch = {"source": WATCH.replace("CONTENT", json.dumps(CONTENT))}
            call(f"{session}/goog/cdp/execute", {"cmd": "Page.addScriptToEvaluateOnNewDocument", "params": watch})
            yield session
        finally:
            call(session, method="DELETE")


def address(daemon: str, view: str) -> str:
    if view != "finding":
        return f"{daemon}/#/{view}"
    (finding,) = eventually("a violation", lambda: call(f"{daemon}/api/v1/findings?kind=model&limit=1"))
    return f"{daemon}/#/finding?id={finding['id']}"


def load_seconds(session: str, url: str) -> float:
    for target in ["about:blank", url]:
        call(f"{session}/url", {"url": target})
    script = {"script": "return window.shownAt", "args": []}
    return eventually(f"the content of {url}", lambda: call(f"{session}/execute/sync", script)["value"]) / 1000


def compare(session: str, view: str, daemons: list[str]) -> float:
    urls = [address(daemon, view) for daemon in daemons]
    # In turns, so that a busy moment of the machine's falls on both.
    loads = [[load_seconds(session, url) for url in urls] for _ in range(LOADS)]
    demo, large = (statistics.median(seconds) for seconds in zip(*loads, strict=True))
    print(f"{view:<10} demo {demo:6.3f} s   large {large:6.3f} s   {large / demo:5.2f} times", flush=True)
    return large / demo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default="target/release/weir")
    weir = parser.parse_args().weir.resolve()
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as running:
        folder = Path(name)
        (folder / "long.bpmn").write_text(model())
        (folder / "rule.toml").write_text(RULE)
        (folder / "log.jsonl").write_text("".join(log(random.Random(1))))
        (folder / "weir.toml").write_text('[plugins.lpo-verify]\nmodel = "long.bpmn"\nignore = ["other *"]\n')
        site = [weir, "run", "log.jsonl", "--rules", "rule.toml", "--config", "weir.toml"]
        subprocess.run([*site, "--once", "--log-level", "error"], cwd=folder, check=True)
        multiply_findings(folder / "weir-data/state/findings.sqlite")

        listen = ["--listen", "127.0.0.1:PORT"]
        daemons = [running.enter_context(serving(command + listen, folder)) for command in [[weir, "demo"], site]]
        for daemon in daemons:
            eventually("the daemon", lambda daemon=daemon: call(f"{daemon}/api/v1/status")["ready"])
        stored = sum(group["count"] for group in call(f"{daemons[1]}/api/v1/findings/counts"))
        activities = call(f"{daemons[1]}/api/v1/risk/grid?limit=0")["total"]
        print(f"large: {activities} activities, {stored:,} findings, {TASKS} tasks; medians of {LOADS} loads")
        session = running.enter_context(browser(folder))
        first, *_ = [compare(session, view, daemons) for view in CONTENT]
    print(f"first content: {first:.2f} times the demo's (target: at most {MOST_OVER_DEMO})")
    sys.exit(first > MOST_OVER_DEMO)


if __name__ == "__main__":
    main()
