"""Times live model checking beside pm4py's streaming token replay, on one log and net.

pm4py is timed twice: replaying events that are already in memory, and reading them too. It is given only the ends of
steps, as it has no use for starts. weir is timed as a whole process, from the file to its output, and again less the
time that it takes to read, sort and pair the same log for a rule that matches nothing.

pm4py is AGPL and no dependency of weir: `pip install pm4py` for this script only.
"""

import argparse
import csv
import json
import logging
import random
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pm4py
from measure import Cost, median, run
from pm4py.streaming.algo.conformance.tbr import algorithm as token_replay

CASES = 40_000
NET = Path(__file__).parents[2] / "plugins/lpo-verify/tests/files/company.pnml"

IDLE_RULE = """
name = "idle"
steps.first = { activity = "never" }
steps.last = { activity = "never again", after = ["first"], final = true }
"""

Row = dict[str, str]


def simulated() -> Iterator[Row]:
    """Deals of the company in NET. One in fifty skips the check, and in one in fifty two steps overlap on Res II."""
    chance, opening = random.Random(1), datetime(2026, 1, 5, tzinfo=UTC)
    for case in range(CASES):
        steps = {"query": 0, "check": 10, "suggestion": 20, "agreement": 30, "deal": 50}
        steps["approve"] = 32 if chance.random() < 0.02 else chance.choice([12, 22, 40])
        if chance.random() < 0.02:
            del steps["check"]
        for activity, second in steps.items():
            start = opening + timedelta(seconds=case + second + chance.random())
            for lifecycle, when in (("start", start), ("complete", start + timedelta(seconds=5))):
                yield {"case": str(case), "activity": activity, "time": when.isoformat(), "lifecycle": lifecycle}


def repeated(xes: Path) -> Iterator[Row]:
    """Copies of a log's cases, to make about as many as are simulated."""
    traces = pm4py.read_xes(str(xes), return_legacy_log_object=True)
    for copy in range(max(CASES // len(traces), 1)):
        for trace in traces:
            for event in trace:
                yield {
                    "case": f"{copy}-{trace.attributes['concept:name']}",
                    "activity": event["concept:name"],
                    "time": event["time:timestamp"].astimezone(UTC).isoformat(),
                    "lifecycle": event.get("lifecycle:transition", "complete").lower(),
                }


def ends(log: Path) -> Iterator[Row]:
    with log.open() as lines:
        for row in map(json.loads, lines):
            if row["lifecycle"] == "complete":
                yield {"case:concept:name": row["case"], "concept:name": row["activity"]}


def in_pm4py(net: Path, events: Iterable[Row]) -> Cost:
    replay = token_replay.apply(*pm4py.read_pnml(str(net), auto_guess_final_marking=True))
    began = time.perf_counter()
    for event in events:
        replay.receive(event)
    return Cost(time.perf_counter() - began, 0)


def measure(weir: Path, net: Path, rows: list[Row], work: Path) -> None:
    log, verdicts, data = work / "log.jsonl", work / "verdicts.csv", work / "data"
    log.write_text("".join(json.dumps(row) + "\n" for row in sorted(rows, key=lambda row: row["time"])))
    events = list(ends(log))
    replay, whole = in_pm4py(net, events), in_pm4py(net, ends(log))

    def show(what: str, cost: Cost) -> None:
        ratios = f"{replay.seconds / cost.seconds:6.1f}x the replay,{whole.seconds / cost.seconds:6.1f}x with reading"
        print(f"{what:<34}{cost.seconds:8.3f} s{len(events) / cost.seconds:12,.0f} steps/s {ratios}", flush=True)

    def once() -> Cost:
        shutil.rmtree(data, ignore_errors=True)
        return run([weir, "run", log, "--net", net, "--once", "--data-dir", data, "--log-level", "error"])

    show(f"pm4py {pm4py.__version__}, replay", replay)
    show("pm4py, reading and replay", whole)
    (work / "idle.toml").write_text(IDLE_RULE)
    conform = median(9, lambda: run([weir, "conform", net, log, "-o", verdicts], exits=1))
    reading = median(9, lambda: run([weir, "verify", work / "idle.toml", log, "--log-level", "error"]))
    show("weir conform", conform)
    show("weir conform, less reading", Cost(conform.seconds - reading.seconds, 0))
    show("weir run --once", median(5, once))
    with verdicts.open() as table:
        counts = Counter(row["verdict"] for row in csv.DictReader(table))
    if counts.total() != len({row["case"] for row in rows}):
        sys.exit("weir has not judged every case")
    print(f"{len(events):,} steps; verdicts: {dict(counts)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default=Path("target/release/weir"))
    parser.add_argument("--real", type=Path, nargs=2, metavar=("PNML", "XES"), help="a net, and a log that violates it")
    args = parser.parse_args()
    # pm4py logs every deviation and prints a traceback for some, which should not count against it.
    logging.disable()
    traceback.print_exc = lambda *_, **__: None
    net, rows = (args.real[0], repeated(args.real[1])) if args.real else (NET, simulated())
    with tempfile.TemporaryDirectory() as work:
        measure(args.weir, net, list(rows), Path(work))


if __name__ == "__main__":
    main()
